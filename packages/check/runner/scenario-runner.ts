import { realMs } from "#base/time";
import type { Snapshot } from "#diagnosis/snapshot";
import type { SnapshotView } from "#diagnosis/snapshot-view";
import type { Action } from "#drill/file/drill";
import { MAX_RUN_MS } from "#drill/file/steps";
import type { RunContext } from "#drill/run/run-context";
import type { DrillSession } from "#drill/run/session";
import { takeSnapshot } from "#driver/snapshot";
import type { Workloads } from "#judge/advice/workloads";
import { loadTargetIn, planLoad } from "#load/plan";
import type { Capabilities } from "#protocol/settings/isolation";
import type { RecordedLoad } from "#record/record";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { CheckPlan } from "../model/check-plan.ts";
import {
  routeOf,
  type WorkloadSubject,
  type Scenario,
  type Subject,
  type ScenarioRun,
  type Traffic,
} from "../model/scenario-run.ts";
import { pacerFor, type Pacer } from "./pacer.ts";

const REQUEST_TIMEOUT_MS = 3000;
const SNAPSHOT_REUSE_MS = 1500;

/** The operations that scenarios are made of. Also collects the scenarios' results. */
export class ScenarioRunner {
  readonly context: RunContext;
  readonly recorder: RunRecorder;
  /** Every workload that was applied, as it was at the start. */
  workloads: Workloads = new Map();
  /** The cluster once every workload was up, if the manifests hold routes or policies. */
  view: SnapshotView | undefined;
  /** By a workload's id, the Host header of its load through an Ingress or an HTTPRoute. */
  readonly hosts = new Map<string, string>();
  readonly pacer: Pacer;
  /** The ids of the workloads whose old pods a scenario need not wait for, once no route leads to them. */
  readonly passive = new Set<string>();
  /** The plan of each load that runs, as JSON, by the load's name. */
  private readonly loadPlans = new Map<string, string>();
  /** The last time at which a step ended or a workload was seen to be unsettled, so that requests before it may have failed. */
  private unsettledMs = 0;
  private readonly snapshots = new Map<string, { readonly taken: Promise<Snapshot>; untilMs: number }>();

  constructor(
    private readonly session: DrillSession,
    readonly plan: CheckPlan,
    readonly capabilities: Capabilities,
    private readonly scenarioRuns: ScenarioRun[],
  ) {
    this.context = session.context;
    this.recorder = session.recorder;
    this.pacer = pacerFor(session.context, plan.ratePerSecond);
  }

  get nowMs(): number {
    return this.context.clock.now().epochMs;
  }

  async runStep(action: Action): Promise<void> {
    await this.session.stepRunner.run({ ...action, source: "", fix: false });
    if (action.type !== "load") this.noteUnsettled();
  }

  async sleepUntil(atMs: number): Promise<void> {
    const { clock, signal } = this.context;
    while (this.nowMs < atMs) await clock.sleep(realMs(Math.ceil(atMs - this.nowMs)), signal);
  }

  noteUnsettled(): void {
    this.unsettledMs = this.nowMs;
  }

  /**
   * Begins a named phase in which these workloads are judged, and gives its start time. Results come by the second, so a
   * load that runs on takes the current second into the phase, or else the next if that one saw the last disruption.
   */
  async beginPhase(text: string, judged: readonly WorkloadSubject[] = []): Promise<number> {
    const { timeline, control } = this.context;
    await this.recorder.beforeChange();
    let atMs = Math.floor(this.nowMs);
    if (judged.some(({ target }) => this.loadPlans.has(target))) {
      const earliestMs = Math.max(this.unsettledMs, timeline.phases.at(-1)?.atMs ?? 0);
      atMs = 1000 * Math.max(Math.floor(atMs / 1000), Math.ceil(earliestMs / 1000));
      control.splitLoadResults?.();
      await this.sleepUntil(atMs);
    }
    this.session.stepRunner.beginPhaseAt(text, atMs);
    return atMs;
  }

  /**
   * Waits for the next time at which a phase can end, no sooner than `leastMs`, and gives it. All earlier requests have
   * ended by then.
   */
  async endPhase(leastMs = 0): Promise<number> {
    await this.sleepUntil(leastMs);
    const { loads } = this.session.stepRunner;
    const boundaryMs = loads.areRunning ? await loads.nextBoundary() : this.nowMs + 1;
    await this.recorder.catchUp();
    return boundaryMs;
  }

  /** Whether that traffic may send a request on a connection that an earlier one opened. */
  keepsConnections(traffic: Traffic): boolean {
    if (traffic.type !== "loaded") return traffic.type === "command";
    return this.plan.keepAlive || loadTargetIn(traffic.route)?.entry !== undefined;
  }

  /** Has the workload's own load run at that rate, if it has one. */
  async load(subject: WorkloadSubject, rate?: number): Promise<void> {
    const route = routeOf(subject);
    if (route) await this.startLoad(subject, route, rate);
  }

  /** Starts a load that is named after the workload, and runs until it is stopped or another takes its place. */
  async startLoad(
    { id, target: name, namespace = "", traffic }: WorkloadSubject,
    route: string,
    rate = this.plan.ratePerSecond,
    request = traffic.type === "loaded" ? traffic.request : undefined,
  ): Promise<RecordedLoad | undefined> {
    const target = loadTargetIn(route);
    if (!target) throw new Error(`${route} is no route`);
    const host = target.entry && this.hosts.get(id);
    const settings = {
      ...request,
      headers: host ? { Host: host } : undefined,
      rate,
      duration: MAX_RUN_MS,
      timeout: REQUEST_TIMEOUT_MS,
      // The controller picks a pod for each request either way, and a TLS handshake for each would only cost CPU.
      // One HTTP/2 connection would stay on one pod, and miss what is done to the others.
      keepAlive:
        (request?.protocol ?? "http") === "http" && (this.plan.keepAlive || target.entry !== undefined),
    };
    const plan = planLoad(target, namespace, settings);
    if (this.loadPlans.get(name) !== JSON.stringify(plan)) {
      await this.stopLoad(name);
      await this.runStep({ type: "load", name, target: route, plan, background: true, endless: true });
      this.loadPlans.set(name, JSON.stringify(plan));
    }
    return this.context.timeline.loads.findLast((load) => load.name === name);
  }

  async stopLoad(name: string): Promise<void> {
    if (this.loadPlans.delete(name)) await this.session.stepRunner.loads.stop(name);
  }

  async stopLoadsExcept(kept: readonly Subject[]): Promise<void> {
    const others = [...this.loadPlans.keys()].filter((name) => !kept.some(({ target }) => target === name));
    await Promise.all(others.map((name) => this.stopLoad(name)));
  }

  /** A snapshot of a namespace that may be a moment old. Many workloads wait at once, and reading it is not cheap. */
  recentSnapshot(namespace = ""): Promise<Snapshot> {
    const known = this.snapshots.get(namespace);
    if (known && this.nowMs < known.untilMs) return known.taken;
    const taken = takeSnapshot(this.context, namespace).finally(() => {
      entry.untilMs = this.nowMs + SNAPSHOT_REUSE_MS;
    });
    const entry = { taken, untilMs: Infinity };
    this.snapshots.set(namespace, entry);
    return taken;
  }

  /** Records a result, in place of any that an earlier attempt at the same cell gave. */
  record(scenarioRun: ScenarioRun): void {
    const { subject, scenario } = scenarioRun;
    const earlier = this.scenarioRuns.findIndex(
      (each) => each.subject === subject && each.scenario === scenario,
    );
    if (earlier >= 0) this.scenarioRuns.splice(earlier, 1);
    this.scenarioRuns.push(scenarioRun);
  }

  /** Records that a scenario was not run on a subject, and why. */
  recordOmission(
    scenario: Scenario,
    subject: Subject,
    why: Pick<ScenarioRun, "skipped" | "untested" | "notes">,
  ): void {
    this.record({ scenario, subject, window: { fromMs: this.nowMs, toMs: this.nowMs }, ...why });
  }
}
