import { onAbort } from "#base/abort";
import { realSeconds, type RealDuration } from "#base/time";
import type { ClusterAccess } from "#driver/cluster-driver";
import { followPart } from "#driver/follow";
import { rulesIn } from "#faults/rules";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import { secondsIn, type SecondResult } from "#load/results";
import type { LoadUpdates } from "#proto/load";
import type { ClusterStatus } from "#proto/supervisor";
import { groupOf, runtimeOf } from "#protocol/names/component-names";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { emptyTimeline } from "../record.ts";
import { usageSince, type ContainerUsage } from "./container-usage.ts";
import { TimeSeries } from "./time-series.ts";

const LIST_RETRY_PERIOD = realSeconds(1);

/** Called with the old and the new version of an object. One of the two is undefined for a creation or a deletion. */
export type ChangeHandler<T> = (before: T | undefined, after: T | undefined) => void;

export interface PollOptions {
  readonly signal: AbortSignal;
  /** Gives the number of periods from one read to the next. The default is 1. */
  readonly periodsPerRead?: () => number;
  /** Called when a read fails, as it does while its component is down. Polling goes on. */
  readonly onError?: (error: unknown) => void;
}

/**
 * Watches and polls a cluster through its driver, and keeps the history. Any component may be dead or frozen meanwhile,
 * and holds up only the reads that go to it.
 *
 * A recorder reads only what its user subscribes to. `RunRecorder` subscribes to all that `run.json` holds. The
 * dashboard has to fit 100,000 pods and run for days, so it watches summaries, keeps `series`, and calls `forgetBefore`.
 */
export class Recorder {
  readonly startedAtMs: number;
  readonly timeline = emptyTimeline();
  /** Gauges that are charted live. `run.json` does not hold them. */
  readonly series = new TimeSeries();
  /** The results of every client's loads, as of the last `readLoads`. */
  loadSeconds: SecondResult[] = [];
  /** The components, as of the last `readStatus`. */
  components: ClusterStatus["components"] = [];
  /** Whether a process has delayed packets in netem's place, as of the last `readStatus`. */
  hasUsedDelayLine = false;
  /** The load generators' process ids, as of the last `readStatus`. */
  protected loadGeneratorPids: readonly number[] = [];

  private nodesWithRuntime: ReadonlySet<string> = new Set();
  private readonly usageByNode = new Map<string, readonly ContainerUsage[]>();
  private readonly nodesBeingRead = new Set<string>();
  private loadCursor = 0;

  constructor(protected readonly cluster: ClusterAccess) {
    this.startedAtMs = cluster.clock.now().epochMs;
  }

  /**
   * Reports every change to a resource until the signal aborts, and holds only `partOf` each object in memory.
   * Resolves once the objects that exist have been reported, and rejects if they cannot be listed.
   */
  watch<T extends KubeObject, P>(
    resource: Resource<T>,
    partOf: (object: T) => P,
    onChange: ChangeHandler<P>,
    signal: AbortSignal,
  ): Promise<void> {
    const { api, clock } = this.cluster;
    return followPart(api, resource, partOf, onChange, { clock, signal });
  }

  /** Like `watch`, for a cluster whose API server may be down at the start: tries until the first list succeeds. */
  async watchWhenReachable<T extends KubeObject, P>(
    resource: Resource<T>,
    partOf: (object: T) => P,
    onChange: ChangeHandler<P>,
    signal: AbortSignal,
  ): Promise<void> {
    for (;;) {
      const listed: P[] = [];
      let isListing = true;
      const report: ChangeHandler<P> = (before, after) => {
        if (isListing && after) listed.push(after);
        onChange(before, after);
      };
      try {
        await this.watch(resource, partOf, report, signal);
        isListing = false;
        listed.length = 0;
        return;
      } catch {
        // The next attempt knows nothing of the objects that this one reported, so it would never delete them.
        for (const part of listed) onChange(part, undefined);
        await this.cluster.clock.sleep(LIST_RETRY_PERIOD, signal);
      }
    }
  }

  /** Calls `read` now and then each period, until the signal aborts. A period is skipped while a read is under way. */
  poll(period: RealDuration, read: () => unknown, options: PollOptions): void {
    const { signal, periodsPerRead = () => 1, onError = () => {} } = options;
    let periodsSinceRead = Infinity;
    let isReading = false;
    const tick = async (): Promise<void> => {
      periodsSinceRead++;
      if (signal.aborted || isReading || periodsSinceRead < periodsPerRead()) return;
      periodsSinceRead = 0;
      isReading = true;
      try {
        await read();
      } catch (error) {
        onError(error);
      }
      isReading = false;
    };
    const timer = this.cluster.clock.every(period, () => void tick());
    onAbort(signal, () => timer.cancel());
    void tick();
  }

  /** Reads the supervisor's status, and brings `components` and the timeline's faults up to date. */
  async readStatus(): Promise<ClusterStatus> {
    const status = await this.cluster.control.status();
    // Two reads can be answered out of order, and the fault log never gets shorter.
    if (status.faults.length >= this.timeline.faults.length) {
      this.timeline.faults = status.faults.map(({ atMs, verb, target, components, detail }) => ({
        atMs: atMs ?? 0,
        verb: verb ?? "",
        target: target ?? "",
        components: components ?? [],
        ...(typeof detail === "string" && { detail }),
      }));
      // The supervisor forgets old rules, and a record does not.
      const rules = [...this.timeline.rules, ...rulesIn(status)];
      this.timeline.rules = [...new Map(rules.map((rule) => [rule.id, rule])).values()];
    }
    this.components = status.components;
    this.loadGeneratorPids = status.loadGeneratorPids;
    this.hasUsedDelayLine ||= status.hasUsedDelayLine;
    const running = new Set(
      status.components.flatMap(({ name, state }) => (state === "running" ? name : [])),
    );
    const measuredNodes = status.nodes.flatMap((node) =>
      node.name && nodeKindOf(node).runsPrograms ? node.name : [],
    );
    this.nodesWithRuntime = new Set(measuredNodes.filter((node) => running.has(runtimeOf(node))));
    for (const node of this.usageByNode.keys()) {
      if (!measuredNodes.includes(node)) this.usageByNode.delete(node);
    }
    return status;
  }

  /**
   * Reads the containers of each node whose runtime ran at the last `readStatus`, and calls `onNode` as each answers.
   * A node that fails to answer is left out, and so is one that has yet to answer an earlier call.
   */
  async readUsage(
    onNode: (node: string, containers: readonly ContainerUsage[]) => void,
    timeout?: RealDuration,
  ): Promise<void> {
    const readNode = async (node: string): Promise<void> => {
      this.nodesBeingRead.add(node);
      const readings = await this.cluster.control.containersOn(node, timeout).catch(() => undefined);
      this.nodesBeingRead.delete(node);
      if (!readings) return;
      const previous = new Map(this.usageOn(node).map(({ reading }) => [reading.id, reading]));
      const containers = readings.map((reading) => usageSince(previous.get(reading.id), reading));
      this.usageByNode.set(node, containers);
      onNode(node, containers);
    };
    await Promise.all(
      [...this.nodesWithRuntime].filter((node) => !this.nodesBeingRead.has(node)).map(readNode),
    );
  }

  /** A node's containers, as of its last answer to `readUsage`. */
  usageOn(node: string): readonly ContainerUsage[] {
    return this.usageByNode.get(node) ?? [];
  }

  /** Adds the new results of all loads to `loadSeconds`, and gives the loads that run or have just ended. */
  async readLoads(): Promise<LoadUpdates> {
    const news = await this.cluster.control.loadsAfter(this.loadCursor);
    this.loadCursor = news.cursor;
    this.loadSeconds.push(...secondsIn(news));
    return news;
  }

  /** Drops the `series` and `loadSeconds` from before that time. */
  forgetBefore(fromMs: number): void {
    this.series.forgetBefore(fromMs);
    this.loadSeconds = this.loadSeconds.filter(({ atMs }) => atMs > fromMs);
  }

  /**
   * The components that the supervisor has had to restart. A restart that a step asked for does not count, and nor does
   * that of a leader which a fault kept from renewing its Lease: it exits then, as in Kubernetes.
   */
  get crashed(): string[] {
    const struck = new Set(this.timeline.faults.flatMap(({ components }) => components));
    const wasKeptFromLease = (name: string): boolean =>
      [name, "api-server", "etcd-store"].some((each) => struck.has(each));
    return this.components.flatMap(({ name, restarts, lostLeases }) =>
      name && (restarts ?? 0) > (wasKeptFromLease(name) ? (lostLeases ?? 0) : 0) ? name : [],
    );
  }

  /** Whether a component is running, with no fault on its link. For an elected group, its leader is meant. */
  works(wanted: string): boolean {
    if (this.isApiDelayed) return false;
    // An external cluster lists none, and no fault can strike its control plane.
    if (this.components.length === 0) return true;
    return this.components.some(
      ({ name, state, leader, impairments }) =>
        (name === wanted || (leader && groupOf(name ?? "") === wanted)) &&
        state === "running" &&
        !impairments?.length,
    );
  }

  /** Whether the API server is delayed, which slows the link of every component. */
  get isApiDelayed(): boolean {
    return this.components.some(({ name, impairments }) => name === "api-server" && impairments?.length);
  }

  /** Whether the API server and its store are running. */
  get isApiUp(): boolean {
    return ["api-server", "etcd-store"].every((wanted) =>
      this.components.every(({ name, state }) => name !== wanted || state === "running"),
    );
  }
}
