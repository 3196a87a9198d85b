// Takes a batch of workloads through one disruption, a wave at a time, and repeats what a busy host spoiled.
import { verdictOf } from "#judge/judge";
import type { Disruption, Recover } from "./disruption.ts";
import type { ScenarioRun, WorkloadSubject } from "../model/scenario-run.ts";
import { ScenarioJudge } from "../scorecard/scenario-judge.ts";
import { batchesOf, hasFreeRequests } from "../runner/grouping.ts";
import { isDoubtOfHost, repeatNote } from "../runner/pacer.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { brieflyLoaded } from "../runner/turns.ts";

export interface Batch {
  readonly subjects: readonly WorkloadSubject[];
  /** Leaves out the workloads that take no further part. */
  readonly remaining: (subjects: readonly WorkloadSubject[]) => WorkloadSubject[];
  readonly recover: Recover;
}

/** The workloads whose result has no verdict only because of the host. */
function spoiledIn(
  { context, workloads }: ScenarioRunner,
  scenarioRuns: readonly ScenarioRun[],
): ScenarioRun["subject"][] {
  const judge = new ScenarioJudge(context.timeline, scenarioRuns, workloads);
  return scenarioRuns.flatMap((scenarioRun) => {
    const checks = judge.checksOf(scenarioRun);
    const isSpoiled = verdictOf(checks, []) !== "fail" && checks.some(({ doubt }) => isDoubtOfHost(doubt));
    return isSpoiled ? scenarioRun.subject : [];
  });
}

export async function runInWaves(
  runner: ScenarioRunner,
  disruption: Disruption,
  batch: Batch,
): Promise<void> {
  const { scenario } = disruption;
  const { pacer, context } = runner;
  const { remaining, recover } = batch;
  const attempts = new Map<WorkloadSubject, number>();
  let pending = remaining(batch.subjects).filter((subject) => {
    const omission = disruption.omissionOf?.(runner, subject);
    if (omission) runner.recordOmission(scenario, subject, omission);
    return !omission;
  });
  while (pending.length > 0) {
    const round = disruption.nextRound?.(context.timeline, pending) ?? { affected: pending };
    if (round.affected.length === 0) break;
    const [unrelated = []] = disruption.replacesPods
      ? batchesOf(context.timeline, round.affected, Infinity)
      : [round.affected];
    const subjects = pacer.waveOf(unrelated);
    // Without load, an HPA would take away pods that the workload's next scenario needs.
    const autoscaled = remaining(batch.subjects).filter(
      (each) => each.workload.autoscaler && !hasFreeRequests(context.timeline, each),
    );
    const brief = brieflyLoaded(runner, subjects);
    await runner.stopLoadsExcept([...subjects.filter((each) => !brief.includes(each)), ...autoscaled]);
    const fromMs = runner.nowMs;
    const scenarioRuns = await disruption.run(runner, { subjects, node: round.node, recover });
    for (const each of subjects) attempts.set(each, (attempts.get(each) ?? 0) + 1);
    for (const [at, subject] of subjects.entries()) {
      const scenarioRun = scenarioRuns[at] as ScenarioRun;
      const notes = [...(scenarioRun.notes ?? []), ...repeatNote(attempts.get(subject) ?? 0)];
      runner.record({ ...scenarioRun, notes });
    }
    const repeated = pacer.afterWave({ subjects, window: { fromMs, toMs: runner.nowMs }, attempts }, () => {
      const spoiled = spoiledIn(runner, scenarioRuns);
      return subjects.filter((each) => spoiled.includes(each));
    });
    pending = remaining([...pending.filter((each) => !subjects.includes(each)), ...repeated]);
  }
  for (const subject of pending.filter((each) => !attempts.has(each)))
    runner.recordOmission(scenario, subject, { untested: "it had no ready pod" });
}
