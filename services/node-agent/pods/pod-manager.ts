import type { Duration } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { warning } from "#component/event-recorder";
import { Mailbox } from "#component/mailbox";
import type { ObjectCache, ObjectChange } from "#component/object-cache";
import { isTerminating, sameJson, type ObjectName } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import type { Pod, PodStatus } from "#kube/types";
import type { ContainerStatus, RuntimeChange, SandboxStatus } from "#proto/node";
import type { ProbeStreak } from "#protocol/messages/probe-streak";
import { EVICTED, type Eviction } from "../eviction/evictions.ts";
import type { PressureCondition } from "../eviction/thresholds.ts";
import type { RuntimePodReport } from "../runtime/runtime-pod-cache.ts";
import { awaitsDeletion, StatusWriter } from "../status/status-writer.ts";
import { MIN_GRACE_MS } from "./actions/stop-containers.ts";
import { Admission } from "./admission.ts";
import type { NodeContext } from "./pod-context.ts";
import { PodWorker, type PodWorkerCallbacks } from "./pod-worker.ts";
import { ResizeQueue } from "./resize-queue.ts";

const EMPTY_REPORT: RuntimePodReport = { containers: [] };

function reportsByPod({ sandboxes, containers }: RuntimeChange): Map<string, RuntimePodReport> {
  const reports = new Map<string, { sandbox?: SandboxStatus; containers: ContainerStatus[] }>();
  for (const sandbox of sandboxes) reports.set(sandbox.podUid, { sandbox, containers: [] });
  for (const container of containers) {
    const report = reports.get(container.podUid) ?? { containers: [] };
    report.containers.push(container);
    reports.set(container.podUid, report);
  }
  return reports;
}

/** Orders pods that have already started first, so that a new pod cannot take their resources, and then by age. */
const inAdmissionOrder = (a: Pod, b: Pod): number =>
  Number(!a.status.startTime) - Number(!b.status.startTime) ||
  a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp);

/**
 * Whether the change leaves the pod's containers and their statuses as they are, as when the agent's own write comes
 * back. A kubelet does not sync the pod for these either (`pkg/kubelet/config/config.go`).
 */
const changesOnlyStatus = (before: Pod, after: Pod): boolean =>
  !isPodFinished(after) &&
  !isTerminating(after) &&
  !after.spec.readinessGates &&
  before.metadata.generation === after.metadata.generation &&
  sameJson(before.spec, after.spec) &&
  sameJson(before.metadata.labels, after.metadata.labels) &&
  sameJson(before.metadata.annotations, after.metadata.annotations);

/** Admits the node's pods, gives each a worker, and passes it the changes from the API and the runtime. */
export class PodManager {
  private readonly workers = new Map<string, PodWorker>();
  /** The sandboxes and containers of pods that were deleted while no agent ran, by pod UID. */
  private readonly orphans = new Map<string, RuntimePodReport>();
  private readonly admission = new Admission();
  private readonly resizes: ResizeQueue;
  private readonly mailbox: Mailbox;
  private readonly statusWriter: StatusWriter;
  private readonly workerCallbacks: PodWorkerCallbacks;
  private runtimeUp = false;

  /** `pods` must already hold all of the node's pods: whatever else the runtime has is killed. */
  constructor(
    private readonly pods: ObjectCache<Pod>,
    api: ApiClient,
    private readonly context: NodeContext,
  ) {
    this.mailbox = new Mailbox({ name: "pod-worker", handle: (uid) => this.sync(uid) }, context);
    this.statusWriter = new StatusWriter(api, (uid) => this.workers.get(uid), context);
    this.resizes = new ResizeQueue(this.admission, context.node, (uid) => this.mailbox.add(uid));
    this.workerCallbacks = {
      requestSync: (uid) => this.mailbox.add(uid),
      onStatus: (uid) => this.statusWriter.add(uid),
      onEnded: (uid) => {
        this.admission.release(uid);
        this.resizes.allocatePending();
      },
      onRemoved: (uid) => this.workers.delete(uid),
    };
    for (const pod of pods.list().sort(inAdmissionOrder)) this.resizes.add(this.admit(pod));
    this.resizes.allocatePending();
    pods.onChange((change) => this.onPodChange(change));
  }

  /** Gives a pod's current status, which may be ahead of the API's. Undefined for a pod that is not on this node. */
  statusOf(name: ObjectName): PodStatus | undefined {
    const pod = this.pods.get(name);
    return pod && (this.workers.get(pod.metadata.uid)?.status ?? pod.status);
  }

  probesOf(podUid: string): readonly ProbeStreak[] {
    return this.workers.get(podUid)?.probes.history ?? [];
  }

  activePods(): Pod[] {
    return [...this.workers.values()].flatMap(({ state }) => (state.ended ? [] : [state.pod]));
  }

  get runningPodCount(): number {
    return [...this.workers.values()].filter(({ state }) => !state.ended && state.sandbox?.running).length;
  }

  /** Whether the API has the final status of every pod. */
  get hasReportedAll(): boolean {
    return [...this.workers.values()].every(
      ({ state }) => state.removedFromApi || (isPodFinished(state.pod) && !awaitsDeletion(state.pod)),
    );
  }

  rejectNewPods(): void {
    this.admission.isShuttingDown = true;
  }

  evict(
    { pod: { metadata }, message, graceSeconds, isDisruption }: Omit<Eviction, "signal">,
    reason = EVICTED,
  ): void {
    const state = this.workers.get(metadata.uid)?.state;
    if (!state || state.ended) return;
    state.failure = { reason, message };
    state.eviction = { graceSeconds, isDisruption };
    this.mailbox.add(metadata.uid);
  }

  setPressures(pressures: readonly PressureCondition[]): void {
    this.admission.pressures = pressures;
    this.resizes.allocatePending();
  }

  onRuntimeUp(snapshot: RuntimeChange): void {
    const reports = reportsByPod(snapshot);
    this.runtimeUp = true;
    this.orphans.clear();
    for (const [uid, worker] of this.workers) worker.reset(reports.get(uid) ?? EMPTY_REPORT);
    for (const [uid, report] of reports) if (!this.workers.has(uid)) this.orphans.set(uid, report);
    for (const uid of [...this.workers.keys(), ...this.orphans.keys()]) this.mailbox.add(uid);
  }

  onRuntimeChange(change: RuntimeChange): void {
    for (const [uid, report] of reportsByPod(change)) this.workers.get(uid)?.observe(report);
  }

  onRuntimeDown(): void {
    this.runtimeUp = false;
    for (const worker of this.workers.values()) worker.interrupt();
  }

  release(): void {
    this.mailbox.stop();
    this.statusWriter.stop();
    for (const worker of this.workers.values()) worker.release();
  }

  private onPodChange({ object: pod, before, after, storedAtMs }: ObjectChange<Pod>): void {
    const { uid } = pod.metadata;
    const worker = this.workers.get(uid) ?? (after && this.admit(after));
    if (!worker) return;
    worker.update(pod);
    worker.state.removedFromApi = !after;
    // From this moment on, the scheduler may give the pod's resources to another.
    if (!after || isPodFinished(pod)) this.admission.release(uid);
    this.resizes.add(worker);
    this.resizes.allocatePending();
    // The writer puts the status right if someone else has changed it.
    if (before && after && changesOnlyStatus(before, after)) this.statusWriter.add(uid);
    else this.mailbox.add(uid, storedAtMs);
  }

  private admit(pod: Pod): PodWorker {
    const isNew = !pod.status.startTime && !isPodFinished(pod) && !isTerminating(pod);
    const rejection = isNew ? this.admission.rejectionOf(pod, this.context.node()) : undefined;
    if (rejection) this.context.events.record(pod, warning(rejection.reason, rejection.message));

    const worker = new PodWorker(pod, rejection, this.context, this.workerCallbacks);
    if (!rejection && !isPodFinished(pod)) this.admission.reserve(worker.state.pod);
    if (this.runtimeUp) worker.reset(EMPTY_REPORT);
    this.workers.set(pod.metadata.uid, worker);
    return worker;
  }

  private async sync(uid: string): Promise<Duration | undefined> {
    if (!this.runtimeUp) return undefined;
    const orphan = this.orphans.get(uid);
    if (!orphan) return this.workers.get(uid)?.sync();

    const { runtime } = this.context;
    const running = orphan.containers.filter(({ exit }) => !exit);
    await Promise.allSettled(running.map(({ id }) => runtime.stopContainer(id, MIN_GRACE_MS)));
    await runtime.removeSandbox(uid);
    this.orphans.delete(uid);
    return undefined;
  }
}
