// The permissions that a write needs besides its own verb. They depend on its object, so they are checked in admission.
import { sameJson } from "#kube/meta";
import { clusterRoles, RBAC_GROUP, roles } from "#kube/rbac";
import type { ClusterRole, KubeObject, PolicyRule, RoleBinding } from "#kube/types";
import type { AdmissionPlugin, ObjectAttributes } from "../admission/plugin.ts";
import type { AccessControl } from "../auth/access-control.ts";
import { quotedList } from "../auth/quoted-list.ts";
import { isPrivileged } from "../auth/user.ts";
import { forbidden, notFound } from "../errors/api-errors.ts";
import type { RuleResolver } from "./resolver.ts";
import { countPermissions, describePermissions, missingPermissions } from "./rules.ts";

/** Each permission is compared with each rule that the user holds. The default role `admin` has under 1,000. */
const MAX_CHECKED_PERMISSIONS = 100_000;

const FULL_AUTHORITY: readonly PolicyRule[] = [
  { verbs: ["*"], apiGroups: ["*"], resources: ["*"] },
  { verbs: ["*"], nonResourceURLs: ["*"] },
];

/** Upstream: `ConfirmNoEscalation` in pkg/registry/rbac/validation/rule.go. */
function escalationProblem(
  resolver: RuleResolver,
  { user, namespace }: ObjectAttributes,
  granted: readonly PolicyRule[],
): string | undefined {
  if (countPermissions(granted) > MAX_CHECKED_PERMISSIONS) {
    return `its rules combine into more than ${MAX_CHECKED_PERMISSIONS} permissions, too many to check for escalation`;
  }
  const { grants, errors } = resolver.resolve(user, namespace);
  const missing = missingPermissions(
    grants.flatMap(({ rules }) => rules),
    granted,
  );
  if (missing.length === 0) return undefined;
  const who = `user ${JSON.stringify(user.username)} (groups=${quotedList(user.groups)})`;
  const unresolved = errors.length > 0 ? `; resolution errors: [${errors.join(" ")}]` : "";
  return `${who} is attempting to grant RBAC permissions not currently held:\n${describePermissions(missing).join("\n")}${unresolved}`;
}

/** A garbage collector may edit any object's owners and finalizers. Upstream: pkg/registry/rbac/helpers.go. */
function changesOnlyGcFields({ object, oldObject }: ObjectAttributes): boolean {
  const rest = (each: KubeObject): unknown => ({
    ...each,
    metadata: { ...each.metadata, ownerReferences: [], finalizers: [], managedFields: [] },
  });
  return oldObject !== undefined && sameJson(rest(object), rest(oldObject));
}

/** Upstream: pkg/registry/rbac/{role,clusterrole,rolebinding,clusterrolebinding}/policybased/storage.go. */
export function rbacEscalation(
  access: AccessControl,
  resolver: RuleResolver,
): AdmissionPlugin<ObjectAttributes> {
  async function may(
    { user, namespace }: ObjectAttributes,
    verb: string,
    resource: string,
    name: string,
  ): Promise<boolean> {
    const attributes = { user, verb, group: RBAC_GROUP, resource, subresource: "", namespace, name };
    return (await access.decide(attributes)).allowed;
  }

  async function roleProblem(write: ObjectAttributes): Promise<string | undefined> {
    const { object: role, oldObject: old }: { object: ClusterRole; oldObject: ClusterRole | undefined } =
      write;
    // A creation's URL has no name, so a permission for certain names does not cover it.
    if (await may(write, "escalate", write.resource.plural, old ? write.name : "")) return undefined;
    const problem = escalationProblem(resolver, write, role.rules ?? []);
    if (problem || !(role.aggregationRule ?? old?.aggregationRule)) return problem;
    const lacksAuthority = escalationProblem(resolver, write, FULL_AUTHORITY);
    return lacksAuthority && "must have cluster-admin privileges to use the aggregationRule";
  }

  async function bindingProblem(write: ObjectAttributes): Promise<string | undefined> {
    const { roleRef } = write.object as RoleBinding;
    const kind = roleRef.kind.toLowerCase();
    if (await may(write, "bind", `${kind}s`, roleRef.name)) return undefined;
    const rules = resolver.rulesOf(roleRef, write.namespace);
    if (rules) return escalationProblem(resolver, write, rules);
    // Kubernetes gives the role's name with the binding's resource.
    throw notFound(write.resource, roleRef.name);
  }

  return {
    name: "RbacEscalation",
    handles: ({ resource, operation, user }) =>
      resource.group === RBAC_GROUP && operation !== "DELETE" && !isPrivileged(user),
    async validate(write) {
      if (changesOnlyGcFields(write)) return;
      const isRole = write.resource.id === roles.id || write.resource.id === clusterRoles.id;
      const problem = await (isRole ? roleProblem(write) : bindingProblem(write));
      if (problem) throw forbidden(write.resource, write.name, problem);
    },
  };
}

/**
 * An update or an apply that creates its object needs the verb `create` too.
 * Upstream: `withAuthorization` in staging/src/k8s.io/apiserver/pkg/endpoints/handlers/update.go.
 */
export const createOnUpdate = (access: AccessControl): AdmissionPlugin<ObjectAttributes> => ({
  name: "CreateOnUpdate",
  handles: ({ operation, subresource, user }) =>
    operation === "CREATE" && !subresource && !isPrivileged(user),
  validate: ({ user, resource: { group, plural }, namespace, name }) =>
    access.authorize({ user, verb: "create", group, resource: plural, subresource: "", namespace, name }),
});
