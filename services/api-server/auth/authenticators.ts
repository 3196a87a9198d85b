// Upstream: pkg/kubeapiserver/authenticator/config.go.
import { tokenMatches } from "#base/tokens";
import type { MaybePromise } from "../maybe-promise.ts";
import { ADMIN_USER, privilegedUser, type UserInfo } from "./user.ts";

/** The evidence of who is calling. */
export type Credentials =
  /** An HTTP request's `Authorization` header. */
  | { readonly type: "bearer"; readonly token: string }
  /** A call to the components' API, whose token the RPC transport has checked. The name may be empty. */
  | { readonly type: "component"; readonly name: string };

export interface Authenticator {
  readonly name: string;
  /** Returns undefined for credentials that it does not recognise, so that the next authenticator is tried. */
  authenticate(credentials: Credentials): MaybePromise<UserInfo | undefined>;
}

const staticToken = (token: string): Authenticator => ({
  name: "StaticToken",
  authenticate: (credentials) =>
    credentials.type === "bearer" && tokenMatches(credentials.token, token) ? ADMIN_USER : undefined,
});

const component: Authenticator = {
  name: "Component",
  authenticate: (credentials) =>
    credentials.type === "component"
      ? privilegedUser(`system:kubedrill:${credentials.name || "component"}`)
      : undefined,
};

/** The authenticators, in the order that they are tried. `adminToken` is the token in the cluster's kubeconfig. */
export const defaultAuthenticators = (adminToken: string): Authenticator[] => [
  component,
  staticToken(adminToken),
];
