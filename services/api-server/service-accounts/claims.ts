// The claims of service account tokens, and when they are valid.
// Upstream: pkg/serviceaccount/claims.go and legacy.go.
import type { Moment } from "#base/time";
import { isTerminating, keyFor } from "#kube/meta";
import { nodes, pods, secrets, serviceAccounts, type Resource } from "#kube/resources";
import { accountGroupsOf, usernameOf } from "#kube/service-accounts";
import type { KubeObject, Secret } from "#kube/types";
import { CLUSTER_DOMAIN } from "#protocol/names/network";
import { AUTHENTICATED_GROUP, POD_NAME_KEY, POD_UID_KEY, type UserInfo } from "../auth/user.ts";
import { quotedList } from "../auth/quoted-list.ts";

/** The issuer of tokens, and the audience of those that are for the API server. It is kubeadm's default. */
export const ISSUER = `https://kubernetes.default.svc.${CLUSTER_DOMAIN}`;
const LEGACY_ISSUER = "kubernetes/serviceaccount";
/** How long a token outlives its expiry, and the deletion time of an object that it is bound to. */
const LEEWAY_MS = 60_000;

export interface BoundObject {
  readonly name: string;
  readonly uid?: string;
}

/** The claims of a token from a TokenRequest. Times are in seconds. */
export interface BoundClaims {
  readonly aud: readonly string[];
  readonly exp: number;
  readonly iat: number;
  readonly iss: string;
  readonly jti: string;
  readonly "kubernetes.io": {
    readonly namespace: string;
    readonly node?: BoundObject;
    readonly pod?: BoundObject;
    readonly secret?: BoundObject;
    readonly serviceaccount: BoundObject;
    readonly warnafter?: number;
  };
  readonly nbf: number;
  readonly sub: string;
}

/** The claims of the token in a Secret, which is valid for as long as the Secret holds it. */
export interface LegacyClaims {
  readonly iss: string;
  readonly "kubernetes.io/serviceaccount/namespace": string;
  readonly "kubernetes.io/serviceaccount/secret.name": string;
  readonly "kubernetes.io/serviceaccount/service-account.name": string;
  readonly "kubernetes.io/serviceaccount/service-account.uid": string;
  readonly sub: string;
}

export type Claims = BoundClaims | LegacyClaims;

/** Finds a stored object by its key. */
export type Lookup = <T extends KubeObject>(resource: Resource<T>, key: string) => T | undefined;

/** The user that a token stands for, or why it stands for none. */
export type TokenCheck =
  { readonly user: UserInfo; readonly audiences: readonly string[] } | { readonly problem: string };

export function legacyClaims(
  { metadata: { namespace = "", name, uid } }: KubeObject,
  secret: string,
): LegacyClaims {
  return {
    iss: LEGACY_ISSUER,
    "kubernetes.io/serviceaccount/namespace": namespace,
    "kubernetes.io/serviceaccount/secret.name": secret,
    "kubernetes.io/serviceaccount/service-account.name": name,
    "kubernetes.io/serviceaccount/service-account.uid": uid,
    sub: usernameOf({ namespace, name }),
  };
}

const userOf = (namespace: string, { name, uid }: BoundObject, extra?: UserInfo["extra"]): UserInfo => ({
  username: usernameOf({ namespace, name }),
  uid,
  groups: [...accountGroupsOf(namespace), AUTHENTICATED_GROUP],
  extra,
});

function extraOf({ jti, "kubernetes.io": { pod, node } }: BoundClaims): UserInfo["extra"] {
  const values = {
    "authentication.kubernetes.io/credential-id": `JTI=${jti}`,
    "authentication.kubernetes.io/node-name": node?.name,
    "authentication.kubernetes.io/node-uid": node?.uid,
    [POD_NAME_KEY]: pod?.name,
    [POD_UID_KEY]: pod?.uid,
  };
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) => (value ? [[key, [value]]] : [])),
  );
}

function boundProblem(claims: BoundClaims, lookup: Lookup, now: Moment): string | undefined {
  if (now.epochMs > claims.exp * 1000 + LEEWAY_MS) return "service account token has expired";
  const { namespace, serviceaccount, secret, pod, node } = claims["kubernetes.io"];
  const bindings: [Resource, BoundObject | undefined, string][] = [
    [serviceAccounts, serviceaccount, "service account"],
    [secrets, secret, "secret"],
    [pods, pod, "pod"],
    // A pod's token names its node only for information.
    [nodes, pod ? undefined : node, "node"],
  ];
  for (const [resource, bound, noun] of bindings) {
    if (!bound) continue;
    const { name } = bound;
    const metadata = lookup(resource, resource.namespaced ? keyFor({ namespace, name }) : name)?.metadata;
    if (!metadata && resource === serviceAccounts) return `serviceaccounts "${name}" not found`;
    if (metadata && metadata.uid !== bound.uid) {
      const claim = resource === serviceAccounts ? "claim" : `service account ${noun} ref claim`;
      return `${noun} UID (${metadata.uid}) does not match ${claim} (${bound.uid})`;
    }
    if (!metadata || Date.parse(metadata.deletionTimestamp ?? "") < now.epochMs - LEEWAY_MS) {
      return "service account token has been invalidated";
    }
  }
  return undefined;
}

function checkLegacy(token: string, claims: LegacyClaims, lookup: Lookup): UserInfo | string {
  const namespace = claims["kubernetes.io/serviceaccount/namespace"];
  const name = claims["kubernetes.io/serviceaccount/service-account.name"];
  const uid = claims["kubernetes.io/serviceaccount/service-account.uid"];
  const secretKey = keyFor({ namespace, name: claims["kubernetes.io/serviceaccount/secret.name"] });
  const secret: Secret | undefined = lookup(secrets, secretKey);
  if (!secret || isTerminating(secret)) return "Token has been invalidated";
  if (secret.data?.token !== btoa(token)) return "Token does not match server's copy";
  const account = lookup(serviceAccounts, keyFor({ namespace, name }));
  if (!account) return `serviceaccounts "${name}" not found`;
  if (isTerminating(account)) return `ServiceAccount ${namespace}/${name} has been deleted`;
  const stored = account.metadata.uid;
  if (stored !== uid) return `ServiceAccount UID (${stored}) does not match claim (${uid})`;
  return userOf(namespace, { name, uid });
}

/** Checks a token whose signature is good, for a server that answers to any of the `wanted` audiences. */
export function checkClaims(
  { token, claims }: { readonly token: string; readonly claims: Claims },
  wanted: readonly string[],
  lookup: Lookup,
  now: Moment,
): TokenCheck {
  const isBound = "kubernetes.io" in claims;
  const own = isBound ? claims.aud : [ISSUER];
  const audiences = own.filter((audience) => wanted.includes(audience));
  if (audiences.length === 0) {
    return {
      problem: `token audiences ${quotedList(own)} is invalid for the target audiences ${quotedList(wanted)}`,
    };
  }
  if (!isBound) {
    const user = checkLegacy(token, claims, lookup);
    return typeof user === "string" ? { problem: user } : { user, audiences };
  }
  const problem = boundProblem(claims, lookup, now);
  const { namespace, serviceaccount } = claims["kubernetes.io"];
  return problem ? { problem } : { user: userOf(namespace, serviceaccount, extraOf(claims)), audiences };
}
