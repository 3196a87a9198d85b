import { UserError } from "#base/errors";
import type { Manifest } from "#drill/manifests/manifests";
import { WORKLOAD_KINDS } from "#drill/objects/names";
import type { DrillSession } from "#drill/run/session";
import type { Requirement } from "#driver/capabilities";
import { readWorkloads, type Workloads } from "#judge/advice/workloads";
import { servicesCalledBy } from "#judge/dependencies";
import * as resources from "#kube/resources";
import { capabilitiesOf, parseIsolation } from "#protocol/settings/isolation";
import { idOf } from "#record/record";
import { isPlainStandIn } from "./analysis/environment.ts";
import { DISRUPTIONS } from "./disruptions/disruptions.ts";
import type { CheckPlan } from "./model/check-plan.ts";
import { SCENARIOS, scenarioWords, subjectOf } from "./model/scenario-run.ts";
import type {
  Assertion,
  WorkloadSubject,
  Omission,
  Scenario,
  Subject,
  ScenarioRun,
} from "./model/scenario-run.ts";
import { readinessDelayNote, withoutReadinessDelays } from "./readiness-delay.ts";
import { batchesOf, batchSizeAt, isPassive, withoutInitContainers } from "./runner/grouping.ts";
import { ScenarioRunner } from "./runner/scenario-runner.ts";
import {
  isSettled,
  unexpectedExitCountOf,
  removeIfStartingOrCrashing,
  settle,
  untilNewPodsAreRouted,
} from "./runner/settling.ts";
import { runInWaves } from "./disruptions/waves.ts";
import { proveCommandCanFail } from "./start/first-command.ts";
import { judgeHook } from "./start/hooks.ts";
import { runsToCompletion } from "./start/jobs.ts";
import { StartScenario } from "./start/start-scenario.ts";

const MAX_EXITS = 2;

/** The capabilities that `check` cannot do without. A scenario that needs any other is untested where that is missing. */
export const REQUIREMENTS: readonly Requirement[] = [
  { capability: "load", neededBy: 'the scenario "start"' },
];

/** Runs every scenario on the chosen workloads, on one cluster. Its results stay readable if the run is interrupted. */
export class StandardSet {
  readonly scenarioRuns: ScenarioRun[] = [];
  private workloadSubjects: readonly WorkloadSubject[] = [];
  private readonly hooks: WorkloadSubject[] = [];
  private others: readonly Subject[] = [];
  private omitted = new Map<string, Omission>();

  /** The workloads that were applied without their readiness probes' initial delays. */
  private undelayed: readonly Manifest[] = [];
  private runner?: ScenarioRunner;

  constructor(readonly plan: CheckPlan) {}

  get workloads(): Workloads {
    const hooks = this.hooks.map(({ workload }) => [workload.id, workload] as const);
    return new Map([...hooks, ...(this.runner?.workloads ?? [])]);
  }

  /** The rows of the scorecard. */
  get subjects(): Subject[] {
    return [...this.workloadSubjects, ...this.hooks, ...this.others];
  }

  /** Leaves out waits that cost real time on this machine, and could decide nothing. */
  adaptManifests(manifests: readonly Manifest[], { context }: DrillSession): readonly Manifest[] {
    const { plan } = this;
    if (context.sharedCpuCount === undefined || plan.commands.size > 0) return manifests;
    const { imageStore } = context;
    const adapted = withoutReadinessDelays(manifests, (image) => isPlainStandIn({ plan, imageStore }, image));
    this.undelayed = manifests.filter((each) => !adapted.includes(each));
    return adapted;
  }

  /** Judges a Helm hook while the manifests are installed. Gives whether it succeeded. */
  async awaitHook(hook: Manifest, session: DrillSession): Promise<boolean> {
    const { subject, hasSucceeded } = await judgeHook(await this.runnerOf(session), hook);
    if (subject) this.hooks.push(subject);
    return hasSucceeded;
  }

  private async runnerOf(session: DrillSession): Promise<ScenarioRunner> {
    const isolation = parseIsolation((await session.context.control.status()).isolation);
    this.runner ??= new ScenarioRunner(session, this.plan, capabilitiesOf({ isolation }), this.scenarioRuns);
    return this.runner;
  }

  async run(session: DrillSession): Promise<void> {
    const { plan } = this;
    const { api, names, timeline } = session.context;
    const runner = await this.runnerOf(session);
    const applied = new Set(plan.manifests.map(({ id }) => id));
    runner.workloads = new Map([...(await readWorkloads(session.context))].filter(([id]) => applied.has(id)));
    this.workloadSubjects = plan.chosen.flatMap((manifest) => {
      const workload = runner.workloads.get(manifest.id);
      if (!workload)
        throw new UserError(
          `${manifest.source}: ${names.shorten(manifest.id)} was deleted as soon as it was applied`,
        );
      return { ...subjectOf(manifest, names), workload, traffic: { type: "none" } as const };
    });
    const [nodes, classes] = await Promise.all([
      api.list(resources.nodes),
      api.list(resources.storageClasses),
    ]);
    const start = new StartScenario(runner, this.workloadSubjects, {
      plan,
      workloads: runner.workloads,
      nodes,
      classes,
      imageStore: runner.context.imageStore,
      runsStandIns: runner.context.realNodes?.runsStandIns,
    });
    this.omitted = start.omitted;
    this.others = start.others;
    for (const each of this.undelayed) start.addNote(each.id, readinessDelayNote(each));
    await start.run();

    const disrupted = this.remaining(this.workloadSubjects).filter(({ kind }) =>
      WORKLOAD_KINDS.includes(kind),
    );
    const serving = withoutInitContainers(timeline);
    // A connection that is kept alive may outlast the route by which it was made.
    for (const { id, workload, traffic } of disrupted)
      if (!runner.context.realNodes && isPassive(serving, workload) && !runner.keepsConnections(traffic))
        runner.passive.add(id);
    for (const subjects of batchesOf(serving, disrupted, batchSizeAt(plan.ratePerSecond))) {
      await this.recover(runner, "start");
      for (const disruption of DISRUPTIONS.filter(({ scenario }) => plan.scenarios.includes(scenario))) {
        for (const subject of subjects) await this.omitIfUnstable(runner, subject, start.steadyMs);
        await runInWaves(runner, disruption, {
          subjects,
          remaining: (some) => this.remaining(some),
          recover: (givenUp) => this.recover(runner, disruption.scenario, givenUp),
        });
      }
    }
    await runner.stopLoadsExcept([]);
    for (const subject of this.workloadSubjects) await proveCommandCanFail(runner, subject);
    for (const subject of this.workloadSubjects) {
      const isOpen = (scenario: Scenario): boolean =>
        !this.scenarioRuns.some(
          (scenarioRun) => scenarioRun.subject === subject && scenarioRun.scenario === scenario,
        );
      for (const scenario of SCENARIOS.filter(isOpen))
        runner.recordOmission(
          scenario,
          subject,
          plan.scenarios.includes(scenario)
            ? this.omissionOf(subject)
            : { skipped: "--scenarios leaves it out" },
        );
    }
  }

  /** Omits a workload whose containers keep exiting, as it would fail every later scenario for that same reason. */
  private async omitIfUnstable(
    runner: ScenarioRunner,
    { id, target, workload }: WorkloadSubject,
    steadyMs: number,
  ): Promise<void> {
    const isUnstable = unexpectedExitCountOf(runner, workload, steadyMs) >= MAX_EXITS;
    if (isUnstable) this.omitted.set(id, { skipped: "its containers keep ending" });
    if (!this.omitted.has(id)) return;
    await runner.stopLoad(target);
    const isCalled = runner.context.timeline.pods.some((pod) =>
      servicesCalledBy(pod).some((service) =>
        workload.services.some(({ metadata }) => idOf("Service", metadata) === service),
      ),
    );
    if (!isCalled) await removeIfStartingOrCrashing(runner, workload);
  }

  private omissionOf(subject: WorkloadSubject): Omission {
    const { id, kind, workload } = subject;
    const failed = this.scenarioRuns.find(
      (each) =>
        each.subject === subject &&
        each.assertions?.some(({ holds, doubt, output }) => !holds && !doubt && !output),
    );
    if (failed && failed.scenario !== "start")
      return { skipped: `it did not recover from the ${scenarioWords(failed.scenario)}` };
    if (runsToCompletion(workload)) return { skipped: "it runs to completion" };
    return (
      this.omitted.get(id) ?? {
        untested: `check disrupts no ${kind}; make it a Deployment, or write a drill`,
      }
    );
  }

  private remaining<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.omitted.has(id));
  }

  /** Waits until every workload has settled, as the disrupted ones may call the others. Gives the failures by id. */
  private async recover(
    runner: ScenarioRunner,
    after: Scenario,
    givenUp: readonly Subject[] = [],
  ): Promise<Map<string, Assertion>> {
    const workloads = this.remaining([...runner.workloads.values()]).filter(({ kind }) =>
      WORKLOAD_KINDS.includes(kind),
    );
    const failures = new Map<string, Assertion>();
    await Promise.all(
      workloads.map(async (workload) => {
        if (givenUp.some(({ id }) => id === workload.id)) {
          if (await isSettled(runner, workload)) return;
        } else {
          const failure = await settle(runner, workload, { ignoresNewRoutes: true });
          if (!failure) return;
          failures.set(workload.id, failure);
        }
        this.omitted.set(workload.id, {
          untested: `it was not whole again after the ${scenarioWords(after)}`,
        });
      }),
    );
    await untilNewPodsAreRouted(runner);
    return failures;
  }
}
