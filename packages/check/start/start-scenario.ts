// The first scenario: checks that every workload comes up, and that each Service leads to its pods.
import { SnapshotView } from "#diagnosis/snapshot-view";
import { untilRouted } from "#drill/run/routing";
import { takeSnapshot } from "#driver/snapshot";
import { adviceOf } from "#judge/advice/diagnosed";
import { podsOfWorkload, readWorkloads, specOf, type Workload } from "#judge/advice/workloads";
import { brokenDependencyOf, podsBehind } from "#judge/dependencies";
import * as resources from "#kube/resources";
import type { CronJob } from "#kube/types";
import type { Environment } from "../analysis/environment.ts";
import * as reasons from "../analysis/untested-reasons.ts";
import type { Assertion, WorkloadSubject, Omission, Subject } from "../model/scenario-run.ts";
import { isDoubtOfHost, repeatNote } from "../runner/pacer.ts";
import type { ScenarioRunner } from "../runner/scenario-runner.ts";
import { diagnoseWorkload, removeIfStartingOrCrashing, settle } from "../runner/settling.ts";
import { addMissingGateways } from "./added-gateways.ts";
import { firstLoad, type FirstLoad } from "./first-load.ts";
import { runsToCompletion, startOnce, untilEnded } from "./jobs.ts";
import { holdAtActiveMinimum, judgeScaledJob } from "./keda.ts";
import { NETWORK_KINDS } from "./network-objects.ts";
import { notesAtStart } from "./notes.ts";
import { judgeOtherObjects } from "./other-objects.ts";
import { scaleToMinimum, untilAutoscalersHavePassed, untilProbed } from "./steady-state.ts";

interface StartResult {
  readonly assertions: Assertion[];
  readonly notes: string[];
  skipped?: string;
  untested?: string;
}

export class StartScenario {
  /** The workloads that take no further part, by id. Includes those that `--only` left out. */
  readonly omitted = new Map<string, Omission>();
  /** The Services, HPAs and budgets that have a row. */
  readonly others: Subject[] = [];
  private readonly results = new Map<string, StartResult>();
  private fromMs = 0;
  /** The time by which every workload had either come up or failed. */
  steadyMs = 0;

  constructor(
    private readonly runner: ScenarioRunner,
    private readonly workloadSubjects: readonly WorkloadSubject[],
    private environment: Environment,
  ) {}

  async run(): Promise<void> {
    const { runner } = this;
    this.fromMs = await runner.beginPhase("start");
    const all = [...runner.workloads.values()];
    await addMissingGateways(runner);
    for (const workload of all) await this.prepare(workload);
    const batchWorkloads = this.remaining(this.workloadSubjects.map(({ workload }) => workload)).filter(
      runsToCompletion,
    );
    const jobs = await Promise.all(batchWorkloads.map((workload) => startOnce(runner, workload)));

    const longRunning = (): Workload[] =>
      this.remaining(all).filter((workload) => !runsToCompletion(workload));
    await Promise.all(longRunning().map((workload) => this.awaitReady(workload)));
    await untilAutoscalersHavePassed(runner);
    await runner.recorder.catchUp();
    await Promise.all(
      longRunning().map(async (workload) =>
        this.recordFailure(workload, await settle(runner, workload, { sinceMs: this.fromMs })),
      ),
    );
    this.steadyMs = runner.nowMs;
    await this.awaitJobs(batchWorkloads, jobs);
    await untilRouted(runner.context);
    if (runner.plan.manifests.some(({ resource }) => NETWORK_KINDS.includes(resource.kind)))
      runner.view = new SnapshotView(await takeSnapshot(runner.context));

    // The workloads are read again, because advice uses the status that their budgets have by now.
    const fresh = await readWorkloads(runner.context);
    // A ScaledObject has been changed by now, and advice is about the one that the user wrote.
    runner.workloads = new Map(
      all.map((workload) => [
        workload.id,
        { ...(fresh.get(workload.id) ?? workload), scaledObject: workload.scaledObject },
      ]),
    );
    this.environment = { ...this.environment, workloads: runner.workloads };
    for (const subject of this.workloadSubjects)
      subject.workload = runner.workloads.get(subject.id) ?? subject.workload;
    this.others.push(
      ...(await judgeOtherObjects({
        runner,
        environment: this.environment,
        workloadSubjects: this.workloadSubjects,
        omitted: this.omitted,
      })),
    );
    const up = this.remaining(this.workloadSubjects).filter(({ workload }) => !runsToCompletion(workload));
    await this.loadInWaves(up);
    await runner.recorder.catchUp();

    const window = { fromMs: this.fromMs, toMs: runner.nowMs };
    for (const workload of all)
      if (this.omitted.has(workload.id)) await removeIfStartingOrCrashing(runner, workload);
    for (const subject of this.workloadSubjects) {
      const result = this.resultOf(subject);
      const untested =
        result.untested ?? (subject.traffic.type === "unloaded" ? subject.traffic.reason : undefined);
      runner.record({ scenario: "start", subject, window, ...result, untested, steadyMs: this.steadyMs });
    }
  }

  addNote(id: string, note: string): void {
    this.resultOf({ id }).notes.push(note);
  }

  private resultOf({ id }: Pick<Subject, "id">): StartResult {
    const result = this.results.get(id) ?? { assertions: [], notes: [] };
    this.results.set(id, result);
    return result;
  }

  private remaining<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.omitted.has(id));
  }

  private omit(workload: Workload, omission: Omission): void {
    Object.assign(this.resultOf(workload), omission);
    this.omitted.set(workload.id, omission);
  }

  /** Omits or annotates a workload on the evidence of its manifests alone, and scales it to its HPA's minimum. */
  private async prepare(workload: Workload): Promise<void> {
    const result = this.resultOf(workload);
    const { scaledObject } = workload;
    if (specOf(workload).replicas === 0 && !scaledObject)
      return this.omit(workload, { skipped: "it wants no pods" });
    if ((workload.object as CronJob).spec.suspend) return this.omit(workload, { skipped: "it is suspended" });
    const ports = reasons.unverifiedPortsOf(this.environment, workload);
    const closed = ports.find(({ isClosed }) => isClosed);
    if (closed) return this.omit(workload, { untested: closed.reason });
    result.untested = ports.find(({ isServed }) => !isServed)?.reason;
    if (result.untested === undefined && ports[0]) result.notes.push(`The ${ports[0].reason}.`);
    if (workload.kind === "ScaledJob") return this.prepareScaledJob(workload);
    if (scaledObject) {
      const { skipped, notes } = await holdAtActiveMinimum(this.runner, workload, scaledObject);
      result.notes.push(...notes);
      return skipped === undefined ? undefined : this.omit(workload, { skipped });
    }
    const note = await scaleToMinimum(this.runner, workload);
    if (note !== undefined) result.notes.push(note);
  }

  private async prepareScaledJob(workload: Workload): Promise<void> {
    const { assertions = [], notes = [], untested } = await judgeScaledJob(this.runner, workload);
    const result = this.resultOf(workload);
    result.assertions.push(...assertions);
    result.notes.push(...notes);
    result.untested ??= untested;
  }

  private async awaitReady(workload: Workload): Promise<void> {
    const { runner, fromMs } = this;
    this.recordFailure(
      workload,
      (await settle(runner, workload, { sinceMs: fromMs })) ?? (await untilProbed(runner, workload, fromMs)),
    );
    if (this.omitted.has(workload.id)) return;
    if (workload.kind === "DaemonSet") {
      const { status } = await runner.context.api.get(resources.daemonSets, workload.object.metadata);
      if (!status.desiredNumberScheduled) return this.failWithoutNodes(workload);
    }
    const untested = reasons.missingCapabilityReason(this.environment, workload, runner.capabilities);
    if (untested !== undefined) return this.omit(workload, { untested });
    this.resultOf(workload).assertions.push({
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
    this.recordFailure(workload, {
      expected: `${workload.target} runs a pod`,
      observed: "no node is eligible",
      holds: false,
      advice,
    });
  }

  /** Omits a workload that fails only because one that it calls is omitted, so that the cause is reported once. */
  private omissionFromDependency(workload: Workload): Omission | undefined {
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

  private recordFailure(workload: Workload, assertion: Assertion | undefined, isUp = false): void {
    if (!assertion) return;
    const untested = this.untestedReason(workload, assertion, isUp);
    const omission = untested === undefined ? this.omissionFromDependency(workload) : { untested };
    if (omission) return this.omit(workload, omission);
    this.resultOf(workload).assertions.push(assertion);
    const why = isUp ? "it fails requests at rest" : "it did not start";
    this.omitted.set(
      workload.id,
      assertion.doubt === undefined ? { skipped: why } : { untested: `${why}, on a busy host` },
    );
  }

  /** Why a failure is not the fault of the workload's manifests, if it is not. */
  private untestedReason(
    workload: Workload,
    { logs, diagnosis, advice }: Assertion,
    isUp: boolean,
  ): string | undefined {
    const { environment } = this;
    const reason = isUp
      ? logs && reasons.standInReason(environment, workload)
      : reasons.startReason(environment, workload, diagnosis);
    if (reason !== undefined) return reason;
    if (!logs || advice?.some(({ setting }) => setting === "image")) return undefined;
    return reasons.missingCapabilityReason(environment, workload, this.runner.capabilities);
  }

  private async awaitJobs(batchWorkloads: readonly Workload[], jobs: readonly Workload[]): Promise<void> {
    const ended = await untilEnded(this.runner, jobs, this.fromMs);
    for (const [at, workload] of batchWorkloads.entries()) {
      const assertion = ended.get(jobs[at]?.id ?? "");
      const untested = reasons.missingCapabilityReason(this.environment, workload, this.runner.capabilities);
      if (!assertion)
        this.omit(workload, {
          untested: "it was still running after 2m; leave it out with --only if it needs longer",
        });
      else if (!assertion.holds) this.recordFailure(workload, assertion);
      else if (untested !== undefined) this.omit(workload, { untested });
      else this.resultOf(workload).assertions.push(assertion);
    }
  }

  private async loadInWaves(all: readonly WorkloadSubject[]): Promise<void> {
    const { runner } = this;
    const attempts = new Map<WorkloadSubject, number>();
    for (let pending = all; pending.length > 0;) {
      const subjects = runner.pacer.waveOf(pending);
      await runner.stopLoadsExcept([]);
      const fromMs = runner.nowMs;
      const tried = await Promise.all(
        subjects.map(async (subject) => ({ subject, ...(await firstLoad(runner, subject)) })),
      );
      for (const each of subjects) attempts.set(each, (attempts.get(each) ?? 0) + 1);
      const repeated = runner.pacer.afterWave(
        { subjects, window: { fromMs, toMs: runner.nowMs }, attempts },
        () => tried.flatMap(({ subject, assertion }) => (isDoubtOfHost(assertion?.doubt) ? subject : [])),
      );
      for (const { subject, ...result } of tried.filter((each) => !repeated.includes(each.subject))) {
        this.recordLoad(subject, result);
        this.resultOf(subject).notes.push(...repeatNote(attempts.get(subject) ?? 0));
      }
      pending = [...pending.slice(subjects.length), ...repeated];
    }
  }

  private recordLoad(subject: WorkloadSubject, { traffic, assertion, notes = [] }: FirstLoad): void {
    const result = this.resultOf(subject);
    subject.traffic = traffic;
    if (assertion?.holds) result.assertions.push(assertion);
    else this.recordFailure(subject.workload, assertion, true);
    result.notes.push(
      ...notes,
      ...notesAtStart(subject, this.runner.context.timeline, this.runner.workloads),
    );
  }
}
