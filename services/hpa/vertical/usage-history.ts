// What the recommender remembers of one container name, across all the pods of a target.
import { clusterSeconds, type Moment } from "#base/time";
import { toMillis, toUnits } from "#kube/quantity";
import type { Pod, ResourceList } from "#kube/types";
import { emptyHistogram, faded, withAmounts, type Histogram } from "./histogram.ts";

/** Both the half-life of a sample, and the stretch for which one peak of memory stands. */
export const DAY = clusterSeconds(86_400);
const OOM_BUMP_RATIO = 1.2;
const OOM_MIN_BUMP_BYTES = 100 * 2 ** 20;

/** One pod's highest memory of the current day. */
interface Peak {
  readonly sinceMs: number;
  readonly usedBytes: number;
  /** What its OOM kills suggest that it needed. */
  readonly neededBytes: number;
  /** When the last kill that was counted happened. */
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
  /** By pod uid. */
  readonly peaks: ReadonlyMap<string, Peak>;
}

export interface Observed {
  readonly pod: Pod;
  /** Absent while the container has no metrics. */
  readonly usage?: ResourceList;
}

const fadeOver = (clusterMs: number): number => 2 ** (-clusterMs / DAY.ms);
const bytesOf = ({ usedBytes, neededBytes }: Peak): number => Math.max(usedBytes, neededBytes);
const amountsOf = (peaks: Iterable<Peak>): number[] => [...peaks].map(bytesOf).filter((bytes) => bytes > 0);

export const memoryPeaksOf = ({ pastPeaks, peaks }: UsageHistory): Histogram =>
  withAmounts(pastPeaks, amountsOf(peaks.values()));

function raised(peak: Peak, container: string, { pod, usage }: Observed): Peak {
  const usedBytes = Math.max(peak.usedBytes, toUnits(usage?.memory));
  const isIt = ({ name }: { readonly name: string }): boolean => name === container;
  const status = pod.status.containerStatuses?.find(isIt);
  const end = status?.state?.terminated ?? status?.lastState?.terminated;
  if (end?.reason !== "OOMKilled" || end.finishedAt === peak.killedAt) return { ...peak, usedBytes };
  const had = Math.max(usedBytes, toUnits(pod.spec.containers.find(isIt)?.resources?.requests?.memory));
  const neededBytes = Math.max(peak.neededBytes, had * OOM_BUMP_RATIO, had + OOM_MIN_BUMP_BYTES);
  return { ...peak, usedBytes, neededBytes, killedAt: end.finishedAt };
}

/** Undefined until there is a sample or an OOM kill. */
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
    const goesOn = earlier && !now.hasElapsed(DAY, { since: earlier.sinceMs });
    if (goesOn) closing.delete(uid);
    const fresh = { sinceMs: now.epochMs, usedBytes: 0, neededBytes: 0, killedAt: earlier?.killedAt };
    peaks.set(uid, raised(goesOn ? earlier : fresh, container, each));
  }
  const cpu = observed.flatMap(({ usage }) => (usage ? [toMillis(usage.cpu)] : []));
  if (!history && cpu.length === 0 && amountsOf(peaks.values()).length === 0) return undefined;

  const elapsedMs = now.clusterMsSince(lastMs);
  const fade = fadeOver(elapsedMs);
  return {
    firstMs,
    lastMs: now.epochMs,
    sampledMs: sampledMs + cpu.length * elapsedMs,
    cpuMillis: withAmounts(faded(history?.cpuMillis ?? emptyHistogram(10), fade), cpu),
    // A peak's age counts from the end of its day.
    pastPeaks: [...closing.values()].reduce(
      (past, peak) =>
        withAmounts(
          past,
          amountsOf([peak]),
          Math.min(1, fadeOver(now.clusterMsSince(peak.sinceMs) - DAY.ms)),
        ),
      faded(history?.pastPeaks ?? emptyHistogram(1e7), fade),
    ),
    peaks,
  };
}
