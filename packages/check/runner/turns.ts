// Disrupts a wave's workloads one shortly after another. All at once, they would take the CPU that their load needs.
import { realMs } from "#base/time";
import type { WorkloadSubject } from "../model/scenario-run.ts";
import { hasFreeRequests } from "./grouping.ts";
import type { ScenarioRunner } from "./scenario-runner.ts";

/** A turn is put off while the cluster's processes spend more than this share of their time waiting for a CPU. */
const MAX_WAIT_SHARE = 0.5;
const MAX_POSTPONEMENT_MS = 1500;
const POLL_PERIOD = realMs(100);
/** How long a load runs on after its workload has settled, so that it meets the last of the new pods. */
const LINGER_MS = 1000;

/**
 * Those of a wave that are under load only while they are disrupted. They behave the same however long they have been,
 * and the others need the CPU. One that is alone keeps its load, which then need not be started again.
 */
export const brieflyLoaded = (
  runner: ScenarioRunner,
  subjects: readonly WorkloadSubject[],
): WorkloadSubject[] =>
  subjects.filter(
    (each) =>
      subjects.length > 1 && runner.passive.has(each.id) && hasFreeRequests(runner.context.timeline, each),
  );

async function awaitTurn({ context, recorder }: ScenarioRunner, spacingMs: number): Promise<void> {
  const { clock, signal } = context;
  if (spacingMs === 0) return;
  await clock.sleep(realMs(spacingMs), signal);
  const untilMs = clock.now().epochMs + MAX_POSTPONEMENT_MS;
  while ((recorder.hostUse?.waitShare ?? 0) > MAX_WAIT_SHARE && clock.now().epochMs < untilMs)
    await clock.sleep(POLL_PERIOD, signal);
}

export interface Turns<T> {
  /** The rate of a workload's load, if it is not the usual one. */
  readonly rateOf?: (subject: WorkloadSubject) => number | undefined;
  /** How many pods the disruption starts. */
  readonly podCountOf: (subject: WorkloadSubject) => number;
  /** Disrupts a workload that is under load, and waits for it to settle. */
  readonly disrupt: (subject: WorkloadSubject) => Promise<T>;
}

/** Gives a result for each workload, in their order. */
export async function inTurns<T>(
  runner: ScenarioRunner,
  subjects: readonly WorkloadSubject[],
  { rateOf, podCountOf, disrupt }: Turns<T>,
): Promise<T[]> {
  const { clock, signal } = runner.context;
  const load = (subject: WorkloadSubject): Promise<void> => runner.load(subject, rateOf?.(subject));
  const brief = brieflyLoaded(runner, subjects);
  await Promise.all(subjects.filter((each) => !brief.includes(each)).map(load));
  let lastTurn = Promise.resolve();
  const takeTurn = async (subject: WorkloadSubject, at: number): Promise<T> => {
    const before = subjects[at - 1];
    const spacingMs = before ? runner.pacer.spacingMs(before, podCountOf(before)) : 0;
    lastTurn = lastTurn.then(() => awaitTurn(runner, spacingMs));
    await lastTurn;
    await load(subject);
    const result = await disrupt(subject);
    if (brief.includes(subject)) {
      await clock.sleep(realMs(LINGER_MS), signal);
      await runner.stopLoad(subject.target);
    }
    return result;
  };
  return Promise.all(subjects.map(takeTurn));
}
