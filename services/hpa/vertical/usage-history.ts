// The usage that the recommender keeps for one container name, across all the pods of a target.
// Upstream: aggregate_container_state.go and container.go in vertical-pod-autoscaler/pkg/recommender/model.
import { clusterSeconds, type Moment } from "#base/time";
import { toMillis, toUnits } from "#kube/quantity";
import type { Pod, ResourceList } from "#kube/types";
import { emptyHistogram, decayed, withAmounts, type Histogram } from "./histogram.ts";

/** A day of cluster time. It is both the half-life of a sample and the interval that one memory peak stands for. */
export const DAY = clusterSeconds(86_400);
const OOM_BUMP_RATIO = 1.2;
const OOM_MIN_BUMP_BYTES = 100 * 2 ** 20;

/** The highest memory use of one pod in its current day. */
interface Peak {
  readonly sinceMs: number;
  readonly usedBytes: number;
  /** The memory that the container needed, as estimated from its OOM kills. */
  readonly neededBytes: number;
  /** The time of the last OOM kill that was counted. */
  readonly killedAt?: string;
}

export interface UsageHistory {
  readonly firstMs: number;
  readonly lastMs: number;
  /** Cluster time that the samples stand for, summed over pods. */
  readonly sampledMs: number;
  readonly cpuMillis: Histogram;
  /** The peaks of days that are over, and of pods that are gone. */
  readonly pastPeaks: Histogram;
  /** The current day's peaks, by pod uid. */
  readonly peaks: ReadonlyMap<string, Peak>;
}

export interface Observed {
  readonly pod: Pod;
  /** The container's usage; absent while it has no metrics. */
  readonly usage?: ResourceList;
}

const decayOver = (clusterMs: number): number => 2 ** (-clusterMs / DAY.ms);
const bytesOf = ({ usedBytes, neededBytes }: Peak): number => Math.max(usedBytes, neededBytes);
const amountsOf = (peaks: Iterable<Peak>): number[] => [...peaks].map(bytesOf).filter((bytes) => bytes > 0);

export const memoryPeaksOf = ({ pastPeaks, peaks }: UsageHistory): Histogram =>
  withAmounts(pastPeaks, amountsOf(peaks.values()));

function updatedPeak(peak: Peak, container: string, { pod, usage }: Observed): Peak {
  const usedBytes = Math.max(peak.usedBytes, toUnits(usage?.memory));
  const isContainer = ({ name }: { readonly name: string }): boolean => name === container;
  const status = pod.status.containerStatuses?.find(isContainer);
  const end = status?.state?.terminated ?? status?.lastState?.terminated;
  if (end?.reason !== "OOMKilled" || end.finishedAt === peak.killedAt) return { ...peak, usedBytes };
  const had = Math.max(
    usedBytes,
    toUnits(pod.spec.containers.find(isContainer)?.resources?.requests?.memory),
  );
  const neededBytes = Math.max(peak.neededBytes, had * OOM_BUMP_RATIO, had + OOM_MIN_BUMP_BYTES);
  return { ...peak, usedBytes, neededBytes, killedAt: end.finishedAt };
}

/** Adds a sample of each pod to the history. Returns undefined until there is a sample or an OOM kill. */
export function withSamples(
  history: UsageHistory | undefined,
  container: string,
  observed: readonly Observed[],
  now: Moment,
): UsageHistory | undefined {
  const { firstMs = now.epochMs, lastMs = now.epochMs, sampledMs = 0 } = history ?? {};
  const closing = new Map(history?.peaks);
  const peaks = new Map<string, Peak>();
  for (const each of observed) {
    const { uid } = each.pod.metadata;
    const earlier = closing.get(uid);
    const isSameDay = earlier && !now.hasElapsed(DAY, { since: earlier.sinceMs });
    if (isSameDay) closing.delete(uid);
    const fresh = { sinceMs: now.epochMs, usedBytes: 0, neededBytes: 0, killedAt: earlier?.killedAt };
    peaks.set(uid, updatedPeak(isSameDay ? earlier : fresh, container, each));
  }
  const cpu = observed.flatMap(({ usage }) => (usage ? [toMillis(usage.cpu)] : []));
  if (!history && cpu.length === 0 && amountsOf(peaks.values()).length === 0) return undefined;

  const elapsedMs = now.clusterMsSince(lastMs);
  const decay = decayOver(elapsedMs);
  return {
    firstMs,
    lastMs: now.epochMs,
    sampledMs: sampledMs + cpu.length * elapsedMs,
    cpuMillis: withAmounts(decayed(history?.cpuMillis ?? emptyHistogram(10), decay), cpu),
    // A peak's age counts from the end of its day.
    pastPeaks: [...closing.values()].reduce(
      (past, peak) =>
        withAmounts(
          past,
          amountsOf([peak]),
          Math.min(1, decayOver(now.clusterMsSince(peak.sinceMs) - DAY.ms)),
        ),
      decayed(history?.pastPeaks ?? emptyHistogram(1e7), decay),
    ),
    peaks,
  };
}
