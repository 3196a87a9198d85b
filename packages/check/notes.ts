// What a result leaves out, and its owner should know.
import { sum } from "#base/collections";
import { localDataOf } from "#judge/advice/replicas";
import { wrongCallAdvice } from "#judge/advice/requests";
import { podsOfWorkload, specOf, type Workloads } from "#judge/advice/workloads";
import { leastAvailable, pointsIn, replicaSeries } from "#judge/availability";
import { clusterMs, standInStartupMsOf } from "#judge/fast-forward";
import { secondsOf } from "#judge/request-measures";
import { during, type Timeline } from "#record/record";
import { runsOnlyStandIns } from "./grouping.ts";
import { isCandidate, routeOf, type Candidate, type Trial } from "./trial.ts";

export function notesAtStart(candidate: Candidate, timeline: Timeline, workloads: Workloads): string[] {
  const { workload, traffic } = candidate;
  const startsAtOnce =
    runsOnlyStandIns(timeline, candidate) &&
    podsOfWorkload(timeline, candidate).every((pod) => standInStartupMsOf(pod) === 0);
  const isUnprobed = workload.podSpec.containers.every(
    ({ readinessProbe, startupProbe }) => !readinessProbe && !startupProbe,
  );
  const state = localDataOf(workload);
  const [wrongCall] = wrongCallAdvice(workload, workloads)?.evidence ?? [];
  return [
    wrongCall && `It may call a port that does not exist: ${wrongCall}.`,
    traffic.type !== "none" &&
      isUnprobed &&
      startsAtOnce &&
      "It has no readinessProbe. The stand-in starts at once, but an app that takes longer would get requests before it can serve them.",
    state?.kind === "per-pod" &&
      traffic.type !== "none" &&
      (specOf(workload).replicas ?? 1) > 1 &&
      `Each of its pods has data of its own, in ${state.where}. Whether they copy it to each other was not tried.`,
  ].filter((note) => typeof note === "string");
}

/** The requests that failed before the cluster could know of a pod's or a node's death. */
export interface Excused {
  readonly failed: number;
  readonly sent: number;
  /** In cluster time. */
  readonly overMs: number;
}

export function excusedIn({ subject, window, judgedFromMs }: Trial, timeline: Timeline): Excused | undefined {
  if (judgedFromMs === undefined || !isCandidate(subject) || routeOf(subject) === undefined) return undefined;
  // With no pod left, more pods would have saved most of them.
  if (leastAvailable(pointsIn(replicaSeries(timeline, subject.id), window)) === 0) return undefined;
  const excused = { fromMs: window.fromMs, toMs: judgedFromMs };
  const seconds = secondsOf({ timeline, window: excused }, subject.target);
  const [failed, sent] = [sum(seconds, (each) => each.failed), sum(seconds, (each) => each.sent)];
  return failed > 0
    ? { failed, sent, overMs: Math.round(clusterMs(timeline, excused) / 1000) * 1000 }
    : undefined;
}

export function notesOnRollout({ scenario, subject, window }: Trial, timeline: Timeline): string[] {
  if (scenario !== "rollout") return [];
  const wasKilled = podsOfWorkload(timeline, subject).some(
    ({ states, containers }) =>
      during(states, window).some(({ state }) => state === "terminating") &&
      containers.some(({ exits }) =>
        during(exits, window).some(({ exitCode, reason }) => exitCode === 137 && reason !== "OOMKilled"),
      ),
  );
  return wasKilled
    ? ["Its old pods did not exit at SIGTERM, and were killed when their grace period ended."]
    : [];
}
