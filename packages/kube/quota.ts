// How much of a ResourceQuota each object uses. Admission and the quota controller both count with this.
// Upstream: pods.go, services.go and persistent_volume_claims.go in pkg/quota/v1/evaluator/core.
import { realSeconds, type Moment } from "#base/time";
import { podAmounts, qosClass, type Amounts } from "./pod-resources.ts";
import { allContainers, isPodFinished, podAffinityTerms } from "./pods.ts";
import { fromMillis, fromUnits, toMillis, toUnits } from "./quantity.ts";
import { meetsRequirement, type Requirement } from "./selectors.ts";
import type { KubeObject, PersistentVolumeClaim, Pod, PodSpec, ResourceQuota, Service } from "./types.ts";
import { classOf, requestedSize } from "./volumes.ts";

/** The resources that a quota counts under their bare name as well as under `count/`. */
const BARE_COUNTS =
  /^(configmaps|secrets|services|persistentvolumeclaims|re(plicationcontroller|sourcequota)s)$/;
const LIMITABLE = ["cpu", "memory", "ephemeral-storage"];

const isCpu = (name: string): boolean => /^(requests\.|limits\.)?cpu$/.test(name);

export const quotaAmount = (name: string, quantity: string): number =>
  isCpu(name) ? toMillis(quantity) : toUnits(quantity);

export function formatAmount(name: string, amount: number): string {
  if (isCpu(name)) return fromMillis(amount);
  const binary = fromUnits(amount);
  const decimal = fromUnits(amount, "decimal");
  return /(memory|storage|hugepages-.*)$/.test(name) && binary.length <= decimal.length ? binary : decimal;
}

function podUsage(pod: Pod): Amounts {
  if (isPodFinished(pod)) return {};
  const usage: Amounts = { pods: 1 };
  for (const [name, amount] of Object.entries(podAmounts(pod.spec, "requests"))) {
    usage[`requests.${name}`] = amount;
    if (!name.includes("/")) usage[name] = amount;
  }
  for (const [name, amount] of Object.entries(podAmounts(pod.spec, "limits")))
    if (LIMITABLE.includes(name)) usage[`limits.${name}`] = amount;
  return usage;
}

function serviceUsage({ spec: { type, ports = [], allocateLoadBalancerNodePorts } }: Service): Amounts {
  const isBalanced = type === "LoadBalancer";
  const opened = allocateLoadBalancerNodePorts === false ? ports.filter(({ nodePort }) => nodePort) : ports;
  return {
    "services.loadbalancers": Number(isBalanced),
    "services.nodeports": isBalanced || type === "NodePort" ? opened.length : 0,
  };
}

function claimUsage(claim: PersistentVolumeClaim): Amounts {
  const size = toUnits(requestedSize(claim));
  const ofClass = `${classOf(claim) ?? ""}.storageclass.storage.k8s.io`;
  return {
    "requests.storage": size,
    [`${ofClass}/requests.storage`]: size,
    [`${ofClass}/persistentvolumeclaims`]: 1,
  };
}

const USAGE_BY_RESOURCE = new Map<string, (object: never) => Amounts>([
  ["pods", podUsage],
  ["services", serviceUsage],
  ["persistentvolumeclaims", claimUsage],
]);

/** A cache of each object's usage. Stored objects never change, so each is measured once. */
const usageCache = new WeakMap<KubeObject, Amounts>();

/** An object's usage, under the names that `spec.hard` uses: CPU in millicores, everything else in whole units. */
export function usageOf(resourceId: string, object: KubeObject): Amounts {
  const usage = usageCache.get(object) ?? {
    [`count/${resourceId}`]: 1,
    ...(BARE_COUNTS.test(resourceId) && { [resourceId]: 1 }),
    ...USAGE_BY_RESOURCE.get(resourceId)?.(object as never),
  };
  usageCache.set(object, usage);
  return usage;
}

/**
 * The time for which a terminating pod still counts against quota; undefined for any other object. The limit
 * keeps the pods of a lost node from holding quota for ever.
 */
export function quotaGraceLeftMs(
  { apiVersion, kind, metadata }: KubeObject,
  now: Moment,
): number | undefined {
  const { deletionTimestamp: since, deletionGracePeriodSeconds = 0 } = metadata;
  if (apiVersion !== "v1" || kind !== "Pod" || !since) return undefined;
  return now.remaining(realSeconds(deletionGracePeriodSeconds), { since }).ms;
}

const hasCrossNamespaceAffinity = (spec: PodSpec): boolean =>
  podAffinityTerms(spec).some(({ namespaces, namespaceSelector }) => namespaces?.length ?? namespaceSelector);

/** The quota scopes that an object is in, written as labels so that a scope selector can match them. */
function scopesOf(resourceId: string, object: KubeObject): Record<string, string> {
  if (resourceId === "persistentvolumeclaims") {
    const name = (object as PersistentVolumeClaim).spec.volumeAttributesClassName;
    return name ? { VolumeAttributesClass: name } : {};
  }
  const { spec } = object as Pod;
  return {
    [spec.activeDeadlineSeconds === undefined ? "NotTerminating" : "Terminating"]: "",
    [qosClass(spec) === "BestEffort" ? "BestEffort" : "NotBestEffort"]: "",
    ...(spec.priorityClassName && { PriorityClass: spec.priorityClassName }),
    ...(hasCrossNamespaceAffinity(spec) && { CrossNamespacePodAffinity: "" }),
  };
}

export const scopeRulesOf = ({ spec: { scopes = [], scopeSelector } }: ResourceQuota): Requirement[] => [
  ...scopes.map((key) => ({ key, operator: "Exists" })),
  ...(scopeSelector?.matchExpressions ?? []).map(({ scopeName: key, ...rest }) => ({ key, ...rest })),
];

export function isInScope(rules: readonly Requirement[], resourceId: string, object: KubeObject): boolean {
  if (rules.length === 0) return true;
  const scoped = (key: string): string =>
    key === "VolumeAttributesClass" ? "persistentvolumeclaims" : "pods";
  if (rules.some(({ key }) => scoped(key) !== resourceId)) return false;
  const scopes = scopesOf(resourceId, object);
  return rules.every((rule) => meetsRequirement(rule, scopes));
}

export interface QuotaObject {
  readonly resourceId: string;
  readonly object: KubeObject;
}

/** Sums the objects' usage of each resource that the quota limits. */
export function quotaUsage(quota: ResourceQuota, all: Iterable<QuotaObject>, now: Moment): Amounts {
  const names = Object.keys(quota.spec.hard ?? {});
  const rules = scopeRulesOf(quota);
  const used: Amounts = Object.fromEntries(names.map((name) => [name, 0]));
  for (const { resourceId, object } of all) {
    if (!isInScope(rules, resourceId, object)) continue;
    const usage: Amounts =
      quotaGraceLeftMs(object, now) === 0 ? { "count/pods": 1 } : usageOf(resourceId, object);
    for (const name of names) used[name] = (used[name] ?? 0) + (usage[name] ?? 0);
  }
  return used;
}

/**
 * The admission error for a pod whose containers do not all state the CPU or memory that the quota limits;
 * undefined if they do.
 */
export function missingResourcesError({ spec }: Pod, quota: ResourceQuota): string | undefined {
  if (Object.keys({ ...spec.resources?.requests, ...spec.resources?.limits }).length > 0) return undefined;
  const problems = Object.keys(quota.spec.hard ?? {})
    .sort()
    .flatMap((name) => {
      const [, side = "requests", resource] = /^(?:(requests|limits)\.)?(cpu|memory)$/.exec(name) ?? [];
      if (!resource) return [];
      const lacking = allContainers(spec)
        .filter(({ resources }) => resources?.[side as "requests" | "limits"]?.[resource] === undefined)
        .map((container) => container.name);
      return lacking.length > 0 ? [`${name} for: ${lacking.sort().join(",")}`] : [];
    });
  return problems.length > 0 ? `must specify ${problems.join("; ")}` : undefined;
}
