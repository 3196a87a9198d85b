// What objects use of a ResourceQuota. Admission and the controller count alike.
import { realSeconds, type Moment } from "#base/time";
import { podAmounts, qosClass, type Amounts } from "./pod-resources.ts";
import { allContainers, isPodFinished, podAffinityTerms } from "./pods.ts";
import { fromMillis, fromUnits, toMillis, toUnits } from "./quantity.ts";
import { meetsRequirement, type Requirement } from "./selectors.ts";
import type { KubeObject, PersistentVolumeClaim, Pod, PodSpec, ResourceQuota, Service } from "./types.ts";
import { classOf, requestedSize } from "./volumes.ts";

/** Counted under their bare name as well as under `count/`. */
const BARE_COUNTS =
  /^(configmaps|secrets|services|persistentvolumeclaims|re(plicationcontroller|sourcequota)s)$/;
const LIMITABLE = ["cpu", "memory", "ephemeral-storage"];

const isCpu = (name: string): boolean => /^(requests\.|limits\.)?cpu$/.test(name);

export const quotaAmount = (name: string, quantity: string): number =>
  isCpu(name) ? toMillis(quantity) : toUnits(quantity);

export function formatAmount(name: string, amount: number): string {
  if (isCpu(name)) return fromMillis(amount);
  const [binary, decimal] = [fromUnits(amount), fromUnits(amount, "decimal")];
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

const MEASURES = new Map<string, (object: never) => Amounts>([
  ["pods", podUsage],
  ["services", serviceUsage],
  ["persistentvolumeclaims", claimUsage],
]);

/** Stored objects never change, so each is measured once. */
const measured = new WeakMap<KubeObject, Amounts>();

/** By the names that `spec.hard` uses: CPU in millicores, everything else in whole units. */
export function usageOf(resourceId: string, object: KubeObject): Amounts {
  const usage = measured.get(object) ?? {
    [`count/${resourceId}`]: 1,
    ...(BARE_COUNTS.test(resourceId) && { [resourceId]: 1 }),
    ...MEASURES.get(resourceId)?.(object as never),
  };
  measured.set(object, usage);
  return usage;
}

/** For a pod that is being deleted: how much longer it counts, so that a lost node cannot hold a quota for ever. */
export function countsFor({ kind, metadata }: KubeObject, now: Moment): number | undefined {
  const { deletionTimestamp: since, deletionGracePeriodSeconds = 0 } = metadata;
  if (kind !== "Pod" || !since) return undefined;
  return now.remaining(realSeconds(deletionGracePeriodSeconds), { since }).ms;
}

const looksAcrossNamespaces = (spec: PodSpec): boolean =>
  podAffinityTerms(spec).some(({ namespaces, namespaceSelector }) => namespaces?.length ?? namespaceSelector);

/** The scopes that an object is in, as labels. */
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
    ...(looksAcrossNamespaces(spec) && { CrossNamespacePodAffinity: "" }),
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

export interface Counted {
  readonly resourceId: string;
  readonly object: KubeObject;
}

/** What the objects use of each name that the quota limits. */
export function usedOf(quota: ResourceQuota, all: Iterable<Counted>, now: Moment): Amounts {
  const names = Object.keys(quota.spec.hard ?? {});
  const rules = scopeRulesOf(quota);
  const used: Amounts = Object.fromEntries(names.map((name) => [name, 0]));
  for (const { resourceId, object } of all) {
    if (!isInScope(rules, resourceId, object)) continue;
    const usage: Amounts = countsFor(object, now) === 0 ? { "count/pods": 1 } : usageOf(resourceId, object);
    for (const name of names) used[name] = (used[name] ?? 0) + (usage[name] ?? 0);
  }
  return used;
}

/** A quota on CPU or memory makes every container state its own. */
export function unstatedIn({ spec }: Pod, quota: ResourceQuota): string | undefined {
  if (Object.keys({ ...spec.resources?.requests, ...spec.resources?.limits }).length > 0) return undefined;
  const complaints = Object.keys(quota.spec.hard ?? {})
    .sort()
    .flatMap((name) => {
      const [, side = "requests", resource] = /^(?:(requests|limits)\.)?(cpu|memory)$/.exec(name) ?? [];
      if (!resource) return [];
      const silent = allContainers(spec)
        .filter(({ resources }) => resources?.[side as "requests" | "limits"]?.[resource] === undefined)
        .map((container) => container.name);
      return silent.length > 0 ? [`${name} for: ${silent.sort().join(",")}`] : [];
    });
  return complaints.length > 0 ? `must specify ${complaints.join("; ")}` : undefined;
}
