import * as resources from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import type { Manifest } from "../drill/file/manifests.ts";
import { WORKLOAD_KINDS } from "../drill/file/names.ts";
import type { Cast } from "../drill/run/run-drill.ts";
import type { Stage } from "../drill/run/stage.ts";
import { batchesOf, chunksOf, MOST_AT_ONCE } from "./grouping.ts";
import { hostDoubt } from "./measures.ts";
import { Rig } from "./rig.ts";
import { DISRUPTIONS } from "./scenarios.ts";
import { findRoute } from "./start.ts";
import { SCENARIOS, type Candidate, type Trial } from "./trial.ts";

async function candidatesOf(chosen: readonly Manifest[], { api, names }: Stage): Promise<Candidate[]> {
  const [autoscalers, budgets] = await Promise.all([
    api.list(resources.horizontalPodAutoscalers),
    api.list(resources.podDisruptionBudgets),
  ]);
  return Promise.all(
    chosen.map(async ({ id, source, object }) => {
      const { name, namespace } = object.metadata;
      const deployment = await api.get(resources.deployments, { namespace, name });
      const autoscaler = autoscalers.find(
        ({ metadata, spec: { scaleTargetRef: target } }) =>
          metadata.namespace === namespace && target.kind === "Deployment" && target.name === name,
      );
      const budget = budgets.find(
        ({ metadata, spec }) =>
          metadata.namespace === namespace &&
          matchesSelector(spec.selector, deployment.spec.template.metadata?.labels),
      );
      return { id, target: names.shorten(id), source, deployment, autoscaler, budget };
    }),
  );
}

/** Puts Deployments through every scenario on one cluster. What it has gathered outlasts an interruption. */
export class StandardSet {
  candidates: readonly Candidate[] = [];
  readonly trials: Trial[] = [];
  /** The workloads that are out of the running, by id, and why. */
  private readonly fallen = new Map<string, string>();

  constructor(
    private readonly manifests: readonly Manifest[],
    private readonly chosen: readonly Manifest[],
    private readonly ratePerSecond: number,
  ) {}

  async play(cast: Cast): Promise<void> {
    const rig = new Rig(cast, this.ratePerSecond, this.trials);
    this.candidates = await candidatesOf(this.chosen, rig.stage);
    await this.start(rig);
    for (const batch of batchesOf(rig.stage.timeline, this.standing(this.candidates))) {
      await Promise.all(
        this.standing(batch).map(async (each) => each.route && rig.startLoad(each, each.route)),
      );
      for (const [scenario, disrupt] of DISRUPTIONS) {
        const standing = this.standing(batch);
        if (standing.length > 0) await disrupt(rig, standing, () => this.recover(rig, scenario));
      }
      await rig.stopLoad();
    }
    for (const candidate of this.candidates) {
      const isOpen = (scenario: string): boolean =>
        !this.trials.some((trial) => trial.candidate === candidate && trial.scenario === scenario);
      for (const scenario of SCENARIOS.filter(isOpen))
        rig.skip(scenario, candidate, this.fallen.get(candidate.id) ?? "");
    }
  }

  private standing<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.fallen.has(id));
  }

  /** Waits for every workload, as those under trial may call the others. */
  private async settleAll(rig: Rig, excuse: string): Promise<Map<string, Trial["obstacle"]>> {
    const workloads = this.standing(
      this.manifests.filter(({ resource }) => WORKLOAD_KINDS.includes(resource.kind)),
    );
    const outcomes = await Promise.all(
      workloads.map(
        async ({ id }) => [id, await rig.settle({ id, target: rig.stage.names.shorten(id) })] as const,
      ),
    );
    for (const [id, obstacle] of outcomes) if (obstacle) this.fallen.set(id, excuse);
    return new Map(outcomes);
  }

  private async recover(rig: Rig, after: string): Promise<void> {
    await this.settleAll(rig, `it was not whole again after a ${after}`);
  }

  private async start(rig: Rig): Promise<void> {
    const fromMs = await rig.begin("start");
    const obstacles = await this.settleAll(rig, "it never became ready");
    const readyMs = rig.nowMs;
    for (const { id, deployment } of this.candidates) {
      if (deployment.spec.replicas === 0) this.fallen.set(id, "it wants no replicas");
    }
    const services = await rig.stage.api.list(resources.services);
    for (const chunk of chunksOf(this.candidates, MOST_AT_ONCE)) {
      const trials = chunk.map(async (candidate) => {
        const isUp = !this.fallen.has(candidate.id);
        const obstacle = isUp ? await findRoute(rig, candidate, services) : obstacles.get(candidate.id);
        const window = { fromMs: isUp ? readyMs : fromMs, toMs: rig.nowMs };
        const trial: Trial = { scenario: "start", candidate, window, obstacle };
        if (isUp || obstacle) rig.conclude(trial);
        // Its later failures would say nothing of the disruptions, unless it was the host that failed it.
        if (isUp && obstacle && hostDoubt(trial, rig.stage.timeline) === undefined)
          this.fallen.set(candidate.id, "it fails requests at rest");
      });
      await Promise.all(trials);
    }
  }
}
