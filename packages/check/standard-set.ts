import { UserError } from "#base/errors";
import { readWorkloads, type Workloads } from "#judge/advice/workloads";
import { WORKLOAD_KINDS } from "#drill/file/names";
import { servicesCalledBy } from "#judge/dependencies";
import { capabilitiesOf, parseIsolation } from "#protocol/settings/isolation";
import { idOf } from "#record/record";
import type { Cast } from "#drill/run/run-drill";
import * as resources from "#kube/resources";
import { batchesOf, batchSizeAt } from "./grouping.ts";
import { runsToCompletion } from "./jobs.ts";
import { Rig, type CheckPlan } from "./rig.ts";
import { DISRUPTIONS } from "./scenarios.ts";
import { endingCountOf, removeIfRestless, settle } from "./settling.ts";
import { Start } from "./start.ts";
import { routeOf, SCENARIOS, scenarioWords, subjectOf } from "./trial.ts";
import type { Attempt, Candidate, Omission, Scenario, Subject, Trial } from "./trial.ts";

const MAX_ENDINGS = 2;

/** Puts workloads through every scenario on one cluster. What it has gathered outlasts an interruption. */
export class StandardSet {
  readonly trials: Trial[] = [];
  private candidates: readonly Candidate[] = [];
  private others: readonly Subject[] = [];
  private dropouts = new Map<string, Omission>();

  private rig?: Rig;

  constructor(readonly plan: CheckPlan) {}

  get workloads(): Workloads {
    return this.rig?.workloads ?? new Map();
  }

  /** The rows of the scorecard. */
  get subjects(): Subject[] {
    return [...this.candidates, ...this.others];
  }

  async play(cast: Cast): Promise<void> {
    const { plan } = this;
    const { api, control, names, timeline } = cast.stage;
    const isolation = parseIsolation((await control.status()).isolation);
    const rig = new Rig(cast, plan, capabilitiesOf({ isolation }), this.trials);
    this.rig = rig;
    const applied = new Set(plan.manifests.map(({ id }) => id));
    rig.workloads = new Map([...(await readWorkloads(cast.stage))].filter(([id]) => applied.has(id)));
    this.candidates = plan.chosen.flatMap((manifest) => {
      const workload = rig.workloads.get(manifest.id);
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
    const start = new Start(rig, this.candidates, { plan, workloads: rig.workloads, nodes, classes });
    ({ dropouts: this.dropouts, others: this.others } = start);
    await start.play();

    const disrupted = this.standing(this.candidates).filter(({ kind }) => WORKLOAD_KINDS.includes(kind));
    for (const batch of batchesOf(timeline, disrupted, batchSizeAt(plan.ratePerSecond))) {
      await Promise.all(
        this.standing(batch).map(async (each) => routeOf(each) && rig.startLoad(each, routeOf(each) ?? "")),
      );
      for (const [scenario, disrupt] of DISRUPTIONS) {
        if (scenario === "pod-kill") await this.recover(rig, "start");
        for (const candidate of batch) await this.dropIfUnstable(rig, candidate, start.steadyMs);
        const standing = this.standing(batch);
        if (standing.length > 0) await disrupt(rig, standing, () => this.recover(rig, scenario));
      }
      await rig.stopLoad();
    }
    for (const candidate of this.candidates) {
      const isOpen = (scenario: Scenario): boolean =>
        !this.trials.some((trial) => trial.subject === candidate && trial.scenario === scenario);
      for (const scenario of SCENARIOS.filter(isOpen))
        rig.leaveOut(scenario, candidate, this.omissionOf(candidate));
    }
  }

  /** One whose containers keep ending would fail every later scenario for that same reason. */
  private async dropIfUnstable(
    rig: Rig,
    { id, target, workload }: Candidate,
    steadyMs: number,
  ): Promise<void> {
    const isUnstable = endingCountOf(rig, workload, steadyMs) >= MAX_ENDINGS;
    if (isUnstable) this.dropouts.set(id, { skipped: "its containers keep ending" });
    if (!this.dropouts.has(id)) return;
    await rig.stopLoad(target);
    const isCalled = rig.stage.timeline.pods.some((pod) =>
      servicesCalledBy(pod).some((service) =>
        workload.services.some(({ metadata }) => idOf("Service", metadata) === service),
      ),
    );
    if (!isCalled) await removeIfRestless(rig, workload);
  }

  private omissionOf(candidate: Candidate): Omission {
    const { id, kind, workload } = candidate;
    const failed = this.trials.find(
      ({ subject, attempts }) =>
        subject === candidate && attempts?.some(({ holds, doubt }) => !holds && !doubt),
    );
    if (failed && failed.scenario !== "start")
      return { skipped: `it did not recover from the ${scenarioWords(failed.scenario)}` };
    if (runsToCompletion(workload)) return { skipped: "it runs to completion" };
    return (
      this.dropouts.get(id) ?? {
        untested: `check disrupts no ${kind}; make it a Deployment, or write a drill`,
      }
    );
  }

  private standing<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.dropouts.has(id));
  }

  /** Waits for every workload, as those under trial may call the others. */
  private async recover(rig: Rig, after: Scenario): Promise<Map<string, Attempt>> {
    const workloads = this.standing([...rig.workloads.values()]).filter(({ kind }) =>
      WORKLOAD_KINDS.includes(kind),
    );
    const obstacles = new Map<string, Attempt>();
    await Promise.all(
      workloads.map(async (workload) => {
        const obstacle = await settle(rig, workload);
        if (!obstacle) return;
        obstacles.set(workload.id, obstacle);
        this.dropouts.set(workload.id, {
          untested: `it was not whole again after the ${scenarioWords(after)}`,
        });
      }),
    );
    return obstacles;
  }
}
