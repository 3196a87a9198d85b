import type { Expectation } from "./expectations.ts";
import type { Check, Outcome, RunRecord } from "#record/record";
import { findField } from "./field-finding.ts";
import { hostDoubtOn } from "./host-doubts.ts";
import { idleFaultDoubtOn } from "./idle-faults.ts";
import { compare, type Finding, type Scene } from "./measurement.ts";
import { findGone, findReady } from "./object-findings.ts";
import { raceIn } from "./pace.ts";
import { onQuietHost } from "./quiet-host.ts";
import { measureFailures, measureLatency } from "./request-measures.ts";
import {
  measureEndings,
  measureEvents,
  measureNodes,
  measurePods,
  measureReplicas,
} from "./workload-measures.ts";

export const readsObject = ({ type }: Expectation): boolean =>
  ["ready", "settled", "gone", "field"].includes(type);

export function find(expectation: Expectation, scene: Scene): Finding {
  switch (expectation.type) {
    case "ready":
    case "settled":
      return findReady(expectation, scene);
    case "gone":
      return findGone(expectation.of, scene.object);
    case "field":
      return findField(expectation, scene);
    case "errorRate":
    case "failedRequests":
      return compare(measureFailures(expectation, scene), expectation);
    case "latency":
      return compare(measureLatency(expectation, scene), expectation);
    case "restarts":
    case "oomKills":
      return compare(measureEndings(expectation, scene), expectation);
    case "events":
      return compare(measureEvents(expectation, scene), expectation);
    case "pods":
      return compare(measurePods(expectation, scene), expectation);
    case "nodes":
      return compare(measureNodes(scene), expectation);
    default:
      return compare(measureReplicas(expectation, scene), expectation);
  }
}

/** As `find`, with the doubts that a verdict needs and a wait does not. */
export function judge(
  expectation: Expectation,
  scene: Scene,
  onQuiet = onQuietHost(scene.timeline),
): Finding {
  const finding = find(expectation, scene);
  const quiet = find(expectation, { ...scene, timeline: onQuiet });
  const doubt =
    finding.doubt ??
    hostDoubtOn(expectation, scene, finding, quiet) ??
    (finding.holds ? idleFaultDoubtOn(expectation, scene) : undefined);
  return { ...finding, doubt };
}

export function checkOf(
  { expected, observed, holds, doubt: own }: Finding,
  { timeline, window }: Scene,
): Check {
  const doubt = own ?? raceIn(timeline, window);
  return { ...window, expected, observed, outcome: doubt ? "inconclusive" : holds ? "pass" : "fail", doubt };
}

/** One certain failure fails a run, unless there are doubts about the run as a whole. */
export function verdictOf(checks: readonly Check[], doubts: readonly string[]): Outcome {
  const some = (outcome: Outcome): boolean => checks.some((check) => check.outcome === outcome);
  if (doubts.length > 0) return "inconclusive";
  return some("fail") ? "fail" : some("inconclusive") ? "inconclusive" : "pass";
}

/** A doubt about the whole run is a doubt about each of its checks, however they came out. */
export const outcomeOf = ({ outcome }: Check, { doubts }: Pick<RunRecord, "doubts">): Outcome =>
  doubts.length > 0 ? "inconclusive" : outcome;
