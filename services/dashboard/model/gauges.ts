// Works out the gauges that the charts show, from workload rows, container usage and components' metrics.
import { groupBy, sum } from "#base/collections";
import type { ContainerUsage } from "#record/recorder/container-usage";
import type { Gauges } from "#record/recorder/time-series";
import { samplesNamed } from "#telemetry/exposition";
import { canServe, totalIn } from "../pod-states.ts";
import type { Amount, WorkloadRow } from "../protocol.ts";
import type { PageModel } from "./page-model.ts";

/** The subject of the gauges that belong to no pod or workload. */
export const CLUSTER = "cluster";
/** How far back the charts go. */
export const KEPT_MINUTES = 15;

/** Without a row, each gauge has a gap. */
export const workloadGauges = (row: WorkloadRow | null): Gauges => ({
  desired: row?.desired,
  ready: row ? totalIn(row.counts, canServe) : undefined,
  reported: row?.reported,
  target: row?.hpa?.cpu?.target,
  seen: row?.hpa?.cpu?.seen,
});

export const totalUsageOf = (containers: readonly ContainerUsage[]): Amount => ({
  cpu: sum(containers, ({ sample }) => sample.cpuMillis),
  memory: sum(containers, ({ sample }) => sample.memoryBytes),
});

/** The usage gauges of a pod or a workload that was not read. */
export const NO_USAGE: Gauges = {
  millicores: undefined,
  share: undefined,
  memory: undefined,
  throttled: undefined,
};

/** The usage gauges of each pod that has one of these containers, by UID, and of each workload, by key. */
export function usageGauges(containers: readonly ContainerUsage[], model: PageModel): Map<string, Gauges> {
  const gaugesOf = (members: readonly ContainerUsage[]): Gauges => {
    const podUids = new Set(members.map(({ reading }) => reading.podUid));
    const requested = sum(podUids, (uid) => model.pods.get(uid)?.requests.cpu ?? 0);
    const { cpu, memory } = totalUsageOf(members);
    return {
      millicores: Math.round(cpu / podUids.size),
      share: requested > 0 ? Number((cpu / requested).toFixed(2)) : undefined,
      memory,
      throttled:
        sum(members, (each) => each.throttledPeriods) / (sum(members, (each) => each.cpuPeriods) || 1),
    };
  };
  const byPod = groupBy(containers, ({ reading }) => reading.podUid);
  const byWorkload = groupBy(containers, ({ reading }) =>
    model.workloadOf(model.pods.get(reading.podUid)?.owner),
  );
  const gauges = new Map<string, Gauges>();
  for (const [subject, members] of [...byPod, ...byWorkload]) {
    if (subject !== undefined) gauges.set(subject, gaugesOf(members));
  }
  return gauges;
}

const valuesOf = (metrics: string, name: string): number[] =>
  samplesNamed(metrics, name).map(({ value }) => value);

/** The age of the most outdated status, from the API server's metrics. */
export const staleStatusMsIn = (metrics: string): number =>
  1000 * Math.max(0, ...valuesOf(metrics, "kubedrill_stale_status_seconds"));

/** The sum and count of the histogram of reconciliation lag, over all controllers. */
export interface LagTotals {
  readonly seconds: number;
  readonly count: number;
}

export const lagTotalsIn = (metrics: string): LagTotals => ({
  seconds: sum(valuesOf(metrics, "kubedrill_reconcile_lag_seconds_sum")),
  count: sum(valuesOf(metrics, "kubedrill_reconcile_lag_seconds_count")),
});

/** The mean lag of the passes between two scrapes. Undefined if either failed, or if another process answered. */
export function meanLagMs(before: LagTotals | undefined, after: LagTotals | undefined): number | undefined {
  if (!before || !after || after.count < before.count || after.seconds < before.seconds) return undefined;
  return (1000 * (after.seconds - before.seconds)) / (after.count - before.count || 1);
}
