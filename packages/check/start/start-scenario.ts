// The first scenario: does all that was applied come up, and does each Service lead to it?
import { adviceOf } from "#judge/advice/diagnosed";
import { podsOfWorkload, readWorkloads, specOf, type Workload } from "#judge/advice/workloads";
import { brokenDependencyOf, podsBehind } from "#judge/dependencies";
import { untilRouted } from "#drill/run/routing";
import * as resources from "#kube/resources";
import type { CronJob } from "#kube/types";
import type { Environment } from "../analysis/environment.ts";
import * as reasons from "../analysis/untested-reasons.ts";
import { firstLoad } from "./first-load.ts";
import { batchSizeAt, chunksOf } from "../runner/grouping.ts";
import { runsToCompletion, startOnce, untilEnded } from "./jobs.ts";
import { notesAtStart } from "./notes.ts";
import { judgeOtherObjects } from "./other-objects.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { diagnoseWorkload, removeIfStartingOrCrashing, settle } from "../runner/settling.ts";
import { scaleToMinimum, untilAutoscalersHavePassed, untilProbed } from "./steady-state.ts";
import type { Assertion, WorkloadSubject, Omission, Subject } from "../model/scenario-run.ts";

interface Entry {
  readonly assertions: Assertion[];
  readonly notes: string[];
  skipped?: string;
  untested?: string;
}

export class StartScenario {
  /** By id, for every workload that was applied. */
  readonly omitted = new Map<string, Omission>();
  /** The Services, HPAs and budgets that have a row. */
  readonly others: Subject[] = [];
  private readonly entries = new Map<string, Entry>();
  private fromMs = 0;
  /** When all that was going to come up had. */
  steadyMs = 0;

  constructor(
    private readonly runner: ScenarioRunner,
    private readonly candidates: readonly WorkloadSubject[],
    private environment: Environment,
  ) {}

  async run(): Promise<void> {
    const { runner } = this;
    this.fromMs = await runner.beginPhase("start");
    const all = [...runner.workloads.values()];
    for (const workload of all) await this.prepare(workload);
    const finite = this.remaining(this.candidates.map(({ workload }) => workload)).filter(runsToCompletion);
    const jobs = await Promise.all(finite.map((workload) => startOnce(runner, workload)));

    const lasting = (): Workload[] => this.remaining(all).filter((workload) => !runsToCompletion(workload));
    await Promise.all(lasting().map((workload) => this.bringUp(workload)));
    await untilAutoscalersHavePassed(runner);
    await runner.recorder.catchUp();
    await Promise.all(
      lasting().map(async (workload) => this.fail(workload, await settle(runner, workload, this.fromMs))),
    );
    this.steadyMs = runner.nowMs;
    await this.awaitJobs(finite, jobs);
    await untilRouted(runner.context);

    // Budgets have their status by now, and advice is given from it.
    const fresh = await readWorkloads(runner.context);
    runner.workloads = new Map(all.map((workload) => [workload.id, fresh.get(workload.id) ?? workload]));
    this.environment = { ...this.environment, workloads: runner.workloads };
    for (const candidate of this.candidates)
      candidate.workload = runner.workloads.get(candidate.id) ?? candidate.workload;
    this.others.push(
      ...(await judgeOtherObjects({
        runner,
        environment: this.environment,
        candidates: this.candidates,
        omitted: this.omitted,
      })),
    );
    const up = this.remaining(this.candidates).filter(({ workload }) => !runsToCompletion(workload));
    for (const chunk of chunksOf(up, batchSizeAt(runner.plan.ratePerSecond)))
      await Promise.all(chunk.map((each) => this.load(each)));

    const window = { fromMs: this.fromMs, toMs: await runner.endPhase() };
    for (const workload of all)
      if (this.omitted.has(workload.id)) await removeIfStartingOrCrashing(runner, workload);
    for (const subject of this.candidates) {
      const entry = this.entryOf(subject);
      const untested =
        entry.untested ?? (subject.traffic.type === "unloaded" ? subject.traffic.reason : undefined);
      runner.record({ scenario: "start", subject, window, ...entry, untested, steadyMs: this.steadyMs });
    }
  }

  private entryOf({ id }: Pick<Subject, "id">): Entry {
    const entry = this.entries.get(id) ?? { assertions: [], notes: [] };
    this.entries.set(id, entry);
    return entry;
  }

  private remaining<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.omitted.has(id));
  }

  private omit(workload: Workload, omission: Omission): void {
    Object.assign(this.entryOf(workload), omission);
    this.omitted.set(workload.id, omission);
  }

  /** What the manifests alone decide. */
  private async prepare(workload: Workload): Promise<void> {
    const entry = this.entryOf(workload);
    if (specOf(workload).replicas === 0) return this.omit(workload, { skipped: "it wants no pods" });
    if ((workload.object as CronJob).spec.suspend) return this.omit(workload, { skipped: "it is suspended" });
    const ports = reasons.unverifiedPortsOf(this.environment, workload);
    const closed = ports.find(({ isClosed }) => isClosed);
    if (closed) return this.omit(workload, { untested: closed.reason });
    entry.untested = ports.find(({ isServed }) => !isServed)?.reason;
    if (entry.untested === undefined && ports[0]) entry.notes.push(`The ${ports[0].reason}.`);
    const note = await scaleToMinimum(this.runner, workload);
    if (note !== undefined) entry.notes.push(note);
  }

  private async bringUp(workload: Workload): Promise<void> {
    const { runner, fromMs } = this;
    this.fail(
      workload,
      (await settle(runner, workload, fromMs)) ?? (await untilProbed(runner, workload, fromMs)),
    );
    if (this.omitted.has(workload.id)) return;
    if (workload.kind === "DaemonSet") {
      const { status } = await runner.context.api.get(resources.daemonSets, workload.object.metadata);
      if (!status.desiredNumberScheduled) return this.failWithoutNodes(workload);
    }
    const untested = reasons.missingCapabilityExcuse(this.environment, workload, runner.capabilities);
    if (untested !== undefined) return this.omit(workload, { untested });
    this.entryOf(workload).assertions.push({
      expected: `${workload.target} becomes ready`,
      observed: "it did",
      holds: true,
    });
  }

  private async failWithoutNodes(workload: Workload): Promise<void> {
    const untested = reasons.placementReason(this.environment, workload);
    if (untested !== undefined) return this.omit(workload, { untested });
    const findings = (await diagnoseWorkload(this.runner, workload))?.findings ?? [];
    const advice = findings.map((finding) => ({
      ...adviceOf(workload.target, finding),
      setting: "nodeSelector",
    }));
    this.fail(workload, {
      expected: `${workload.target} runs a pod`,
      observed: "no node is eligible",
      holds: false,
      advice,
    });
  }

  /** A workload that fails for want of another shares that one's outcome, so that the cause is told once. */
  private inherited(workload: Workload): Omission | undefined {
    const { timeline } = this.runner.context;
    const window = { fromMs: this.runner.nowMs, toMs: this.runner.nowMs };
    const [broken] = podsOfWorkload(timeline, workload).flatMap(
      (pod) => brokenDependencyOf(timeline, pod, window) ?? [],
    );
    const service = broken?.isKnown ? broken.chain.at(-1) : undefined;
    const needed = podsBehind(timeline, service ?? "")[0]?.workload ?? "";
    const omission = this.omitted.get(needed);
    if (!omission) return undefined;
    const name = this.runner.context.names.shorten(needed);
    return { untested: `it needs ${name}, which ${omission.untested ? "is untested" : "is not up"}` };
  }

  private fail(workload: Workload, assertion: Assertion | undefined, isUp = false): void {
    if (!assertion) return;
    const { environment } = this;
    const untested =
      (isUp
        ? assertion.logs && reasons.standInReason(environment, workload)
        : reasons.startReason(environment, workload, assertion.diagnosis)) ??
      (!assertion.advice?.some(({ setting }) => setting === "image") && assertion.logs
        ? reasons.missingCapabilityExcuse(environment, workload, this.runner.capabilities)
        : undefined);
    const omission = untested === undefined ? this.inherited(workload) : { untested };
    if (omission) return this.omit(workload, omission);
    this.entryOf(workload).assertions.push(assertion);
    const why = isUp ? "it fails requests at rest" : "it did not start";
    this.omitted.set(
      workload.id,
      assertion.doubt === undefined ? { skipped: why } : { untested: `${why}, on a busy host` },
    );
  }

  private async awaitJobs(finite: readonly Workload[], jobs: readonly Workload[]): Promise<void> {
    const ended = await untilEnded(this.runner, jobs, this.fromMs);
    for (const [at, workload] of finite.entries()) {
      const assertion = ended.get(jobs[at]?.id ?? "");
      const lack = reasons.missingCapabilityExcuse(this.environment, workload, this.runner.capabilities);
      if (!assertion)
        this.omit(workload, {
          untested: "it was still running after 2m; leave it out with --only if it needs longer",
        });
      else if (!assertion.holds) this.fail(workload, assertion);
      else if (lack !== undefined) this.omit(workload, { untested: lack });
      else this.entryOf(workload).assertions.push(assertion);
    }
  }

  private async load(candidate: WorkloadSubject): Promise<void> {
    const entry = this.entryOf(candidate);
    const { traffic, assertion, notes = [] } = await firstLoad(this.runner, candidate);
    candidate.traffic = traffic;
    if (assertion?.holds) entry.assertions.push(assertion);
    else this.fail(candidate.workload, assertion, true);
    entry.notes.push(
      ...notes,
      ...notesAtStart(candidate, this.runner.context.timeline, this.runner.workloads),
    );
  }
}
