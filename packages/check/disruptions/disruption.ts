import type { Timeline } from "#record/record";
import type { Assertion, Omission, Scenario, ScenarioRun, WorkloadSubject } from "../model/scenario-run.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";

/**
 * Waits until every workload is fully available again, and gives the failures by workload id. `givenUp` are those that
 * have had their time already, and get no more.
 */
export type Recover = (givenUp?: readonly WorkloadSubject[]) => Promise<ReadonlyMap<string, Assertion>>;

/** The workloads that one disruption could strike together. */
export interface Round {
  readonly affected: readonly WorkloadSubject[];
  /** The node to strike, in a scenario that strikes one. */
  readonly node?: string;
}

/** The workloads that are loaded and disrupted together. They are at rest when it begins. */
export interface Wave extends Pick<Round, "node"> {
  readonly subjects: readonly WorkloadSubject[];
  readonly recover: Recover;
}

/** A scenario that disrupts. */
export interface Disruption {
  readonly scenario: Scenario;
  /** Whether it has pods replaced, whose init containers must find the workloads that they call undisturbed. */
  readonly replacesPods?: boolean;
  /** Why a workload takes no part, if it takes none. */
  omissionOf?(runner: ScenarioRunner, subject: WorkloadSubject): Omission | undefined;
  /** By default, all that have yet to go through the scenario. */
  nextRound?(timeline: Timeline, pending: readonly WorkloadSubject[]): Round;
  /** Gives a result for each of the wave's workloads, in their order. */
  run(runner: ScenarioRunner, wave: Wave): Promise<ScenarioRun[]>;
}
