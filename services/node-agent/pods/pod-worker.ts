import { epochMsOf, realMs, realSeconds, type Duration } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { isConditionTrue } from "#kube/conditions";
import { logSubject } from "#kube/log-subject";
import { sameJson } from "#kube/meta";
import { allContainers } from "#kube/pods";
import { shareParts } from "#kube/share-parts";
import type { Pod, PodStatus } from "#kube/types";
import { readLogTail } from "../actions/read-log-tail.ts";
import { resizeContainers } from "../actions/resize-containers.ts";
import { PodSetUp } from "../actions/set-up.ts";
import { startContainer } from "../actions/start-container.ts";
import { stopContainer, terminatePod } from "../actions/stop-containers.ts";
import type { WatchedConfig } from "../cluster-objects.ts";
import { PodProbes } from "../probes/pod-probes.ts";
import {
  adoptedResize,
  asLastAllocated,
  resizeCompletedMessage,
  withAllocationOf,
} from "../resources/resize.ts";
import { PodView, type PodReport } from "../runtime/pod-view.ts";
import { allContainerStatuses, runIdOf } from "../runtime/runs.ts";
import { podStatusOf } from "../status/pod-status.ts";
import { isReadyOnStart, planPod, supersedes, type PodAction } from "./plan-pod.ts";
import { announce, type NodeContext, type PodContext } from "./pod-context.ts";
import { PodMetrics } from "./pod-metrics.ts";
import { noteOn, type Cause, type Health, type PodState } from "./pod-state.ts";

const PAUSE_AFTER_FAILURE = realSeconds(1);
/** A hollow pod that runs within this time never reports `ContainerCreating`: a quarter of its writes. */
const HOLLOW_START = realSeconds(1);

/** Only a model for the next status, of whichever pod, to share its parts with. */
let latestStatus: PodStatus | undefined;

export interface WorkerOwner {
  /** Asks for a call of `pass`. */
  readonly wake: (uid: string) => void;
  readonly onStatus: (uid: string, delay?: Duration) => void;
  readonly onEnded: (uid: string) => void;
  readonly onRemoved: (uid: string) => void;
}

/** What an earlier agent's probes had found, so that its restart takes no pod out of its Services. */
function adoptedHealth(status: PodStatus): Map<string, Health> {
  const health = new Map<string, Health>();
  for (const { containerID, state, started = false, ready } of allContainerStatuses(status)) {
    if (containerID && state?.running) health.set(runIdOf(containerID), { started, ready });
  }
  return health;
}

const summaryOf = ({ phase, conditions }: PodStatus): string =>
  `${phase}, ${isConditionTrue(conditions, "Ready") ? "ready" : "not ready"}`;

/** Runs one pod: it plans, and carries out one plan at a time in the background. */
export class PodWorker {
  readonly state: PodState;
  readonly probes: PodProbes;
  /** The pod as the API has it. */
  wanted: Pod;
  /** The part of the pod's status that the agent owns. Absent before the first pass. */
  status: PodStatus | undefined;

  private readonly uid: string;
  private readonly context: PodContext & { readonly config: WatchedConfig };
  private readonly setUp: PodSetUp;
  private task: { readonly actions: readonly PodAction[]; readonly control: AbortController } | undefined;

  constructor(
    pod: Pod,
    rejection: Cause | undefined,
    node: NodeContext,
    private readonly owner: WorkerOwner,
  ) {
    const { namespace, name, uid } = pod.metadata;
    const view = new PodView(pod.status);
    this.uid = uid;
    this.wanted = pod;
    this.state = {
      pod: asLastAllocated(pod),
      resize: adoptedResize(pod),
      gone: false,
      startedAtMs: epochMsOf(pod.status.startTime ?? node.clock.now()),
      runs: view.runs,
      health: adoptedHealth(pod.status),
      notes: new Map(),
      volumes: "unmounted",
      rejection,
      ended: rejection !== undefined,
    };
    const config = node.objects.watchConfig(namespace, () => this.onConfigChange());
    const metrics = node.hollow ? undefined : new PodMetrics(node.metrics, { namespace, name, uid });
    this.context = { node, state: this.state, view, config, metrics };
    this.setUp = new PodSetUp(this.context);
    this.probes = new PodProbes(this.context, () => owner.wake(uid));
  }

  /** Takes the pod from the feed or from a write's reply, whichever comes first. The feed's copy replaces an equal one. */
  update(pod: Pod): void {
    const { state } = this;
    const { metadata, spec } = state.pod;
    if (Number(pod.metadata.resourceVersion) < Number(metadata.resourceVersion)) return;
    this.wanted = pod;
    state.pod = withAllocationOf(pod, state.pod);
    const images = new Map(allContainers(spec).map(({ name, image }) => [name, image]));
    for (const { name, image } of allContainers(pod.spec))
      if (images.get(name) !== image) state.notes.delete(name);
    const same =
      spec.ephemeralContainers?.length === pod.spec.ephemeralContainers?.length &&
      sameJson(metadata.labels, pod.metadata.labels) &&
      sameJson(metadata.annotations, pod.metadata.annotations);
    if (!same && state.volumes === "current") state.volumes = "stale";
  }

  /** For all that a newly reached runtime has of this pod. */
  reset(report: PodReport): void {
    const { view, node } = this.context;
    view.reset(report, node.clock.now().epochMs);
    this.state.volumes = view.sandbox?.running && report.containers.length > 0 ? "stale" : "unmounted";
    this.state.setUpBackOff = undefined;
  }

  observe(report: PodReport): void {
    this.context.view.apply(report);
    for (const { id, name, exit } of report.containers) {
      if (exit) this.probes.stop(id);
      if (exit?.reason === "OOMKilled") this.context.metrics?.countOomKill(name);
      if (exit?.systemOomPid) {
        const { events, node } = this.context.node;
        const message = `System OOM encountered, victim process: ${name}, pid: ${exit.systemOomPid}`;
        events.record(node(), warning("SystemOOM", message));
      }
    }
    if (!this.task) this.owner.wake(this.uid);
  }

  release(): void {
    this.context.config.close();
  }

  interrupt(): void {
    this.task?.control.abort();
  }

  /** Returns when the next pass is due, if nothing happens before. */
  pass(): Duration | undefined {
    const { node, state, view } = this.context;
    const now = node.clock.now();
    if (!this.task) {
      state.sandbox = view.sandbox;
      state.runs = view.runs;
      this.probes.follow();
    }
    const { actions, wakeIn } = planPod(state, now);
    // The final status follows in a moment, and should not be preceded by half of itself.
    if (actions.at(-1)?.type !== "finish") this.publish(podStatusOf(state, this.status, node.hostIp, now));

    if (this.task) {
      if (supersedes(actions, this.task.actions)) this.interrupt();
    } else if (actions.length > 0) {
      this.task = { actions, control: new AbortController() };
      void this.carryOut(actions, this.task.control.signal);
    }
    return wakeIn;
  }

  private publish(status: PodStatus): void {
    const [before, now] = [this.status && summaryOf(this.status), summaryOf(status)];
    if (before !== now) this.context.node.log.info(logSubject(this.state.pod), now);
    this.status = latestStatus = sameJson(status, this.status)
      ? this.status
      : shareParts(status, latestStatus);
    const isPassing =
      this.context.node.hollow && status.phase === "Pending" && !this.state.pod.status.startTime;
    this.owner.onStatus(this.uid, isPassing ? HOLLOW_START : undefined);
  }

  private async carryOut(actions: readonly PodAction[], signal: AbortSignal): Promise<void> {
    const { clock, log, settleMs } = this.context.node;
    try {
      for (const action of actions) {
        signal.throwIfAborted();
        if (action.type !== "set-up") await this.apply(action, signal);
        else if (!(await this.setUp.run())) break;
      }
      if (settleMs > 0 && actions.some((action) => isReadyOnStart(this.state, action))) {
        await clock.sleep(realMs(settleMs), signal);
      }
    } catch (error) {
      if (!signal.aborted) log.warn({ err: error, ...logSubject(this.state.pod) }, "could not act on a pod");
      await clock.sleep(PAUSE_AFTER_FAILURE, signal).catch(() => {});
    }
    this.task = undefined;
    this.owner.wake(this.uid);
  }

  private async apply(action: Exclude<PodAction, { type: "set-up" }>, signal: AbortSignal): Promise<void> {
    const { context, state, uid } = this;
    const { node, view } = context;
    switch (action.type) {
      case "start":
        return startContainer(context, action, signal);
      case "kill":
        return stopContainer(context, action, signal);
      case "wait":
        for (const event of action.events) announce(context, event, action.container);
        return noteOn(state, action.container, { waiting: action.cause });
      case "read-log-tail":
        return readLogTail(context, action.container, action.run, signal);
      case "resize":
        return resizeContainers(context, action.containers);
      case "complete-resize":
        state.resize.inProgress = undefined;
        if (state.volumes === "current") state.volumes = "stale";
        return announce(context, normal("ResizeCompleted", resizeCompletedMessage(state.pod)));
      case "fail":
        state.failure = action.cause;
        return announce(context, normal(action.cause.reason, action.cause.message));
      case "terminate":
        this.probes.keepOnlyReadiness();
        return terminatePod(context, action.graceSeconds, signal);
      case "finish":
        if (view.sandbox?.running) await node.runtime.stopSandbox(uid);
        // An evicted pod's logs go too, since they may be what filled the disk.
        if (state.eviction) await node.runtime.removeSandbox(uid);
        state.ended = true;
        context.config.close();
        return this.owner.onEnded(uid);
      case "remove":
        if (view.sandbox) await node.runtime.removeSandbox(uid);
        context.metrics?.remove();
        return this.owner.onRemoved(uid);
    }
  }

  /** What was waiting for a ConfigMap or Secret tries again at once. */
  private onConfigChange(): void {
    const { state } = this;
    if (state.volumes === "current") state.volumes = "stale";
    state.setUpBackOff = undefined;
    for (const [name, notes] of state.notes) {
      if (notes.waiting?.reason === "CreateContainerConfigError")
        state.notes.set(name, { ...notes, retry: undefined });
    }
    this.owner.wake(this.uid);
  }
}
