import { isTerminating } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import type { Node, Pod } from "#kube/types";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import type { ClusterChange } from "#scheduling/plugins/plugin";
import { FILTERS } from "#scheduling/plugins/profile";
import type { ClusterState } from "#scheduling/state/cluster-state";
import { podInfoLike, type PodInfo } from "#scheduling/state/pod-info";
import type { SchedulingQueue } from "./queue/scheduling-queue.ts";

const isOursToSchedule = (pod: Pod): boolean =>
  (pod.spec.schedulerName ?? DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER && !isTerminating(pod);

/** Applies each change to the cluster state and the queue, and requeues the unschedulable pods that it could help. */
export class StateUpdater {
  /** The pod that changed last. A new pod is often its replica. */
  private latest: PodInfo | undefined;

  constructor(
    private readonly state: ClusterState,
    private readonly queue: SchedulingQueue,
  ) {}

  setNode(node: Node): void {
    const before = this.state.node(node.metadata.name);
    this.requeueAfter({ type: "node", before, after: this.state.setNode(node) });
  }

  removeNode(name: string): void {
    const before = this.state.node(name);
    this.state.removeNode(name);
    this.requeueAfter({ type: "node", before });
  }

  setPod(pod: Pod): void {
    const { nodeName } = pod.spec;
    if (isPodFinished(pod) || (!nodeName && !isOursToSchedule(pod))) return this.removePod(pod.metadata.uid);
    const info = podInfoLike(pod, this.state.placementOf(pod.metadata.uid)?.info ?? this.latest);
    this.latest = info;
    if (nodeName) {
      this.queue.remove(info.uid);
      return this.place(info, nodeName);
    }
    // A new leader learns nominations from the status. After that, its own are newer.
    const known = this.queue.get(info.uid) !== undefined;
    this.nominate(info, known ? this.state.nominationOf(info.uid)?.nodeName : pod.status.nominatedNodeName);
    this.queue.put(info);
  }

  removePod(uid: string): void {
    this.queue.remove(uid);
    const nomination = this.state.nominationOf(uid);
    if (nomination) this.nominate(nomination.info, undefined);
    this.unplace(uid);
  }

  place(info: PodInfo, nodeName: string): void {
    if (this.state.nominationOf(info.uid)?.nodeName !== nodeName) this.nominate(info, undefined);
    // Someone else may have bound a pod that we assumed on another node.
    if (this.state.placementOf(info.uid)?.nodeName !== nodeName) this.unplace(info.uid);
    const before = this.state.placementOf(info.uid)?.info;
    this.state.place(info, nodeName);
    this.requeueAfter({ type: "pod", before, after: info });
  }

  unplace(uid: string): void {
    const before = this.state.placementOf(uid)?.info;
    if (!before) return;
    this.state.unplace(uid);
    this.requeueAfter({ type: "pod", before });
  }

  /**
   * Sets or clears a pod's nomination. A nomination reserves room, so clearing one counts as a pod leaving the
   * node.
   */
  nominate(info: PodInfo, nodeName: string | undefined): void {
    const before = this.state.nominationOf(info.uid);
    this.state.nominate(info, nodeName);
    if (before && before.nodeName !== nodeName) this.requeueAfter({ type: "pod", before: before.info });
  }

  noteNamespaceLabels(): void {
    this.state.counts.forget();
    this.requeueAfter({ type: "namespace-labels" });
  }

  requeueAfter(change: ClusterChange): void {
    // No filter's refusal says anything about a node that it has not seen.
    const newNode = change.type === "node" && !change.before;
    for (const { name, queueingHint } of FILTERS) {
      if (!this.queue.hasUnschedulable(name)) continue;
      const which = newNode || queueingHint(change, this.state);
      if (which) this.queue.requeue(name, which === true ? () => true : which);
    }
  }
}
