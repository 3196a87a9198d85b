// Judges expectations against a timeline, and turns the results into checks and a run's verdict.
import type { Expectation } from "./expectations.ts";
import type { Check, Outcome, RunRecord } from "#record/record";
import { isOfCost, measureCost } from "./cost-measures.ts";
import { entryDoubtOn, withIgnoredParts } from "./entry-loads.ts";
import { evaluateField } from "./field-expectation.ts";
import { hostDoubtOn } from "./host-doubts.ts";
import { missedFaultDoubtOn } from "./missed-faults.ts";
import { compare, type Evaluation, type JudgeInput } from "./measurement.ts";
import { evaluateGone, evaluateReady } from "./object-expectations.ts";
import { slowStartDoubt } from "./fast-forward.ts";
import { unenforcedPolicyDoubtOn } from "./network-policies.ts";
import { proxiedServicesDoubtOn } from "./proxied-services.ts";
import { evaluateQueue, isOfQueue } from "./queue-measures.ts";
import { onQuietHost } from "./quiet-host.ts";
import { measureFailures, measureIdlePods, measureLatency } from "./request-measures.ts";
import { measureSlo } from "./slo-measures.ts";
import {
  measureRestarts,
  measureEvents,
  measureNodes,
  measurePods,
  measureReplicas,
  measureZones,
} from "./workload-measures.ts";

/** Whether evaluating the expectation needs `JudgeInput.object`. */
export const readsObject = ({ type }: Expectation): boolean =>
  ["ready", "settled", "gone", "field"].includes(type);

/** Says whether an expectation holds, without asking whether the host decided that. */
export function evaluate(expectation: Expectation, input: JudgeInput): Evaluation {
  if (isOfQueue(expectation)) return evaluateQueue(expectation, input);
  if (isOfCost(expectation)) return compare(measureCost(expectation, input), expectation);
  switch (expectation.type) {
    case "goodRequests":
    case "minutesOutsideSlo":
      return compare(measureSlo(expectation, input), expectation);
    case "ready":
    case "settled":
      return evaluateReady(expectation, input);
    case "gone":
      return evaluateGone(expectation.of, input.object);
    case "field":
      return evaluateField(expectation, input);
    case "errorRate":
    case "failedRequests":
      return compare(measureFailures(expectation, input), expectation);
    case "latency":
      return compare(measureLatency(expectation, input), expectation);
    case "idlePods":
      return compare(measureIdlePods(expectation, input), expectation);
    case "restarts":
    case "oomKills":
      return compare(measureRestarts(expectation, input), expectation);
    case "events":
      return compare(measureEvents(expectation, input), expectation);
    case "pods":
      return compare(measurePods(expectation, input), expectation);
    case "nodes":
      return compare(measureNodes(input), expectation);
    case "zones":
      return compare(measureZones(expectation, input), expectation);
    default:
      return compare(measureReplicas(expectation, input), expectation);
  }
}

/** Like `evaluate`, with the doubts that a verdict needs and a wait does not. */
export function judge(
  expectation: Expectation,
  input: JudgeInput,
  onQuiet = onQuietHost(input.timeline),
): Evaluation {
  const evaluation = evaluate(expectation, input);
  const quiet = evaluate(expectation, { ...input, timeline: onQuiet });
  const doubt =
    evaluation.doubt ??
    unenforcedPolicyDoubtOn(expectation, input) ??
    proxiedServicesDoubtOn(expectation, input) ??
    entryDoubtOn(expectation, input, evaluation) ??
    hostDoubtOn(expectation, input, evaluation, quiet) ??
    (evaluation.holds ? missedFaultDoubtOn(expectation, input) : undefined);
  return { ...evaluation, observed: withIgnoredParts(expectation, input, evaluation.observed), doubt };
}

export function checkOf(
  { expected, observed, holds, doubt: own }: Evaluation,
  { timeline, window }: JudgeInput,
): Check {
  const doubt = own ?? slowStartDoubt(timeline, window);
  const outcome = holds ? "pass" : "fail";
  return { ...window, expected, observed, outcome: doubt ? "inconclusive" : outcome, doubt };
}

/** A run's verdict. One failed check fails the run, unless there are doubts about the run as a whole. */
export function verdictOf(checks: readonly Check[], doubts: readonly string[]): Outcome {
  const some = (outcome: Outcome): boolean => checks.some((check) => check.outcome === outcome);
  if (doubts.length > 0) return "inconclusive";
  if (some("fail")) return "fail";
  return some("inconclusive") ? "inconclusive" : "pass";
}

/** A check's outcome as reports show it. A doubt about the whole run makes each of its checks inconclusive. */
export const outcomeOf = ({ outcome }: Check, { doubts }: Pick<RunRecord, "doubts">): Outcome =>
  doubts.length > 0 ? "inconclusive" : outcome;
