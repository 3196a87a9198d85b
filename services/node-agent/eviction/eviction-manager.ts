import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realMs, realSeconds } from "#base/time";
import { warning, type EventRecorder } from "#component/event-recorder";
import type { Node, Pod } from "#kube/types";
import type { NodeSize } from "#protocol/settings/node-resources";
import { counter } from "#telemetry/metrics";
import type { RuntimeClient } from "../runtime/runtime-client.ts";
import { EVICTED, evictionFor, storageEvictions, type Eviction } from "./evictions.ts";
import { groupUsageByPod } from "./pod-usage.ts";
import { nextPressure, NO_PRESSURE, type PressureCondition } from "./thresholds.ts";

const MONITOR_PERIOD = clusterSeconds(10, { floorSeconds: 1 });
/** How long past its grace period an evicted pod is waited for, before the next one is chosen. */
const CLEAN_UP_SECONDS = 30;
const CLEAN_UP_POLL = realMs(100);

export interface EvictionDeps extends ComponentDeps {
  readonly runtime: Pick<RuntimeClient, "usage">;
  readonly events: Pick<EventRecorder, "record">;
  readonly node: () => Node;
}

export interface EvictablePods {
  /** Lists the pods that still hold resources, with the sizes that they were allocated. */
  activePods(): Pod[];
  evict(eviction: Eviction): void;
}

/**
 * Watches a node's memory and disk, and evicts pods when either runs low or a pod exceeds a storage limit. The
 * counterpart of `pkg/kubelet/eviction/eviction_manager.go`.
 */
export class EvictionManager {
  private state = NO_PRESSURE;

  constructor(
    private readonly size: NodeSize,
    private readonly pods: EvictablePods,
    private readonly onConditions: (conditions: readonly PressureCondition[]) => void,
    private readonly context: EvictionDeps,
  ) {}

  async run(): Promise<never> {
    const { clock, log } = this.context;
    for (;;) {
      const evictions = await this.choosePodsToEvict().catch((error: unknown) => {
        log.debug({ reason: messageOf(error) }, "could not check for pressure");
        return [];
      });
      if (evictions.length > 0) await this.evictAndWait(evictions);
      else await clock.sleep(MONITOR_PERIOD);
    }
  }

  private async choosePodsToEvict(): Promise<Eviction[]> {
    const { runtime, clock, events, node } = this.context;
    const sample = await runtime.usage({ disk: true });
    // Pods are grouped only if there are files or a shortage, because a node may have hundreds of them.
    const { used, pods: withFiles } = groupUsageByPod(
      sample.disk?.files?.length ? this.pods.activePods() : [],
      sample,
    );
    this.state = nextPressure(this.size, this.state, used, clock.now());
    this.onConditions([...this.state.conditions.keys()]);

    const overLimits = storageEvictions(withFiles);
    const crossing = this.state.crossings.find(({ gracePeriodMet }) => gracePeriodMet);
    if (overLimits.length > 0 || !crossing) return overLimits;
    events.record(node(), warning("EvictionThresholdMet", `Attempting to reclaim ${crossing.resource}`));
    const { pods } = groupUsageByPod(this.pods.activePods(), sample);
    const eviction = evictionFor(crossing, pods, this.size.resources?.eviction?.maxPodGraceSeconds);
    return eviction ? [eviction] : [];
  }

  /** Evicts pods and waits until their resources are free, so that no other pod is evicted for the same shortage. */
  private async evictAndWait(evictions: readonly Eviction[]): Promise<void> {
    const { clock, events, metrics } = this.context;
    const total = counter(metrics, "kubelet_evictions", "Pods that a node has evicted.", ["eviction_signal"]);
    for (const eviction of evictions) {
      events.record(eviction.pod, warning(EVICTED, eviction.message));
      total.inc({ eviction_signal: eviction.signal });
      this.pods.evict(eviction);
    }
    const uids = new Set(evictions.map(({ pod }) => pod.metadata.uid));
    const longest = realSeconds(Math.max(...evictions.map((e) => e.graceSeconds)) + CLEAN_UP_SECONDS);
    const since = clock.now();
    do await clock.sleep(CLEAN_UP_POLL);
    while (
      this.pods.activePods().some(({ metadata }) => uids.has(metadata.uid)) &&
      !clock.now().hasElapsed(longest, { since })
    );
  }
}
