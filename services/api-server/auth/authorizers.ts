// Upstream: staging/src/k8s.io/apiserver/pkg/authorization/authorizer/interfaces.go.
import type { MaybePromise } from "../maybe-promise.ts";
import { PRIVILEGED_GROUP, type UserInfo } from "./user.ts";

/** A request for an API resource. A field that does not apply is empty. */
export interface ResourceAttributes {
  readonly user: UserInfo;
  readonly verb: string;
  /** The resource and its group, such as `pods` or `deployments.apps`. */
  readonly resourceId: string;
  readonly subresource: string;
  readonly namespace: string;
  readonly name: string;
}

/** A request for any other path, such as `/healthz`. */
export interface NonResourceAttributes {
  readonly user: UserInfo;
  readonly verb: string;
  readonly path: string;
}

export type RequestAttributes = ResourceAttributes | NonResourceAttributes;

export type AuthorizerDecision = "Allow" | "Deny" | "NoOpinion";

export interface Authorizer {
  readonly name: string;
  /** Returns `NoOpinion` to leave the request to the next authorizer. */
  authorize(attributes: RequestAttributes): MaybePromise<AuthorizerDecision>;
}

/** Upstream: staging/src/k8s.io/apiserver/pkg/authorization/authorizerfactory/builtin.go. */
const privilegedGroups: Authorizer = {
  name: "PrivilegedGroups",
  authorize: ({ user }) => (user.groups.includes(PRIVILEGED_GROUP) ? "Allow" : "NoOpinion"),
};

/** The authorizers, in the order that they are asked. */
export const DEFAULT_AUTHORIZERS: readonly Authorizer[] = [privilegedGroups];
