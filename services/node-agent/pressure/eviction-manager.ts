import { messageOf } from "#base/errors";
import { clusterSeconds, realMs, realSeconds } from "#base/time";
import { warning } from "#component/event-recorder";
import type { Pod } from "#kube/types";
import type { NodeSize } from "#protocol/settings/node-resources";
import { counter } from "#telemetry/metrics";
import type { NodeContext } from "../pods/pod-context.ts";
import { EVICTED, evictionFor, storageEvictions, type Eviction } from "./evictions.ts";
import { arrangeUsage } from "./pod-usage.ts";
import { nextPressure, NO_PRESSURE, type Pressure } from "./thresholds.ts";

const MONITOR_PERIOD = clusterSeconds(10, { floorSeconds: 1 });
/** How long past its grace period an evicted pod is waited for, before the next one is chosen. */
const CLEAN_UP_SECONDS = 30;
const CLEAN_UP_POLL = realMs(100);

export interface Evictable {
  /** Those that still hold resources, with the sizes that they were allocated. */
  activePods(): Pod[];
  evict(eviction: Eviction): void;
}

/** Watches a node's memory and disk, and evicts pods when they run low or a pod stores too much. */
export class EvictionManager {
  private state = NO_PRESSURE;

  constructor(
    private readonly size: NodeSize,
    private readonly pods: Evictable,
    private readonly onConditions: (conditions: readonly Pressure[]) => void,
    private readonly context: NodeContext,
  ) {}

  async run(): Promise<never> {
    const { clock, log } = this.context;
    for (;;) {
      const evictions = await this.look().catch((error: unknown) => {
        log.debug({ reason: messageOf(error) }, "could not check for pressure");
        return [];
      });
      await (evictions.length > 0 ? this.carryOut(evictions) : clock.sleep(MONITOR_PERIOD));
    }
  }

  private async look(): Promise<Eviction[]> {
    const { runtime, clock, events, node } = this.context;
    const sample = await runtime.usage({ disk: true });
    // Pods without files matter only to a shortage, and a hollow node has a hundred of them.
    const { used, pods: withFiles } = arrangeUsage(
      sample.disk?.files?.length ? this.pods.activePods() : [],
      sample,
    );
    this.state = nextPressure(this.size, this.state, used, clock.now());
    this.onConditions([...this.state.conditions.keys()]);

    const overLimits = storageEvictions(withFiles);
    const crossing = this.state.crossings.find(({ isDue }) => isDue);
    if (overLimits.length > 0 || !crossing) return overLimits;
    events.record(node(), warning("EvictionThresholdMet", `Attempting to reclaim ${crossing.resource}`));
    const { pods } = arrangeUsage(this.pods.activePods(), sample);
    const eviction = evictionFor(crossing, pods, this.size.resources?.eviction?.maxPodGraceSeconds);
    return eviction ? [eviction] : [];
  }

  /** Resolves once their resources are free, so that the next look evicts no pod for the same shortage. */
  private async carryOut(evictions: readonly Eviction[]): Promise<void> {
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
