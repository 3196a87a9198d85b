// Decides how many workloads take part in a scenario at once, and which results are worth a second try.
import type { ClusterAccess } from "#driver/cluster-driver";
import { componentDelayMs, requestPathDelayMs } from "#judge/host-delay";
import { isMultiplexed } from "#load/protocols";
import type { Timeline, Window } from "#record/record";
import type { WorkloadSubject } from "../model/scenario-run.ts";
import { batchSizeAt, hasFreeRequests, readyPodsOf, runsOnlyStandIns } from "./grouping.ts";

/** The plain requests a second that a core can send and serve, and still have over half its time for pods. */
const RATE_PER_CORE = 1000;
/** What a pod that is replaced costs, in those requests. It also bounds the old pods that stay in memory meanwhile. */
const POD_COST = 12;
/** The cost of a request, in plain requests. That of a program's own work is a guess. */
const WEIGHTS = { handshake: 3, work: 6 };
/** The time that a core which is busy with load needs to start one pod and stop another. */
const REPLACEMENT_MS = { standIn: 350, other: 2000 };
const MIN_PACE = 1 / 8;
/** The pace rises only after a wave that the host delayed by less than this share of its time. */
const CALM_SHARE = 0.5;
const MAX_ATTEMPTS = 3;
/** After this many spoiled waves in a row that could not have been smaller, the host is busy with other work. */
const MAX_FUTILE_WAVES = 3;

/** A wave is the workloads that are loaded and disrupted together. */
export interface Pacer {
  /** The first of these workloads, and as many of the next as can go with it. */
  waveOf(subjects: readonly WorkloadSubject[]): WorkloadSubject[];
  /** The time from a disruption that starts so many of the workload's pods to the next workload's. */
  spacingMs(subject: WorkloadSubject, podCount: number): number;
  /**
   * Learns from a wave that has ended, and gives the workloads that should go through its scenario again. `findSpoiled`
   * gives those whose result the host may have decided.
   */
  afterWave(wave: EndedWave, findSpoiled: () => readonly WorkloadSubject[]): WorkloadSubject[];
}

export interface EndedWave {
  readonly subjects: readonly WorkloadSubject[];
  readonly window: Window;
  /** How often each workload has been through the scenario, with this wave. */
  readonly attempts: ReadonlyMap<WorkloadSubject, number>;
}

/** For a cluster that this machine's CPUs do not limit. */
const fixedPacer = (size: number): Pacer => ({
  waveOf: (subjects) => subjects.slice(0, size),
  spacingMs: () => 0,
  afterWave: () => [],
});

/** Halves its pace after a wave that a busy host spoiled, and raises it again by half after each calm one. */
export class HostPacer implements Pacer {
  private pace = 1;
  private futileWaves = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly cpuCount: number,
    private readonly ratePerSecond: number,
  ) {}

  waveOf(subjects: readonly WorkloadSubject[]): WorkloadSubject[] {
    let left = RATE_PER_CORE * this.cpuCount * this.pace;
    const wave: WorkloadSubject[] = [];
    for (const subject of subjects) {
      left -= this.costOf(subject);
      if (left < 0 && wave.length > 0) break;
      wave.push(subject);
    }
    return wave;
  }

  spacingMs(subject: WorkloadSubject, podCount: number): number {
    const costMs = REPLACEMENT_MS[runsOnlyStandIns(this.timeline, subject) ? "standIn" : "other"];
    return (podCount * costMs) / (this.cpuCount * this.pace);
  }

  afterWave(
    { subjects, window, attempts }: EndedWave,
    findSpoiled: () => readonly WorkloadSubject[],
  ): WorkloadSubject[] {
    const spoiled = findSpoiled();
    if (spoiled.length === 0) {
      this.futileWaves = 0;
      const delayMs = Math.max(
        componentDelayMs(this.timeline, window),
        requestPathDelayMs(this.timeline, window),
      );
      const wasCalm = delayMs < CALM_SHARE * (window.toMs - window.fromMs);
      if (wasCalm) this.pace = Math.min(1, this.pace * 1.5);
      return [];
    }
    if (subjects.length === 1 || this.pace === MIN_PACE) this.futileWaves++;
    this.pace = Math.max(MIN_PACE, this.pace / 2);
    if (this.futileWaves > MAX_FUTILE_WAVES) return [];
    return spoiled.filter((each) => (attempts.get(each) ?? 0) < MAX_ATTEMPTS);
  }

  /** What a workload in a wave takes from the host, in plain requests a second. */
  private costOf(subject: WorkloadSubject): number {
    const { protocol = "http", tls } = (subject.traffic.type === "loaded" && subject.traffic.request) || {};
    const handshake = tls || isMultiplexed(protocol) ? WEIGHTS.handshake : 1;
    const work = hasFreeRequests(this.timeline, subject) ? 1 : WEIGHTS.work;
    const pods = readyPodsOf(this.timeline, subject).length;
    return this.ratePerSecond * Math.max(handshake, work) + pods * POD_COST;
  }
}

export function pacerFor(
  { timeline, sharedCpuCount, virtualTime }: ClusterAccess & { readonly timeline: Timeline },
  ratePerSecond: number,
): Pacer {
  if (sharedCpuCount !== undefined) return new HostPacer(timeline, sharedCpuCount, ratePerSecond);
  return fixedPacer(virtualTime ? Infinity : batchSizeAt(ratePerSecond));
}

/** Whether a doubt is one that a less busy host would remove. */
export const isDoubtOfHost = (doubt: string | undefined): boolean =>
  /\bthe host\b|could not keep up/.test(doubt ?? "");

export const repeatNote = (attempts: number): string[] =>
  attempts > 1 ? ["It was run again, as the host had been too busy for a verdict."] : [];
