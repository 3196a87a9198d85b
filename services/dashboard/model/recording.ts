import { sum } from "#base/collections";
import type { SecondResult } from "#load/results";
import type { FaultEntryInit } from "#proto/supervisor";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { samplesNamed } from "#telemetry/exposition";
import type { Amount, Update } from "../protocol.ts";
import { totalOf, type PageModel } from "./page-model.ts";
import { History, KEPT_MINUTES } from "./history.ts";

export const CLUSTER = "cluster";

/** A container that waits this much of its time for one of the host's CPUs is measuring the host. */
const STARVED_SHARE = 0.3;
const STARVATION_MEMORY_MS = 20_000;

interface Rates extends Amount {
  readonly periods: number;
  readonly throttled: number;
  readonly starvedShare: number;
}

/** The values of one metric on a Prometheus page. */
const samplesOf = (page: string, name: string): number[] =>
  samplesNamed(page, name).map(({ value }) => value);

/** What the charts are drawn from. */
export class Recording {
  readonly history = new History();
  seconds: SecondResult[] = [];
  faults: readonly FaultEntryInit[] = [];
  /** By container. */
  readings: ReadonlyMap<string, ContainerReading> = new Map();
  private starvedAtMs = -Infinity;
  private measured: readonly string[] = [];
  private lag: { readonly seconds: number; readonly count: number } | undefined;

  constructor(readonly startedAtMs: number) {}

  /** Counts that are `stale` are not known, and leave a gap. */
  noteWorkloads(workloads: Update["workloads"] = {}, atMs: number, stale: boolean): void {
    for (const [key, latest] of Object.entries(workloads)) {
      const row = stale ? null : latest;
      this.history.record(key, atMs, {
        desired: row?.desired,
        ready: row ? (row.counts.good ?? 0) : undefined,
        reported: row?.reported,
        target: row?.hpa?.cpu?.target,
        seen: row?.hpa?.cpu?.seen,
      });
    }
  }

  /** Gives the usage of each node whose containers have been read twice. */
  noteReadings(
    byNode: ReadonlyMap<string, readonly ContainerReading[]>,
    model: PageModel,
    atMs: number,
  ): Map<string, Amount> {
    const usage = new Map<string, Amount>();
    const bySubject = new Map<string, Rates[]>();
    const podsByWorkload = new Map<string, Set<string>>();
    for (const [node, readings] of byNode) {
      const rates = readings.flatMap((reading) => {
        const rate = this.ratesOf(reading);
        if (!rate) return [];
        if (rate.starvedShare > STARVED_SHARE) this.starvedAtMs = atMs;
        const workload = model.workloadOf(model.pods.get(reading.podUid)?.owner);
        for (const subject of workload ? [reading.podUid, workload] : [reading.podUid]) {
          bySubject.set(subject, [...(bySubject.get(subject) ?? []), rate]);
        }
        if (workload)
          podsByWorkload.set(
            workload,
            (podsByWorkload.get(workload) ?? new Set<string>()).add(reading.podUid),
          );
        return rate;
      });
      if (rates.length > 0 || readings.length === 0) usage.set(node, totalOf(rates));
    }
    for (const subject of new Set([...this.measured, ...bySubject.keys()])) {
      const rates = bySubject.get(subject);
      const pods = [...(podsByWorkload.get(subject) ?? [subject])];
      const requested = sum(pods.map((uid) => model.pods.get(uid)?.requests.cpu ?? 0));
      const used = rates && totalOf(rates);
      const periods = sum(rates?.map((rate) => rate.periods) ?? []);
      this.history.record(subject, atMs, {
        millicores: used && Math.round(used.cpu / pods.length),
        share: used && requested > 0 ? Number((used.cpu / requested).toFixed(2)) : undefined,
        memory: used?.memory,
        throttled: rates && sum(rates.map((rate) => rate.throttled)) / (periods || 1),
      });
    }
    this.measured = [...bySubject.keys()];
    this.readings = new Map([...byNode.values()].flat().map((reading) => [reading.id, reading]));
    return usage;
  }

  /** The API server's page, if it answered. */
  noteStaleness(page: string | undefined, atMs: number): void {
    const staleMs =
      page === undefined
        ? undefined
        : 1000 * Math.max(0, ...samplesOf(page, "kubedrill_stale_status_seconds"));
    this.history.record(CLUSTER, atMs, { staleMs });
  }

  /** The leading controllers' page, if they answered. Records the mean of the passes since the last one. */
  noteLag(page: string | undefined, atMs: number): void {
    const total = (part: string): number =>
      sum(samplesOf(page ?? "", `kubedrill_reconcile_lag_seconds_${part}`));
    const [before, now] = [
      this.lag,
      page === undefined ? undefined : { seconds: total("sum"), count: total("count") },
    ];
    // Totals that fall are those of another process.
    const comparable = before && now && now.count >= before.count && now.seconds >= before.seconds;
    const lagMs = comparable
      ? (1000 * (now.seconds - before.seconds)) / (now.count - before.count || 1)
      : undefined;
    this.history.record(CLUSTER, atMs, { lagMs });
    this.lag = now;
  }

  hostWasBusy(nowMs: number): boolean {
    return nowMs - this.starvedAtMs < STARVATION_MEMORY_MS;
  }

  prune(nowMs: number): void {
    this.history.prune(nowMs);
    this.seconds = this.seconds.filter(({ atMs }) => atMs > nowMs - KEPT_MINUTES * 60_000);
  }

  private ratesOf(now: ContainerReading): Rates | undefined {
    const before = this.readings.get(now.id);
    if (!before || now.atMs <= before.atMs) return undefined;
    return {
      cpu: Math.round((1000 * Math.max(0, now.cpuMs - before.cpuMs)) / (now.atMs - before.atMs)),
      memory: now.memoryBytes,
      starvedShare: (now.starvedMs - before.starvedMs) / (now.atMs - before.atMs),
      periods: now.cpuPeriods - before.cpuPeriods,
      throttled: now.throttledPeriods - before.throttledPeriods,
    };
  }
}
