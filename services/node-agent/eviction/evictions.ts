// Which pods a node evicts or rejects under pressure, with the messages of `pkg/kubelet/eviction/helpers.go`.
import { podAmounts, podRequests, qosClass } from "#kube/pod-resources";
import { allContainers } from "#kube/pods";
import { fromUnits, toUnits } from "#kube/quantity";
import { tolerates } from "#kube/taints";
import type { Pod } from "#kube/types";
import { CLUSTER_CRITICAL_PRIORITY } from "#kube/well-known";
import type { ReasonAndMessage, EvictionTerms } from "../state/pod-state.ts";
import type { PodUsage } from "./pod-usage.ts";
import type { ThresholdCrossing, PressureCondition, EvictionResource } from "./thresholds.ts";

export const EVICTED = "Evicted";
const STORAGE = "ephemeral-storage";
const MIN_GRACE_SECONDS = 1;
const MEMORY_TAINT = { key: "node.kubernetes.io/memory-pressure", effect: "NoSchedule" } as const;

export interface Eviction extends EvictionTerms {
  readonly pod: Pod;
  readonly message: string;
  /** The `eviction_signal` label of the metric. */
  readonly signal: string;
}

const priorityOf = ({ spec }: Pod): number => spec.priority ?? 0;
const isCritical = (pod: Pod): boolean => priorityOf(pod) >= CLUSTER_CRITICAL_PRIORITY;

/** Says why a node under pressure rejects a new pod, like `Admit` in `pkg/kubelet/eviction/eviction_manager.go`. */
export function pressureRejection(
  pod: Pod,
  conditions: readonly PressureCondition[],
): ReasonAndMessage | undefined {
  if (conditions.length === 0 || isCritical(pod)) return undefined;
  const mayUseMemory = qosClass(pod.spec) !== "BestEffort" || tolerates(pod.spec.tolerations, MEMORY_TAINT);
  if (mayUseMemory && !conditions.includes("DiskPressure")) return undefined;
  return { reason: EVICTED, message: `The node had condition: [${conditions.join(" ")}]. ` };
}

/** Ranks pods that exceed their requests first, then by priority, then by the excess. QoS class plays no part. */
function rankForEviction(pods: readonly PodUsage[], resource: EvictionResource): PodUsage[] {
  return pods
    .filter(({ pod }) => !isCritical(pod))
    .map((usage) => ({ usage, excess: usage.total[resource] - (podRequests(usage.pod.spec)[resource] ?? 0) }))
    .sort(
      (a, b) =>
        Number(b.excess > 0) - Number(a.excess > 0) ||
        priorityOf(a.usage.pod) - priorityOf(b.usage.pod) ||
        b.excess - a.excess,
    )
    .map(({ usage }) => usage);
}

function shortageMessage({ pod, total, containers }: PodUsage, crossing: ThresholdCrossing): string {
  const { resource, threshold, available } = crossing;
  const left = fromUnits(available, resource === "inodes" ? "decimal" : "binary");
  const opening = `The node was low on resource: ${resource}. Threshold quantity: ${fromUnits(threshold)}, available: ${left}. `;
  if (resource === "inodes") return opening;
  const excess = (who: string, used: number, request = "0"): string =>
    used > toUnits(request)
      ? `${who} was using ${fromUnits(used)}, request is ${request}, has larger consumption of ${resource}. `
      : "";
  const podRequest = pod.spec.resources?.requests?.[resource];
  return [
    opening,
    podRequest ? excess(`Pod ${pod.metadata.name}`, total[resource], podRequest) : "",
    ...allContainers(pod.spec).map(({ name, resources }) =>
      excess(`Container ${name}`, containers.get(name)?.[resource] ?? 0, resources?.requests?.[resource]),
    ),
  ].join("");
}

/** Chooses one pod to evict for a crossed threshold, since one may be enough. */
export function evictionFor(
  crossing: ThresholdCrossing,
  pods: readonly PodUsage[],
  maxPodGraceSeconds = 0,
): Eviction | undefined {
  const [first] = rankForEviction(pods, crossing.resource);
  if (!first) return undefined;
  return {
    pod: first.pod,
    message: shortageMessage(first, crossing),
    graceSeconds: Math.max(MIN_GRACE_SECONDS, crossing.isHard ? 0 : maxPodGraceSeconds),
    isDisruption: true,
    signal: crossing.signal,
  };
}

/** Yields each storage limit that the pod exceeds, as the metric's signal and the status message. */
function* exceededLimits({
  pod: { spec },
  total,
  containers,
  volumeBytes,
}: PodUsage): Generator<[string, string]> {
  for (const { name, emptyDir } of spec.volumes ?? []) {
    const limit = toUnits(emptyDir?.sizeLimit);
    if (limit === 0 || (volumeBytes.get(name) ?? 0) <= limit) continue;
    yield [
      "emptydirfs.limit",
      `Usage of EmptyDir volume "${name}" exceeds the limit "${emptyDir?.sizeLimit}". `,
    ];
  }
  const podLimit = podAmounts(spec, "limits")[STORAGE];
  if (podLimit !== undefined && total[STORAGE] > podLimit) {
    const first = allContainers(spec).find(({ resources }) => resources?.limits?.[STORAGE]);
    const limit = fromUnits(
      podLimit,
      first?.resources?.limits?.[STORAGE]?.endsWith("i") ? "binary" : "decimal",
    );
    const message = `Pod ephemeral local storage usage exceeds the total limit of containers ${limit}. `;
    yield ["ephemeralpodfs.limit", message];
  }
  for (const { name, resources } of spec.containers) {
    const limit = resources?.limits?.[STORAGE];
    if (toUnits(limit) === 0 || (containers.get(name)?.[STORAGE] ?? 0) <= toUnits(limit)) continue;
    yield [
      "ephemeralcontainerfs.limit",
      `Container ${name} exceeded its local ephemeral storage limit "${limit}". `,
    ];
  }
}

/** Evicts the pods that exceed their own storage limits, however much space the node has. */
export const storageEvictions = (pods: readonly PodUsage[]): Eviction[] =>
  pods.flatMap((usage) => {
    const [passed] = exceededLimits(usage);
    if (!passed || isCritical(usage.pod)) return [];
    const [signal, message] = passed;
    return [{ pod: usage.pod, message, graceSeconds: MIN_GRACE_SECONDS, isDisruption: false, signal }];
  });
