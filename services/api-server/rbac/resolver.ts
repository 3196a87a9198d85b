// Finds the rules that a user has. Upstream: pkg/registry/rbac/validation/rule.go.
import { keyFor } from "#kube/meta";
import { clusterRoleBindings, clusterRoles, RBAC_GROUP, roleBindings, roles } from "#kube/rbac";
import { usernameOf } from "#kube/service-accounts";
import type { ClusterRole, KubeObject, PolicyRule, RoleBinding, RoleRef, Subject } from "#kube/types";
import type { UserInfo } from "../auth/user.ts";
import type { WatchCache } from "../storage/watch-cache.ts";

/** The rules that one binding gives to a user. */
export interface Grant {
  readonly binding: RoleBinding;
  /** The subject of the binding that the user is. */
  readonly subject: Subject;
  readonly rules: readonly PolicyRule[];
}

export interface Resolution {
  /** Those of ClusterRoleBindings come first. */
  readonly grants: readonly Grant[];
  /** A message for each binding whose role does not exist. */
  readonly errors: readonly string[];
}

function subjectKey({ kind, name, namespace }: Subject, { metadata }: RoleBinding): string {
  if (kind !== "ServiceAccount") return `${kind}/${name}`;
  return `User/${usernameOf({ namespace: namespace ?? metadata.namespace ?? "", name })}`;
}

function subjectKeysOf(object: KubeObject): string[] {
  const binding = object as RoleBinding;
  return [...new Set(binding.subjects?.map((subject) => subjectKey(subject, binding)))];
}

const roleNotFound = ({ kind, name }: RoleRef): string =>
  `${kind.toLowerCase()}.${RBAC_GROUP} "${name}" not found`;

/** Reads roles and bindings from the watch cache, so a change counts from the next request on. */
export class RuleResolver {
  constructor(private readonly cache: Pick<WatchCache, "collection">) {}

  /** Returns the rules of the role that a binding in the namespace refers to, or undefined if it does not exist. */
  rulesOf({ kind, name }: RoleRef, namespace: string | undefined): readonly PolicyRule[] | undefined {
    const [{ id }, key] = kind === "Role" ? [roles, keyFor({ namespace, name })] : [clusterRoles, name];
    const role: ClusterRole | undefined = this.cache.collection(id).get(key)?.object;
    return role && (role.rules ?? []);
  }

  /** Resolves what the user may do in a namespace, or in the whole cluster if the namespace is empty. */
  resolve({ username, groups }: UserInfo, namespace: string): Resolution {
    const keys = [`User/${username}`, ...groups.map((group) => `Group/${group}`)];
    const bindingsIn = (id: string): RoleBinding[] =>
      keys.flatMap((key) => this.cache.collection(id).indexBy(subjectKeysOf)(key) as RoleBinding[]);
    const bindings = new Set([
      ...bindingsIn(clusterRoleBindings.id),
      ...bindingsIn(roleBindings.id).filter(({ metadata }) => metadata.namespace === namespace),
    ]);

    const grants: Grant[] = [];
    const errors: string[] = [];
    for (const binding of bindings) {
      const rules = this.rulesOf(binding.roleRef, binding.metadata.namespace);
      const subject = binding.subjects?.find((each) => keys.includes(subjectKey(each, binding)));
      if (!rules) errors.push(roleNotFound(binding.roleRef));
      else if (subject) grants.push({ binding, subject, rules });
    }
    return { grants, errors };
  }
}
