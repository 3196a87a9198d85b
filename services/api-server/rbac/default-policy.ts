// Kubernetes' default roles and bindings. Upstream: pkg/registry/rbac/rest/storage_rbac.go.
import { isAlreadyExists, isConflict } from "#kube/api-error";
import { keyOf, sameJson } from "#kube/meta";
import { RBAC_GROUP } from "#kube/rbac";
import type { ClusterRole, PolicyRule, RoleBinding, Subject } from "#kube/types";
import { API_SERVER_USER } from "../auth/user.ts";
import type { Core } from "../core/core.ts";
import type { MaybePromise } from "../maybe-promise.ts";
import { missingPermissions } from "./rules.ts";

const AUTO_UPDATE = "rbac.authorization.kubernetes.io/autoupdate";

/** A role or a binding. */
export type PolicyObject = Pick<ClusterRole, "kind" | "metadata" | "rules" | "aggregationRule"> &
  Partial<Pick<RoleBinding, "roleRef" | "subjects">>;

/** The role that metrics-server brings. It has another name, so that metrics-server's own chart still installs. */
const METRICS_READER = {
  kind: "ClusterRole",
  metadata: {
    name: "kubedrill:aggregated-metrics-reader",
    labels: { [`${RBAC_GROUP}/aggregate-to-view`]: "true" },
  },
  rules: [{ apiGroups: ["metrics.k8s.io"], resources: ["pods", "nodes"], verbs: ["get", "list", "watch"] }],
};

/**
 * Returns a stored role or binding with the rules, subjects and labels of its default that it lacks. What a user
 * added stays. Upstream: staging/src/k8s.io/component-helpers/auth/rbac/reconciliation.
 */
export function reconciled(stored: PolicyObject, wanted: PolicyObject): PolicyObject {
  const { metadata, rules = [], subjects = [], roleRef } = stored;
  if (metadata.annotations?.[AUTO_UPDATE] === "false" || !sameJson(roleRef, wanted.roleRef)) return stored;
  const lacksRule = (rule: PolicyRule): boolean => missingPermissions(rules, [rule]).length > 0;
  const lacksSubject = (subject: Subject): boolean => !subjects.some((each) => sameJson(each, subject));
  return {
    ...stored,
    metadata: { ...metadata, labels: { ...wanted.metadata.labels, ...metadata.labels } },
    aggregationRule: stored.aggregationRule ?? wanted.aggregationRule,
    // A controller fills an aggregated role.
    rules:
      wanted.rules && !wanted.aggregationRule ? [...rules, ...wanted.rules.filter(lacksRule)] : stored.rules,
    subjects: wanted.subjects ? [...subjects, ...wanted.subjects.filter(lacksSubject)] : stored.subjects,
  };
}

async function store({ registry, cache, systemWrites }: Core, wanted: PolicyObject): Promise<void> {
  const resource = registry.require({ id: `${wanted.kind.toLowerCase()}s.${RBAC_GROUP}` });
  const { namespace = "", name } = wanted.metadata;
  const request = { user: API_SERVER_USER, resource, namespace, subresource: "" };
  const stored = cache.collection(resource.id).get(keyOf(wanted))?.object;
  try {
    if (!stored) return void (await systemWrites.create({ ...request, name: "", body: wanted }));
    const body = reconciled(stored, wanted);
    if (!sameJson(body, stored)) await systemWrites.update({ ...request, name, body });
  } catch (error) {
    if (!isAlreadyExists(error) && !isConflict(error)) throw error;
  }
}

/**
 * Returns a function that stores the default policy at its first call. There are over a hundred objects, so a cluster
 * pays for them only once a request could tell that they are missing. A call that fails is tried again by the next.
 */
export function defaultPolicyOnDemand(coreOf: () => Core): () => MaybePromise<void> {
  let isStored = false;
  let storing: Promise<void> | undefined;
  async function storeAll(): Promise<void> {
    const { default: objects } = await import("./default-policy.json", { with: { type: "json" } });
    await Promise.all(
      [...objects, METRICS_READER].map((object) => store(coreOf(), object as unknown as PolicyObject)),
    );
    isStored = true;
  }
  return () => (isStored ? undefined : (storing ??= storeAll().finally(() => (storing = undefined))));
}
