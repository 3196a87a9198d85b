// Upstream: staging/src/k8s.io/apiserver/pkg/endpoints/filters/impersonation.go.
import { unescape } from "node:querystring";
import { ApiError } from "#kube/api-error";
import { accountGroupsOf, accountOf } from "#kube/service-accounts";
import type { ResourceAttributes } from "./authorizers.ts";
import { AUTHENTICATED_GROUP, type UserInfo } from "./user.ts";

export const IMPERSONATION_PREFIX = "impersonate-";
const EXTRA_PREFIX = `${IMPERSONATION_PREFIX}extra-`;
const AUTHENTICATION_GROUP = "authentication.k8s.io";
const UNAUTHENTICATED_GROUP = "system:unauthenticated";

export interface Impersonation {
  /** The user that the request acts as. */
  readonly user: UserInfo;
  /** What the caller must be allowed, in order to act as that user. */
  readonly checks: readonly ResourceAttributes[];
}

function groupsOf(username: string, asked: readonly string[]): readonly string[] {
  const account = accountOf(username);
  const groups = account && asked.length === 0 ? accountGroupsOf(account.namespace) : asked;
  const implied = username === "system:anonymous" ? UNAUTHENTICATED_GROUP : AUTHENTICATED_GROUP;
  return groups.includes(implied) || groups.includes(UNAUTHENTICATED_GROUP) ? groups : [...groups, implied];
}

/** Reads a request's `Impersonate-*` headers, whose names are in lower case. Returns undefined if it has none. */
export function impersonationOf(
  caller: UserInfo,
  headers: Readonly<Record<string, readonly string[] | undefined>>,
): Impersonation | undefined {
  const [username] = headers["impersonate-user"] ?? [];
  const [uid] = headers["impersonate-uid"] ?? [];
  const groups = headers["impersonate-group"] ?? [];
  const extras = Object.entries(headers)
    .filter(([header]) => header.startsWith(EXTRA_PREFIX))
    .map(([header, values = []]) => [unescape(header.slice(EXTRA_PREFIX.length)), values] as const);
  if (!username) {
    if (!uid && groups.length === 0 && extras.length === 0) return undefined;
    throw new ApiError(
      500,
      "InternalError",
      "requested a group, uid or extra field without impersonating a user",
    );
  }

  const check = (resource: string, name: string, more?: Partial<ResourceAttributes>): ResourceAttributes => {
    const blank = { group: "", subresource: "", namespace: "" };
    return { user: caller, verb: "impersonate", resource, name, ...blank, ...more };
  };
  const account = accountOf(username);
  const checks = [
    account ? check("serviceaccounts", account.name, account) : check("users", username),
    ...groups.map((name) => check("groups", name)),
    ...extras.flatMap(([subresource, values]) =>
      values.map((value) => check("userextras", value, { group: AUTHENTICATION_GROUP, subresource })),
    ),
    ...(uid ? [check("uids", uid, { group: AUTHENTICATION_GROUP })] : []),
  ];
  const extra = extras.length > 0 ? Object.fromEntries(extras) : undefined;
  return { user: { username, uid: uid || undefined, groups: groupsOf(username, groups), extra }, checks };
}
