import { setMaxListeners } from "node:events";
import { TimeoutError, type Timer } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import type { ClusterAccess } from "#driver/cluster-driver";
import { isExpected } from "#kube/api-error";
import * as resources from "#kube/resources";
import type { Resource } from "#kube/resources";
import type { DaemonSet, Deployment, KubeObject, StatefulSet } from "#kube/types";
import { INGRESS } from "#protocol/names/component-names";
import { addPass } from "../descheduler-passes.ts";
import type { Redactor } from "../redaction/redactor.ts";
import { ContainerLogs } from "./container-logs.ts";
import { HostMonitor, type HostUse } from "./host-monitor.ts";
import type { ClusterPids } from "./host-reading.ts";
import { Recorder } from "./recorder.ts";
import { DecisionThinner, UsageThinner } from "./thinning.ts";
import { TimelineBuilder } from "./timeline-builder.ts";

const POLL_PERIOD = realSeconds(1);
/** The descheduler keeps its passes for longer than this, so a simulated run need not ask each second. */
const VIRTUAL_PASS_PERIOD = realSeconds(60);
const CATCH_UP_TIMEOUT = realSeconds(20);
const CATCH_UP_PERIOD = realMs(10);
const WORKLOADS: readonly Resource<Deployment | StatefulSet | DaemonSet>[] = [
  resources.deployments,
  resources.statefulSets,
  resources.daemonSets,
];

const clamp = (value: number, least: number, most: number): number => Math.min(most, Math.max(least, value));

/** The time to the next reading on virtual time: a second after a step or a fault, and up to 15 minutes in a long run. */
const sparsePeriodMs = (sinceChangeMs: number, runMs: number): number =>
  clamp(sinceChangeMs / 20, POLL_PERIOD.ms, clamp(runMs / 360, 60_000, 900_000));

/** The latest resource version that was recorded of each object, by UID. Infinity for an object that is gone. */
type RecordedVersions = Map<string, number>;

/** A component that is down has nothing to add. */
function ignoreOutage(error: unknown): void {
  if (!isExpected(error)) throw error;
}

/** A recorder that subscribes to all that `run.json` holds, for a drill, a `check` or the typed API. */
export class RunRecorder extends Recorder {
  readonly logs: ContainerLogs;
  private readonly builder: TimelineBuilder;
  private readonly decisions = new DecisionThinner(this.timeline.decisions, this.startedAtMs);
  private readonly versions = new Map<Resource<KubeObject>, RecordedVersions>();
  private lastCatchUp = Promise.resolve();
  private lastPassMs?: number;
  private nextCatchUp?: Promise<void>;
  private hostMonitor?: HostMonitor;
  private readOftenAgain = (): void => {};

  constructor(
    cluster: ClusterAccess,
    private readonly redactor: Redactor,
  ) {
    super(cluster);
    if (cluster.virtualTime) this.timeline.modelled = true;
    this.builder = new TimelineBuilder(this.timeline, cluster.virtualTime && new UsageThinner());
    this.logs = new ContainerLogs(this.timeline, cluster.api, cluster.clock, redactor);
  }

  /** Whether the run outgrew `MAX_ENTRIES`, so that the timeline lacks its later part. */
  get overflowed(): boolean {
    return this.builder.overflowed;
  }

  /** How busy the host is now. Undefined if the cluster does not run on its CPUs in real time. */
  get hostUse(): HostUse | undefined {
    return this.hostMonitor?.use;
  }

  get hasKedaPolls(): boolean {
    return this.builder.hasKedaPolls;
  }

  /** Resolves once the objects that exist are in the timeline, and goes on recording until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    const { clock, sharedCpuCount, virtualTime } = this.cluster;
    if (sharedCpuCount !== undefined)
      this.hostMonitor = new HostMonitor(this.timeline.host, () => this.pids(), clock, signal);
    await this.watchObjects(signal);
    if (this.timeline.deschedulerPasses)
      this.poll(virtualTime ? VIRTUAL_PASS_PERIOD : POLL_PERIOD, () => this.readPasses(), { signal });
    if (virtualTime) {
      virtualTime.beforeEachFault(async () => {
        await Promise.all([this.beforeChange(), this.readPasses().catch(ignoreOutage)]);
      });
      return this.readSparsely(signal);
    }
    this.poll(POLL_PERIOD, () => this.readDecisions(), { signal });
    this.poll(POLL_PERIOD, () => this.readStatusAndUsage(), { signal });
  }

  /**
   * Call it before each step. On virtual time, it reads what the step could destroy or cut in two, such as a node's
   * usage, and has what follows read in detail.
   */
  async beforeChange(): Promise<void> {
    if (!this.cluster.virtualTime) return;
    this.readOftenAgain();
    await this.readAllNow();
  }

  /**
   * Resolves once the timeline holds all that the API server and the supervisor had at the time of the call, except
   * for events. Callers that come while one catch-up is under way share the next.
   */
  catchUp(): Promise<void> {
    this.nextCatchUp ??= this.lastCatchUp.then(() => {
      this.nextCatchUp = undefined;
      const done = this.catchUpOn([...this.versions].filter(([resource]) => resource !== resources.events));
      this.lastCatchUp = done.catch(() => {});
      return done;
    });
    return this.nextCatchUp;
  }

  /** Like `catchUp`, including events. There are many of them, and only an expectation needs them. */
  async catchUpWithEvents(): Promise<void> {
    if (this.cluster.virtualTime) await this.readAllNow();
    await this.catchUpOn([...this.versions]);
  }

  /** Reads what has happened since the last poll, at the end of a run. */
  async readRemaining(): Promise<void> {
    const last = this.cluster.virtualTime ? [this.readAllNow()] : [this.readStatus(), this.readDecisions()];
    await Promise.all([...last, this.readPasses().catch(ignoreOutage), this.logs.flush()]);
  }

  private pids(): ClusterPids {
    const pidsOf = (isWanted: (name: string) => boolean): number[] =>
      this.components.flatMap(({ name, pid }) => (pid && isWanted(name ?? "") ? pid : []));
    const components = pidsOf((name) => name !== INGRESS);
    return {
      // This process takes the steps, and gives each change its time.
      components: components.length > 0 ? [process.pid, ...components] : [],
      requestPath: [...this.loadGeneratorPids, ...pidsOf((name) => name === INGRESS || name === "proxy")],
    };
  }

  private async watchObjects(signal: AbortSignal): Promise<void> {
    const { builder, cluster, logs, redactor } = this;
    const record = <T extends KubeObject>(
      resource: Resource<T>,
      note: (before: T | undefined, after: T | undefined, atMs: number) => void,
    ): Promise<void> => {
      const versions: RecordedVersions = new Map();
      this.versions.set(resource, versions);
      const onChange = (before: T | undefined, after: T | undefined): void => {
        const uid = (after ?? before)?.metadata.uid ?? "";
        versions.set(uid, after ? Number(after.metadata.resourceVersion) : Infinity);
        note(before, after, cluster.clock.now().epochMs);
      };
      return this.watch(resource, (object) => object, onChange, signal);
    };
    await Promise.all([
      record(resources.pods, (before, after, atMs) => {
        builder.notePod(before, after, atMs);
        if (after) logs.notePod(before, after);
      }),
      // A program or a test's own client may make a Secret too, and may change it before a log shows its value.
      this.watch(
        resources.secrets,
        (secret) => redactor.hideSecret(secret),
        () => {},
        signal,
      ),
      record(resources.services, (_before, after) => after && builder.noteService(after)),
      record(resources.networkPolicies, (...change) => builder.noteNetworkPolicy(...change)),
      record(resources.nodes, (...change) => builder.noteNode(...change)),
      record(resources.events, (before, after, atMs) => after && builder.noteEvent(before, after, atMs)),
      record(resources.horizontalPodAutoscalers, (_before, after) => after && builder.noteAutoscaler(after)),
      ...WORKLOADS.map((resource) =>
        record(resource, (...change) => builder.noteWorkload(resource.kind, ...change)),
      ),
    ]);
  }

  private async catchUpOn(watched: readonly [Resource<KubeObject>, RecordedVersions][]): Promise<void> {
    await this.readStatus();
    if (this.isApiUp) {
      await this.cluster.clock
        .within(CATCH_UP_TIMEOUT, (signal) => {
          setMaxListeners(0, signal);
          return Promise.all(
            watched.map(([resource, versions]) => this.untilListedIsRecorded(resource, versions, signal)),
          );
        })
        .catch((error: unknown) => {
          // The API server may have gone down meanwhile, and then has nothing new to report.
          if (!isExpected(error) && !(error instanceof TimeoutError)) throw error;
        });
    }
    this.hostMonitor?.sample();
  }

  /** Lists a resource, and waits until the watch has delivered each listed version and each deletion. */
  private async untilListedIsRecorded(
    resource: Resource<KubeObject>,
    recorded: RecordedVersions,
    signal: AbortSignal,
  ): Promise<void> {
    const { api, clock } = this.cluster;
    const wanted = new Map([...recorded.keys()].map((uid) => [uid, Infinity]));
    for (const { metadata } of await api.list(resource, undefined, signal)) {
      wanted.set(metadata.uid, Number(metadata.resourceVersion));
    }
    while ([...wanted].some(([uid, version]) => (recorded.get(uid) ?? 0) < version)) {
      await clock.sleep(CATCH_UP_PERIOD, signal);
    }
  }

  /** Reads less and less often while nothing is done to the cluster. Usage is a counter, so no total suffers. */
  private readSparsely(signal: AbortSignal): void {
    const { clock } = this.cluster;
    let changedAtMs = 0;
    let timer: Timer | undefined;
    const readLater = (): void => {
      const nowMs = clock.now().epochMs;
      const periodMs = sparsePeriodMs(nowMs - changedAtMs, nowMs - this.startedAtMs);
      timer?.cancel();
      if (signal.aborted) return;
      timer = clock.after(realMs(periodMs), () => {
        readLater();
        void this.readAllNow();
      });
    };
    this.readOftenAgain = () => {
      changedAtMs = clock.now().epochMs;
      readLater();
    };
    this.readOftenAgain();
  }

  /** Reads the status, the usage and the decisions, leaving out the components that cannot answer. */
  private async readAllNow(): Promise<void> {
    await this.readStatus();
    await Promise.all([
      this.readUsage((_node, containers) => containers.forEach((usage) => this.builder.noteUsage(usage))),
      this.readDecisions().catch((error: unknown) => {
        if (!isExpected(error)) throw error;
      }),
    ]);
  }

  private async readStatusAndUsage(): Promise<void> {
    await this.readStatus();
    // Not awaited, so that one slow runtime delays neither the next status nor the other nodes' next readings.
    void this.readUsage((_node, containers) => {
      for (const usage of containers) this.builder.noteUsage(usage);
    });
  }

  private async readPasses(): Promise<void> {
    const { deschedulerPasses } = this.timeline;
    if (!deschedulerPasses) return;
    for (const pass of (await this.cluster.control.deschedulerPasses?.({ sinceMs: this.lastPassMs })) ?? []) {
      addPass(deschedulerPasses, pass);
      this.lastPassMs = pass.atMs;
    }
  }

  private async readDecisions(): Promise<void> {
    const { decisions, workloads } = this.timeline;
    if (!this.hasKedaPolls && !workloads.some(({ autoscaled }) => autoscaled)) return;
    const recent = await this.cluster.control.autoscalerDecisions({ sinceMs: decisions.at(-1)?.atMs });
    // Another read may have added some of these meanwhile.
    const lastMs = decisions.at(-1)?.atMs ?? 0;
    for (const decision of recent) if (decision.atMs > lastMs) this.decisions.add(decision);
  }
}
