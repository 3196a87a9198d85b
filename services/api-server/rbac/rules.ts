// What RBAC's rules allow.
// Upstream: pkg/apis/rbac/v1/evaluation_helpers.go and
// staging/src/k8s.io/component-helpers/auth/rbac/validation/policy_comparator.go.
import { sum } from "#base/collections";
import type { PolicyRule } from "#kube/types";
import { quotedList } from "../auth/quoted-list.ts";

/** The smallest thing that a rule can allow. */
export type Permission = { readonly verb: string } & (
  | { readonly path: string }
  /** The resource includes its subresource, as in `pods/log`. Without a name, the permission is for any object. */
  | { readonly group: string; readonly resource: string; readonly name?: string }
);

const has = (values: readonly string[] = [], value: string): boolean =>
  values.includes("*") || values.includes(value);

const matchesPath = (pattern: string, path: string): boolean =>
  pattern === path || (pattern.endsWith("*") && path.startsWith(pattern.replace(/\*+$/, "")));

export function allows(rule: PolicyRule, permission: Permission): boolean {
  if (!has(rule.verbs, permission.verb)) return false;
  if ("path" in permission)
    return rule.nonResourceURLs?.some((url) => matchesPath(url, permission.path)) ?? false;
  const { group, resource, name } = permission;
  const { apiGroups, resources = [], resourceNames = [] } = rule;
  const slash = resource.indexOf("/");
  return (
    has(apiGroups, group) &&
    (has(resources, resource) || (slash >= 0 && resources.includes(`*${resource.slice(slash)}`))) &&
    (resourceNames.length === 0 || (name !== undefined && resourceNames.includes(name)))
  );
}

/** Breaks a rule down into each combination of its lists. */
export function permissionsOf(rule: PolicyRule): Permission[] {
  const { verbs, apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = rule;
  const names = resourceNames.length > 0 ? resourceNames : [undefined];
  const targets = [
    ...apiGroups.flatMap((group) =>
      resources.flatMap((resource) => names.map((name) => ({ group, resource, name }))),
    ),
    ...nonResourceURLs.map((path) => ({ path })),
  ];
  return targets.flatMap((target) => verbs.map((verb) => ({ verb, ...target })));
}

/** The number of permissions in the rules, which is known before they are broken down. */
export const countPermissions = (rules: readonly PolicyRule[]): number =>
  sum(rules, ({ verbs, apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] }) => {
    const objects = apiGroups.length * resources.length * Math.max(1, resourceNames.length);
    return verbs.length * (objects + nonResourceURLs.length);
  });

/** Returns the permissions of `wanted` that no rule of `held` gives. */
export const missingPermissions = (
  held: readonly PolicyRule[],
  wanted: readonly PolicyRule[],
): Permission[] =>
  wanted.flatMap(permissionsOf).filter((permission) => !held.some((rule) => allows(rule, permission)));

/**
 * Describes permissions in sorted lines, with the verbs of one resource together.
 * Upstream: pkg/registry/rbac/validation/policy_compact.go, and `CompactString` in pkg/apis/rbac/v1.
 */
export function describePermissions(permissions: readonly Permission[]): string[] {
  const lines = new Set<string>();
  const verbsByTarget = new Map<string, string[]>();
  for (const permission of permissions) {
    const { verb } = permission;
    if ("path" in permission) {
      lines.add(`{NonResourceURLs:${quotedList([permission.path])}, Verbs:${quotedList([verb])}}`);
      continue;
    }
    const { group, resource, name } = permission;
    const names = name === undefined ? "" : `, ResourceNames:${quotedList([name])}`;
    const target = `APIGroups:${quotedList([group])}, Resources:${quotedList([resource])}${names}`;
    verbsByTarget.set(target, [...(verbsByTarget.get(target) ?? []), verb]);
  }
  for (const [target, verbs] of verbsByTarget) lines.add(`{${target}, Verbs:${quotedList(verbs)}}`);
  return [...lines].sort();
}
