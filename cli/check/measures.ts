// What each scenario expects.
import { hostDoubts } from "../drill/judge/host-doubts.ts";
import { checkOf, find, verdictOf } from "../drill/judge/judge.ts";
import type { Finding, Scene } from "../drill/judge/measurement.ts";
import type { Expectation } from "../drill/file/expectations.ts";
import { during, inForce, type Check, type RunRecord, type Timeline, type Window } from "../drill/record.ts";
import { podsOf } from "./grouping.ts";
import { PLAIN_CAUSES, type Trial } from "./trial.ts";

const SPIKE_ERROR_RATE = 0.01;
const SPIKE_P99_MS = 1000;

type TrialFinding = Finding & { readonly ofRequests?: boolean };

export const sceneOf = ({ candidate, window }: Trial, timeline: Timeline): Scene => ({
  timeline: { ...timeline, pods: podsOf(timeline, candidate) },
  window,
  subject: candidate.id,
});

export const judgedWindow = ({ window, judgedFromMs = window.fromMs }: Trial): Window => ({
  fromMs: judgedFromMs,
  toMs: window.toMs,
});

function ofRequests({ scenario, load }: Trial): Expectation[] {
  if (load === undefined) return [];
  if (scenario !== "spike") return [{ type: "failedRequests", atMost: 0, load }];
  return [
    { type: "errorRate", atMost: SPIKE_ERROR_RATE, load },
    { type: "latency", atMost: SPIKE_P99_MS, percentile: 99, load },
  ];
}

function ofPods({ scenario, candidate: { target: of } }: Trial): Expectation[] {
  if (scenario === "start") return [];
  const survival = { type: "leastAvailable", atLeast: 1, of } as const;
  // The other scenarios restart containers themselves.
  return scenario === "pod-kill" || scenario === "node-loss"
    ? [survival]
    : [survival, { type: "restarts", atMost: 0, of }];
}

/** Only a host that was busy during the trial casts doubt on it. */
export function hostDoubt({ window }: Trial, timeline: Timeline): string | undefined {
  const loads = timeline.loads.map((load) => ({ ...load, seconds: during(load.seconds, window) }));
  return hostDoubts({ ...timeline, loads }, window)[0];
}

export function findingsOf(trial: Trial, timeline: Timeline): TrialFinding[] {
  if (trial.skipped !== undefined) return [];
  const scene = sceneOf(trial, timeline);
  const { obstacle, scenario, candidate } = trial;
  const outcome = obstacle
    ? [{ expected: obstacle.expected, observed: obstacle.observed, holds: false }]
    : scenario === "start"
      ? [{ expected: `${candidate.target} becomes ready`, observed: "it did", holds: true }]
      : [];
  // A missing image or Secret is missing on any host.
  const isPlain = obstacle?.diagnosis?.findings.some(
    ({ cause, severity }) => severity === "stuck" && PLAIN_CAUSES.has(cause),
  );
  const doubt = scenario === "start" && (isPlain || !obstacle) ? undefined : hostDoubt(trial, timeline);
  return [
    ...outcome,
    ...ofPods(trial).map((expectation) => find(expectation, scene)),
    ...ofRequests(trial).map((expectation) => ({
      ...find(expectation, { ...scene, window: judgedWindow(trial) }),
      ofRequests: true,
    })),
  ].map((finding: TrialFinding) => ({ ...finding, doubt: doubt ?? finding.doubt }));
}

export function checksOf(trial: Trial, timeline: Timeline): Check[] {
  const phase = inForce(timeline.phases, trial.window.fromMs)?.name;
  return findingsOf(trial, timeline).map((finding, index) => ({
    ...checkOf(finding, sceneOf(trial, timeline)),
    phase,
    source: trial.candidate.source,
    diagnosis: index === 0 ? trial.obstacle?.diagnosis : undefined,
  }));
}

/** The run as its trials judge it, on the whole timeline. The scorecard and the reports are all made from this. */
export function judgedByTrials(record: RunRecord, trials: readonly Trial[]): RunRecord {
  const checks = trials.flatMap((trial) => checksOf(trial, record.timeline));
  // Each trial has weighed the host for itself.
  const ofHost = hostDoubts(record.timeline, record);
  const doubts = record.doubts.filter((doubt) => !ofHost.includes(doubt));
  if (record.error !== undefined) return { ...record, checks, doubts };
  if (checks.length === 0) doubts.push("no scenario could be tried");
  return { ...record, checks, doubts, verdict: verdictOf(checks, doubts) };
}
