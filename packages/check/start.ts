// The first scenario: does all that was applied come up, and does each Service lead to it?
import { adviceOf } from "#judge/advice/diagnosed";
import { podsOfWorkload, readWorkloads, specOf, type Workload } from "#judge/advice/workloads";
import { brokenDependencyOf, podsBehind } from "#judge/dependencies";
import { untilRouted } from "#drill/run/routing";
import * as resources from "#kube/resources";
import type { CronJob } from "#kube/types";
import type { Environment } from "./environment.ts";
import * as excuses from "./excuses.ts";
import { firstLoad } from "./first-load.ts";
import { batchSizeAt, chunksOf } from "./grouping.ts";
import { runsToCompletion, startOnce, untilEnded } from "./jobs.ts";
import { notesAtStart } from "./notes.ts";
import { judgeOtherObjects } from "./other-objects.ts";
import type { Rig } from "./rig.ts";
import { diagnoseWorkload, removeIfRestless, settle } from "./settling.ts";
import { scaleToMinimum, untilAutoscalersHavePassed, untilProbed } from "./steady-state.ts";
import type { Attempt, Candidate, Omission, Subject } from "./trial.ts";

interface Entry {
  readonly attempts: Attempt[];
  readonly notes: string[];
  skipped?: string;
  untested?: string;
}

export class Start {
  /** By id, for every workload that was applied. */
  readonly dropouts = new Map<string, Omission>();
  /** The Services, HPAs and budgets that have a row. */
  readonly others: Subject[] = [];
  private readonly entries = new Map<string, Entry>();
  private fromMs = 0;
  /** When all that was going to come up had. */
  steadyMs = 0;

  constructor(
    private readonly rig: Rig,
    private readonly candidates: readonly Candidate[],
    private environment: Environment,
  ) {}

  async play(): Promise<void> {
    const { rig } = this;
    this.fromMs = await rig.begin("start");
    const all = [...rig.workloads.values()];
    for (const workload of all) await this.prepare(workload);
    const finite = this.standing(this.candidates.map(({ workload }) => workload)).filter(runsToCompletion);
    const jobs = await Promise.all(finite.map((workload) => startOnce(rig, workload)));

    const lasting = (): Workload[] => this.standing(all).filter((workload) => !runsToCompletion(workload));
    await Promise.all(lasting().map((workload) => this.bringUp(workload)));
    await untilAutoscalersHavePassed(rig);
    await rig.recorder.catchUp();
    await Promise.all(
      lasting().map(async (workload) => this.fail(workload, await settle(rig, workload, this.fromMs))),
    );
    this.steadyMs = rig.nowMs;
    await this.awaitJobs(finite, jobs);
    await untilRouted(rig.stage);

    // Budgets have their status by now, and advice is given from it.
    const fresh = await readWorkloads(rig.stage);
    rig.workloads = new Map(all.map((workload) => [workload.id, fresh.get(workload.id) ?? workload]));
    this.environment = { ...this.environment, workloads: rig.workloads };
    for (const candidate of this.candidates)
      candidate.workload = rig.workloads.get(candidate.id) ?? candidate.workload;
    this.others.push(
      ...(await judgeOtherObjects({
        rig,
        environment: this.environment,
        candidates: this.candidates,
        dropouts: this.dropouts,
      })),
    );
    const up = this.standing(this.candidates).filter(({ workload }) => !runsToCompletion(workload));
    for (const chunk of chunksOf(up, batchSizeAt(rig.plan.ratePerSecond)))
      await Promise.all(chunk.map((each) => this.load(each)));

    const window = { fromMs: this.fromMs, toMs: await rig.end() };
    for (const workload of all) if (this.dropouts.has(workload.id)) await removeIfRestless(rig, workload);
    for (const subject of this.candidates) {
      const entry = this.entryOf(subject);
      const untested =
        entry.untested ?? (subject.traffic.type === "unloaded" ? subject.traffic.reason : undefined);
      rig.conclude({ scenario: "start", subject, window, ...entry, untested, steadyMs: this.steadyMs });
    }
  }

  private entryOf({ id }: Pick<Subject, "id">): Entry {
    const entry = this.entries.get(id) ?? { attempts: [], notes: [] };
    this.entries.set(id, entry);
    return entry;
  }

  private standing<T extends { readonly id: string }>(workloads: readonly T[]): T[] {
    return workloads.filter(({ id }) => !this.dropouts.has(id));
  }

  private dropOut(workload: Workload, dropout: Omission): void {
    Object.assign(this.entryOf(workload), dropout);
    this.dropouts.set(workload.id, dropout);
  }

  /** What the manifests alone decide. */
  private async prepare(workload: Workload): Promise<void> {
    const entry = this.entryOf(workload);
    if (specOf(workload).replicas === 0) return this.dropOut(workload, { skipped: "it wants no pods" });
    if ((workload.object as CronJob).spec.suspend)
      return this.dropOut(workload, { skipped: "it is suspended" });
    const ports = excuses.unverifiedPortsOf(this.environment, workload);
    const closed = ports.find(({ isClosed }) => isClosed);
    if (closed) return this.dropOut(workload, { untested: closed.reason });
    entry.untested = ports.find(({ isServed }) => !isServed)?.reason;
    if (entry.untested === undefined && ports[0]) entry.notes.push(`The ${ports[0].reason}.`);
    const note = await scaleToMinimum(this.rig, workload);
    if (note !== undefined) entry.notes.push(note);
  }

  private async bringUp(workload: Workload): Promise<void> {
    const { rig, fromMs } = this;
    this.fail(workload, (await settle(rig, workload, fromMs)) ?? (await untilProbed(rig, workload, fromMs)));
    if (this.dropouts.has(workload.id)) return;
    if (workload.kind === "DaemonSet") {
      const { status } = await rig.stage.api.get(resources.daemonSets, workload.object.metadata);
      if (!status.desiredNumberScheduled) return this.failWithoutNodes(workload);
    }
    const untested = excuses.missingCapabilityExcuse(this.environment, workload, rig.capabilities);
    if (untested !== undefined) return this.dropOut(workload, { untested });
    this.entryOf(workload).attempts.push({
      expected: `${workload.target} becomes ready`,
      observed: "it did",
      holds: true,
    });
  }

  private async failWithoutNodes(workload: Workload): Promise<void> {
    const untested = excuses.placementExcuse(this.environment, workload);
    if (untested !== undefined) return this.dropOut(workload, { untested });
    const findings = (await diagnoseWorkload(this.rig, workload))?.findings ?? [];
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
    const { timeline } = this.rig.stage;
    const window = { fromMs: this.rig.nowMs, toMs: this.rig.nowMs };
    const [broken] = podsOfWorkload(timeline, workload).flatMap(
      (pod) => brokenDependencyOf(timeline, pod, window) ?? [],
    );
    const service = broken?.isKnown ? broken.chain.at(-1) : undefined;
    const needed = podsBehind(timeline, service ?? "")[0]?.workload ?? "";
    const dropout = this.dropouts.get(needed);
    if (!dropout) return undefined;
    const name = this.rig.stage.names.shorten(needed);
    return { untested: `it needs ${name}, which ${dropout.untested ? "is untested" : "is not up"}` };
  }

  private fail(workload: Workload, attempt: Attempt | undefined, isUp = false): void {
    if (!attempt) return;
    const { environment } = this;
    const untested =
      (isUp
        ? attempt.logs && excuses.standInExcuse(environment, workload)
        : excuses.startExcuse(environment, workload, attempt.diagnosis)) ??
      (!attempt.advice?.some(({ setting }) => setting === "image") && attempt.logs
        ? excuses.missingCapabilityExcuse(environment, workload, this.rig.capabilities)
        : undefined);
    const dropout = untested === undefined ? this.inherited(workload) : { untested };
    if (dropout) return this.dropOut(workload, dropout);
    this.entryOf(workload).attempts.push(attempt);
    const why = isUp ? "it fails requests at rest" : "it did not start";
    this.dropouts.set(
      workload.id,
      attempt.doubt === undefined ? { skipped: why } : { untested: `${why}, on a busy host` },
    );
  }

  private async awaitJobs(finite: readonly Workload[], jobs: readonly Workload[]): Promise<void> {
    const ended = await untilEnded(this.rig, jobs, this.fromMs);
    for (const [at, workload] of finite.entries()) {
      const attempt = ended.get(jobs[at]?.id ?? "");
      const lack = excuses.missingCapabilityExcuse(this.environment, workload, this.rig.capabilities);
      if (!attempt)
        this.dropOut(workload, {
          untested: "it was still running after 2m; leave it out with --only if it needs longer",
        });
      else if (!attempt.holds) this.fail(workload, attempt);
      else if (lack !== undefined) this.dropOut(workload, { untested: lack });
      else this.entryOf(workload).attempts.push(attempt);
    }
  }

  private async load(candidate: Candidate): Promise<void> {
    const entry = this.entryOf(candidate);
    const { traffic, attempt, notes = [] } = await firstLoad(this.rig, candidate);
    candidate.traffic = traffic;
    if (attempt?.holds) entry.attempts.push(attempt);
    else this.fail(candidate.workload, attempt, true);
    entry.notes.push(...notes, ...notesAtStart(candidate, this.rig.stage.timeline, this.rig.workloads));
  }
}
