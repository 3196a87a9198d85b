import { localDataOf } from "#judge/advice/replicas";
import { wrongCallAdvice } from "#judge/advice/requests";
import { podsOfWorkload, specOf, type Workloads } from "#judge/advice/workloads";
import { standInStartupMsOf } from "#judge/fast-forward";
import type { Timeline } from "#record/record";
import type { WorkloadSubject } from "../model/scenario-run.ts";
import { runsOnlyStandIns } from "../runner/grouping.ts";

/** Notes on what the start scenario could not try for a workload. */
export function notesAtStart(subject: WorkloadSubject, timeline: Timeline, workloads: Workloads): string[] {
  const { workload, traffic } = subject;
  const startsAtOnce =
    runsOnlyStandIns(timeline, subject) &&
    podsOfWorkload(timeline, subject).every((pod) => standInStartupMsOf(pod) === 0);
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
