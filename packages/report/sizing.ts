// Suggests requests and limits for the user's own programs, from their measured usage.
import { sum } from "#base/collections";
import { formatValue, largestOf } from "#charts/scales";
import { servicesCalledBy } from "#judge/dependencies";
import {
  podIdIn,
  type CpuAndMemory,
  type RecordedContainer,
  type RecordedPod,
  type RunRecord,
  type Timeline,
  type UsageSample,
} from "#record/record";
import { containerGroups, isSteady, type ContainerGroup } from "./containers.ts";

export interface Sizing {
  readonly container: string;
  readonly measured: {
    readonly p90CpuMillis: number;
    readonly peakCpuMillis: number;
    readonly peakMemoryBytes: number;
  };
  readonly current: { readonly requests: CpuAndMemory; readonly limits: CpuAndMemory };
  /** An amount is absent where the run cannot tell; a note says why. */
  readonly suggested: { readonly requests: CpuAndMemory; readonly limits: CpuAndMemory };
  readonly notes: readonly string[];
}

const MIN_SAMPLES = 5;
const HEADROOM = { request: 1.15, cpuLimit: 2, memoryLimit: 1.5 };
const CPU_STEP = 10;
const MEMORY_STEP = 8 * 2 ** 20;
/** A program that was throttled or starved for more than this share of the time did not show what it needs. */
const MAX_THROTTLED_SHARE = 0.1;
const GROWTH = 1.1;

const roundUp = (value: number, step: number): number => Math.max(step, Math.ceil(value / step) * step);

/** Whether memory rose through each of the last three quarters of a container's life, and by a tenth in all. */
function keptGrowing({ usage }: RecordedContainer): boolean {
  if (usage.length < 2 * MIN_SAMPLES) return false;
  const [a = 0, b = 0, c = 0, d = 0] = [1, 2, 3, 4].map(
    (quarter) => usage[Math.ceil((usage.length * quarter) / 4) - 1]?.memoryBytes,
  );
  return a < b && b < c && c < d && d > a * GROWTH;
}

/** The reason why the measured CPU may be less than the program needs. */
function cpuDoubtOn(samples: readonly UsageSample[]): string | undefined {
  const throttled = samples.filter(({ throttledShare }) => throttledShare > MAX_THROTTLED_SHARE);
  if (throttled.length > MAX_THROTTLED_SHARE * samples.length) {
    return "Its CPU limit throttled it, so it needs more than was measured: raise the limit and run again.";
  }
  const starved = sum(samples, ({ starvedMillis }) => starvedMillis);
  const used = sum(samples, ({ cpuMillis }) => cpuMillis);
  if (starved > MAX_THROTTLED_SHARE * used + CPU_STEP * samples.length) {
    return "The host was too busy to give it the CPU that it asked for: run again on a quieter one.";
  }
  return undefined;
}

/** The reason why the measured memory may be less than the program needs. */
function memoryDoubtOn(containers: readonly RecordedContainer[]): string | undefined {
  if (containers.some(({ exits }) => exits.some(({ reason }) => reason === "OOMKilled"))) {
    return "It was killed for memory, so it needs more than was measured: raise the limit and run again.";
  }
  if (containers.some(keptGrowing)) {
    return "Its memory was still growing at the end: run for longer, or look for a leak.";
  }
  return undefined;
}

function sizingOf({ name, containers }: ContainerGroup): Sizing {
  const samples = containers.flatMap(({ usage }) => usage).filter(isSteady);
  const cpu = samples.map(({ cpuMillis }) => cpuMillis).sort((a, b) => a - b);
  const measured = {
    p90CpuMillis: cpu[Math.ceil(cpu.length * 0.9) - 1] ?? 0,
    peakCpuMillis: cpu.at(-1) ?? 0,
    peakMemoryBytes: largestOf(samples.map(({ memoryBytes }) => memoryBytes)),
  };
  const { requests = {}, limits = {} } = containers.at(-1) ?? {};
  const known = { container: name, measured, current: { requests, limits } };
  if (containers.every(({ usage }) => usage.length < MIN_SAMPLES)) {
    const notes = [`It ran for under ${MIN_SAMPLES} s, which is too short to tell.`];
    return { ...known, suggested: { requests: {}, limits: {} }, notes };
  }

  const cpuDoubt = cpuDoubtOn(samples);
  const memoryDoubt = memoryDoubtOn(containers);
  const amounts = (cpuMillis: number, memoryBytes: number): CpuAndMemory => ({
    cpuMillis: cpuDoubt ? undefined : roundUp(cpuMillis, CPU_STEP),
    memoryBytes: memoryDoubt ? undefined : roundUp(memoryBytes, MEMORY_STEP),
  });
  const { p90CpuMillis, peakCpuMillis, peakMemoryBytes } = measured;
  return {
    ...known,
    suggested: {
      requests: amounts(p90CpuMillis * HEADROOM.request, peakMemoryBytes * HEADROOM.request),
      limits: amounts(peakCpuMillis * HEADROOM.cpuLimit, peakMemoryBytes * HEADROOM.memoryLimit),
    },
    notes: [cpuDoubt ?? [], memoryDoubt ?? []].flat(),
  };
}

/** Sizings for the user's own programs only. The usage of a stand-in or a built-in says nothing of their app. */
export const sizingsOf = (timeline: Timeline): Sizing[] =>
  containerGroups(timeline)
    .map(({ name, containers }) => ({
      name,
      containers: containers.filter(({ program }) => program === "own"),
    }))
    .filter(({ containers }) => containers.length > 0)
    .map(sizingOf);

/**
 * The sizings that a run supports. There are none if it was inconclusive, and none for a server that answered no
 * request.
 */
export function provenSizingsOf({ verdict, timeline }: RunRecord): Sizing[] {
  if (verdict === "inconclusive" || verdict === "error") return [];
  const answered = timeline.loads.flatMap((load) =>
    load.pods.flatMap(({ pod, requests, failed }) => (requests > 2 * failed ? podIdIn(load, pod) : [])),
  );
  const owners = new Set(
    timeline.pods.flatMap((pod) =>
      answered.includes(pod.id) || answered.includes(pod.name) ? (pod.workload ?? pod.id) : [],
    ),
  );
  // A Service that an answering workload calls has had its share of the load too.
  const called = new Set(
    timeline.pods.filter((pod) => owners.has(pod.workload ?? pod.id)).flatMap(servicesCalledBy),
  );
  const hasWorked = ({ services = [], workload, id }: RecordedPod): boolean =>
    services.length === 0 || owners.has(workload ?? id) || services.some((service) => called.has(service));
  return sizingsOf({ ...timeline, pods: timeline.pods.filter(hasWorked) });
}

/** The sizings as a table, with a heading row. */
export function sizingRows(sizings: readonly Sizing[]): string[][] {
  const cpu = (millis: number | undefined): string | undefined =>
    millis === undefined ? undefined : formatValue(millis, "millicores");
  // Whole mebibytes, so that a suggestion can be pasted into a manifest.
  const memory = (bytes: number | undefined): string | undefined =>
    bytes === undefined ? undefined : `${Math.ceil(bytes / 2 ** 20)}Mi`;
  const change = (now = "none", suggested = "?"): string => `${now} → ${suggested}`;
  const rows = sizings.flatMap(({ container, measured, current, suggested }) => [
    [
      container,
      "cpu",
      `p90 ${cpu(measured.p90CpuMillis)}, peak ${cpu(measured.peakCpuMillis)}`,
      change(cpu(current.requests.cpuMillis), cpu(suggested.requests.cpuMillis)),
      change(cpu(current.limits.cpuMillis), cpu(suggested.limits.cpuMillis)),
    ],
    [
      "",
      "memory",
      `peak ${memory(measured.peakMemoryBytes)}`,
      change(memory(current.requests.memoryBytes), memory(suggested.requests.memoryBytes)),
      change(memory(current.limits.memoryBytes), memory(suggested.limits.memoryBytes)),
    ],
  ]);
  return [["Container", "Resource", "Measured", "Request", "Limit"], ...rows];
}

export const SIZING_TITLE = "Suggested requests and limits, for this load on this machine";

export const sizingNotes = (sizings: readonly Sizing[]): string[] =>
  sizings.flatMap(({ container, notes }) => notes.map((note) => `${container}: ${note}`));
