import { realMs } from "#base/time";
import type { Workloads } from "#judge/advice/workloads";
import type { Action } from "#drill/drill";
import type { Manifest, NotTried } from "#drill/file/manifests";
import { MAX_RUN_MS } from "#drill/file/steps";
import type { Capabilities } from "#protocol/settings/isolation";
import type { RecordedLoad } from "#record/record";
import type { Cast } from "#drill/run/run-drill";
import type { Stage } from "#drill/run/stage";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { ClusterSettings } from "#cluster-file/schema";
import { loadTargetIn, planLoad } from "#load/plan";
import type { PathFlag } from "./paths.ts";
import type { Candidate, Scenario, Subject, Trial } from "./trial.ts";

const REQUEST_TIMEOUT_MS = 3000;

/** What the user asked `check` for. */
export interface CheckPlan {
  readonly manifests: readonly Manifest[];
  readonly notTried: readonly NotTried[];
  readonly cluster: ClusterSettings;
  /** The workloads to judge. */
  readonly chosen: readonly Manifest[];
  /** `--only` left some out. */
  readonly isPartial: boolean;
  readonly ratePerSecond: number;
  readonly keepAlive: boolean;
  /** By a workload's id. */
  readonly paths: ReadonlyMap<string, PathFlag>;
}

/** The moves that scenarios are made of, and the trials that they have come to. */
export class Rig {
  readonly stage: Stage;
  readonly recorder: RunRecorder;
  /** All that were applied, as they were at the start. */
  workloads: Workloads = new Map();

  constructor(
    private readonly cast: Cast,
    readonly plan: CheckPlan,
    readonly capabilities: Capabilities,
    private readonly trials: Trial[],
  ) {
    this.stage = cast.stage;
    this.recorder = cast.recorder;
  }

  get nowMs(): number {
    return this.stage.clock.now().epochMs;
  }

  async take(action: Action): Promise<void> {
    await this.cast.performer.take({ ...action, source: "", fix: false });
  }

  /** Names the stretch that begins, and gives its start. */
  async begin(text: string): Promise<number> {
    await this.take({ type: "phase", text });
    return this.cast.examiner.phase.atMs;
  }

  /** The next time at which a stretch can end, no sooner than `leastMs`, once its requests' fates are known. */
  async end(leastMs = 0): Promise<number> {
    await this.stage.clock.sleep(realMs(Math.max(0, leastMs - this.nowMs)), this.stage.signal);
    const edgeMs = await this.cast.performer.loads.edge();
    await this.recorder.catchUp();
    return edgeMs;
  }

  /** Until `stopLoad`. It is named after the workload. */
  async startLoad(
    { target: name, namespace = "" }: Candidate,
    route: string,
    rate = this.plan.ratePerSecond,
  ): Promise<RecordedLoad | undefined> {
    const target = loadTargetIn(route);
    if (!target) throw new Error(`${route} is no route`);
    const settings = {
      rate,
      duration: MAX_RUN_MS,
      timeout: REQUEST_TIMEOUT_MS,
      keepAlive: this.plan.keepAlive,
    };
    await this.take({
      type: "load",
      name,
      target: route,
      plan: planLoad(target, namespace, settings),
      background: true,
      endless: true,
    });
    return this.stage.timeline.loads.findLast((load) => load.name === name);
  }

  stopLoad(name = "all"): Promise<void> {
    return this.cast.performer.loads.stop(name);
  }

  conclude(trial: Trial): void {
    this.trials.push(trial);
  }

  /** Concludes a trial in which nothing was done. */
  leaveOut(scenario: Scenario, subject: Subject, why: Pick<Trial, "skipped" | "untested" | "notes">): void {
    this.conclude({ scenario, subject, window: { fromMs: this.nowMs, toMs: this.nowMs }, ...why });
  }
}
