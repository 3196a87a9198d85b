import { epochMsOf, realMs, realSeconds, type Duration } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { isConditionTrue } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import { allContainers } from "#kube/pods";
import type { Pod, PodStatus } from "#kube/types";
import { logSubject } from "#protocol/names/log-subject";
import type { WatchedConfig } from "../cluster-objects.ts";
import { EVICTED } from "../eviction/evictions.ts";
import { isReadyOnStart, planPod, supersedes, type PodAction } from "../plan/plan-pod.ts";
import { allContainerStatuses, instanceIdOf } from "../runtime/container-instance.ts";
import { RuntimePodCache, type RuntimePodReport } from "../runtime/runtime-pod-cache.ts";
import {
  updateStartState,
  type ReasonAndMessage,
  type ContainerHealth,
  type PodState,
} from "../state/pod-state.ts";
import { adoptedResize, asLastAllocated, resizeCompletedMessage, withAllocationOf } from "../state/resize.ts";
import { noteSourceChange, noteSync } from "../state/volume-sync.ts";
import { podStatusOf } from "../status/pod-status.ts";
import { readLogTail } from "./actions/read-log-tail.ts";
import { resizeContainers } from "./actions/resize-containers.ts";
import { PodSetUp } from "./actions/set-up.ts";
import { startContainer } from "./actions/start-container.ts";
import { stopContainer, terminatePod } from "./actions/stop-containers.ts";
import { recordPodEvent, type NodeContext, type PodContext } from "./pod-context.ts";
import { PodMetrics } from "./pod-metrics.ts";
import { PodProbes } from "./pod-probes.ts";
import { PodTokens } from "./pod-tokens.ts";

const RETRY_DELAY = realSeconds(1);

export interface PodWorkerCallbacks {
  /** Asks for a call of the worker's `sync`. */
  readonly requestSync: (uid: string) => void;
  readonly onStatus: (uid: string) => void;
  readonly onEnded: (uid: string) => void;
  readonly onRemoved: (uid: string) => void;
}

/** Recovers the probe results from a stored status, so that an agent's restart takes no pod out of its Services. */
function adoptedHealth(status: PodStatus): Map<string, ContainerHealth> {
  const health = new Map<string, ContainerHealth>();
  for (const { containerID, state, started = false, ready } of allContainerStatuses(status)) {
    if (containerID && state?.running) health.set(instanceIdOf(containerID), { started, ready });
  }
  return health;
}

const summaryOf = ({ phase, conditions }: PodStatus): string =>
  `${phase}, ${isConditionTrue(conditions, "Ready") ? "ready" : "not ready"}`;

/**
 * Runs one pod, like a worker in `pkg/kubelet/pod_workers.go`. Each sync makes a plan, and the actions of one plan at
 * a time run in the background.
 */
export class PodWorker {
  readonly state: PodState;
  readonly probes: PodProbes;
  /** The pod as the API has it. */
  desired: Pod;
  /** The part of the pod's status that the agent owns. Absent before the first sync. */
  status: PodStatus | undefined;

  private readonly uid: string;
  private readonly context: PodContext & { readonly config: WatchedConfig };
  private readonly setUp: PodSetUp;
  private task:
    { readonly actions: readonly PodAction[]; readonly abortController: AbortController } | undefined;

  constructor(
    pod: Pod,
    rejection: ReasonAndMessage | undefined,
    node: NodeContext,
    private readonly callbacks: PodWorkerCallbacks,
  ) {
    const { namespace, name, uid } = pod.metadata;
    const runtimeCache = new RuntimePodCache(pod.status);
    this.uid = uid;
    this.desired = pod;
    this.state = {
      pod: asLastAllocated(pod),
      resize: adoptedResize(pod),
      removedFromApi: false,
      startedAtMs: epochMsOf(pod.status.startTime ?? node.clock.now()),
      instances: runtimeCache.instances,
      health: adoptedHealth(pod.status),
      startStates: new Map(),
      volumes: "unmounted",
      syncedAtMs: node.clock.now().epochMs,
      rejection,
      ended: rejection !== undefined,
    };
    const config = node.objects.watchConfig(namespace, () => this.onConfigChange());
    const metrics = node.traits.hasNodeMetrics
      ? new PodMetrics(node.metrics, { namespace, name, uid })
      : undefined;
    const hasTokens = node.traits.requestsTokens && node.capabilities.hasContainerRoots;
    const tokens = hasTokens ? new PodTokens(pod, node, () => this.onConfigChange()) : undefined;
    this.context = { node, state: this.state, runtimeCache, config, metrics, tokens };
    this.setUp = new PodSetUp(this.context);
    this.probes = new PodProbes(this.context, () => {
      noteSync(this.state, node.clock.now());
      callbacks.requestSync(uid);
    });
  }

  /**
   * Takes a new version of the pod, from the watch or from a write's reply, whichever comes first. The watch's copy
   * replaces an equal one, because the informer holds that copy anyway.
   */
  update(pod: Pod): void {
    const { state } = this;
    const { metadata, spec } = state.pod;
    if (Number(pod.metadata.resourceVersion) < Number(metadata.resourceVersion)) return;
    this.desired = pod;
    state.pod = withAllocationOf(pod, state.pod);
    const images = new Map(allContainers(spec).map(({ name, image }) => [name, image]));
    for (const { name, image } of allContainers(pod.spec))
      if (images.get(name) !== image) state.startStates.delete(name);
    const same =
      spec.ephemeralContainers?.length === pod.spec.ephemeralContainers?.length &&
      sameJson(metadata.labels, pod.metadata.labels) &&
      sameJson(metadata.annotations, pod.metadata.annotations);
    if (!same && state.volumes === "current") state.volumes = "stale";
    if (pod.metadata.generation !== metadata.generation) noteSync(state, this.context.node.clock.now());
  }

  /** Replaces what is known of the pod's containers with the first report of a runtime that has just connected. */
  reset(report: RuntimePodReport): void {
    const { runtimeCache, node } = this.context;
    runtimeCache.reset(report, node.clock.now().epochMs);
    this.state.volumes =
      runtimeCache.sandbox?.running && report.containers.length > 0 ? "stale" : "unmounted";
    this.state.setUpBackOff = undefined;
  }

  /** Takes a change that the runtime has reported. */
  observe(report: RuntimePodReport): void {
    this.context.runtimeCache.apply(report);
    noteSync(this.state, this.context.node.clock.now());
    for (const { id, name, exit } of report.containers) {
      if (exit) this.probes.stop(id);
      if (exit?.reason === "OOMKilled") this.context.metrics?.countOomKill(name);
      if (exit?.systemOomPid) {
        const { events, node } = this.context.node;
        const message = `System OOM encountered, victim process: ${name}, pid: ${exit.systemOomPid}`;
        events.record(node(), warning("SystemOOM", message));
      }
    }
    if (!this.task) this.callbacks.requestSync(this.uid);
  }

  release(): void {
    this.context.config.close();
    this.context.tokens?.close();
  }

  interrupt(): void {
    this.task?.abortController.abort();
  }

  /**
   * Updates the status and starts the next actions. Gives the time until the next sync, if one is due without a
   * change.
   */
  sync(): Duration | undefined {
    const { node, state, runtimeCache } = this.context;
    const now = node.clock.now();
    if (!this.task) {
      state.sandbox = runtimeCache.sandbox;
      state.instances = runtimeCache.instances;
      this.probes.sync();
    }
    const { actions, wakeIn } = planPod(state, now);
    // The final status follows in a moment, so a partial one is not reported before it.
    if (actions.at(-1)?.type !== "finish") this.setStatus(podStatusOf(state, this.status, node.hostIp, now));

    if (this.task) {
      if (supersedes(actions, this.task.actions)) this.interrupt();
    } else if (actions.length > 0) {
      this.task = { actions, abortController: new AbortController() };
      void this.runActions(actions, this.task.abortController.signal);
    }
    return wakeIn;
  }

  private setStatus(status: PodStatus): void {
    const { log, statusDeduplicator } = this.context.node;
    const { pod } = this.state;
    const summary = summaryOf(status);
    if (!this.status || summary !== summaryOf(this.status)) log.info(logSubject(pod), summary);
    if (!sameJson(status, this.status)) this.status = statusDeduplicator.deduplicate(status);
    this.callbacks.onStatus(this.uid);
  }

  private async runActions(actions: readonly PodAction[], signal: AbortSignal): Promise<void> {
    const { clock, log } = this.context.node;
    try {
      for (const action of actions) {
        signal.throwIfAborted();
        if (action.type === "set-up") {
          const canStartContainers = await this.setUp.run();
          if (!canStartContainers) break;
        } else {
          await this.apply(action, signal);
        }
      }
      await this.holdBackReadiness(actions, signal);
    } catch (error) {
      if (!signal.aborted) log.warn({ err: error, ...logSubject(this.state.pod) }, "could not act on a pod");
      await clock.sleep(RETRY_DELAY, signal).catch(() => {});
    }
    this.task = undefined;
    this.callbacks.requestSync(this.uid);
  }

  /** Waits until the containers that have just been started may be reported as ready without a probe. */
  private async holdBackReadiness(actions: readonly PodAction[], signal: AbortSignal): Promise<void> {
    const { node, state, runtimeCache } = this.context;
    const { readyDelayMs } = node.traits;
    const names = actions.flatMap((action) =>
      action.type === "start" && isReadyOnStart(state, action.container) ? action.container.name : [],
    );
    if (readyDelayMs === 0 || names.length === 0) return;
    await node.clock.atMost(realMs(readyDelayMs), runtimeCache.waitUntilListening(names, signal));
    runtimeCache.forgetWait();
  }

  private async apply(action: Exclude<PodAction, { type: "set-up" }>, signal: AbortSignal): Promise<void> {
    const { context, state, uid } = this;
    const { node, runtimeCache } = context;
    switch (action.type) {
      case "start":
        return startContainer(context, action, signal);
      case "kill":
        return stopContainer(context, action, signal);
      case "wait":
        for (const event of action.events) recordPodEvent(context, event, action.container);
        return updateStartState(state, action.container, { waiting: action.cause });
      case "read-log-tail":
        return readLogTail(context, action.container, action.instance, signal);
      case "resize":
        return resizeContainers(context, action.containers);
      case "complete-resize":
        state.resize.inProgress = undefined;
        if (state.volumes === "current") state.volumes = "stale";
        return recordPodEvent(context, normal("ResizeCompleted", resizeCompletedMessage(state.pod)));
      case "fail":
        state.failure = action.cause;
        return recordPodEvent(context, normal(action.cause.reason, action.cause.message));
      case "terminate":
        this.probes.keepOnlyReadiness();
        return terminatePod(context, action.graceSeconds, signal);
      case "finish":
        if (runtimeCache.sandbox?.running) await node.runtime.stopSandbox(uid);
        // An evicted pod's logs go too, since they may be what filled the disk.
        if (state.failure?.reason === EVICTED) await node.runtime.removeSandbox(uid);
        state.ended = true;
        this.release();
        return this.callbacks.onEnded(uid);
      case "remove":
        if (runtimeCache.sandbox) await node.runtime.removeSandbox(uid);
        context.metrics?.remove();
        return this.callbacks.onRemoved(uid);
    }
  }

  /** Leaves a change to the pod's next sync, but retries at once whatever was waiting for a ConfigMap, Secret or claim. */
  private onConfigChange(): void {
    const { state } = this;
    const { syncFrequency, random, clock } = this.context.node;
    noteSourceChange(state, syncFrequency, random.fraction(), clock.now());
    state.setUpBackOff = undefined;
    for (const [name, startState] of state.startStates) {
      if (startState.waiting?.reason === "CreateContainerConfigError")
        state.startStates.set(name, { ...startState, retry: undefined });
    }
    this.callbacks.requestSync(this.uid);
  }
}
