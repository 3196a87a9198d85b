// The user names and groups of ServiceAccounts.
// Upstream: staging/src/k8s.io/apiserver/pkg/authentication/serviceaccount/util.go.

export interface AccountName {
  readonly namespace: string;
  readonly name: string;
}

export const usernameOf = ({ namespace, name }: AccountName): string =>
  `system:serviceaccount:${namespace}:${name}`;

export const accountGroupsOf = (namespace: string): string[] => [
  "system:serviceaccounts",
  `system:serviceaccounts:${namespace}`,
];

/** Returns undefined for the name of any other user. */
export function accountOf(username: string): AccountName | undefined {
  const [, namespace, name] = /^system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)$/.exec(username) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}
