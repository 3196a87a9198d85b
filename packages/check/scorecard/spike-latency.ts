// Judges latency in a spike. A workload that is slow at rest is judged on how much slower it gets.
import { requestDelaysMs } from "#judge/host-delay";
import { busyHostText } from "#judge/host-doubts";
import { judge } from "#judge/judge";
import type { Evaluation, JudgeInput } from "#judge/measurement";
import { secondsOf } from "#judge/request-measures";
import { percentileMs } from "#load/latency-buckets";
import type { SecondResult } from "#load/results";
import type { Timeline } from "#record/record";
import { spikePhaseOf } from "../model/scenario-run.ts";

const MIN_LIMIT_MS = 1000;
const MAX_SLOWDOWN = 2;

/**
 * The latency limit for a spike. The median second stands for the workload at rest, so that earlier disruptions do not
 * count.
 */
function limitMsOf(p99sMs: readonly number[]): number {
  const atRestMs = p99sMs.toSorted((a, b) => a - b)[Math.floor((p99sMs.length - 1) / 2)] ?? 0;
  return Math.max(MIN_LIMIT_MS, Math.ceil((MAX_SLOWDOWN * atRestMs) / 1000) * 1000);
}

export function judgeSpikeLatency(input: JudgeInput, load: string, quiet?: Timeline): Evaluation {
  const { timeline } = input;
  // An earlier attempt at the spike is not the workload at rest.
  const firstSpike = timeline.phases.find(({ name }) => name === spikePhaseOf(load));
  const before = { fromMs: 0, toMs: firstSpike?.atMs ?? input.window.fromMs };
  const atRest = secondsOf({ timeline, window: before }, load).filter(
    ({ sent, failed }) => sent > 0 && failed === 0,
  );
  const delayMsAt = requestDelaysMs(timeline);
  const p99MsOf = ({ latencyBuckets }: SecondResult): number => percentileMs([latencyBuckets], 99) ?? 0;
  const leastP99MsOf = (second: SecondResult): number =>
    second.late > 0 ? 0 : p99MsOf(second) - delayMsAt(second.atMs);
  const judgeBy = (p99sMs: readonly number[]): Evaluation =>
    judge({ type: "latency", atMost: limitMsOf(p99sMs), percentile: 99, load }, input, quiet);

  const evaluation = judgeBy(atRest.map(p99MsOf));
  // A busy host makes a workload look slow at rest, which must not earn it a higher limit.
  const needsHigherLimit = evaluation.holds && !judgeBy(atRest.map(leastP99MsOf)).holds;
  return needsHigherLimit
    ? { ...evaluation, doubt: evaluation.doubt ?? busyHostText(timeline, before) }
    : evaluation;
}
