// Upstream: staging/src/k8s.io/apiserver/pkg/authorization/authorizer/interfaces.go.
import type { MaybePromise } from "../maybe-promise.ts";
import { isPrivileged, type UserInfo } from "./user.ts";

/** A request for an API resource. A field that does not apply is empty. */
export interface ResourceAttributes {
  readonly user: UserInfo;
  readonly verb: string;
  readonly group: string;
  /** The plural, such as `deployments`. */
  readonly resource: string;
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

export interface AuthorizerDecision {
  /** `NoOpinion` leaves the request to the next authorizer. */
  readonly verdict: "Allow" | "Deny" | "NoOpinion";
  readonly reason?: string;
}

export interface Authorizer {
  readonly name: string;
  authorize(attributes: RequestAttributes): MaybePromise<AuthorizerDecision>;
}

const ALLOW: AuthorizerDecision = { verdict: "Allow" };
const NO_OPINION: AuthorizerDecision = { verdict: "NoOpinion" };

/** Upstream: staging/src/k8s.io/apiserver/pkg/authorization/authorizerfactory/builtin.go. */
export const privilegedGroups: Authorizer = {
  name: "PrivilegedGroups",
  authorize: ({ user }) => (isPrivileged(user) ? ALLOW : NO_OPINION),
};

/** The resource as a rule names it, such as `pods/log`. */
export const ruleResourceOf = ({ resource, subresource }: ResourceAttributes): string =>
  subresource ? `${resource}/${subresource}` : resource;
