import { isTerminating, sameJson } from "#kube/meta";
import { amountsOf, podRequests, qosClass } from "#kube/pod-resources";
import { isPodFinished, longRunningContainers } from "#kube/pods";
import type { Node, Pod } from "#kube/types";
import { updateStartState, instancesOf, type ReasonAndMessage, type PodState } from "../state/pod-state.ts";
import type { Admission } from "./admission.ts";

export interface ResizablePod {
  /** The pod as the API has it. `state.pod` is the same object unless a resize awaits allocation. */
  readonly desired: Pod;
  readonly state: PodState;
}

const RESIZABLE = ["memory", "cpu"];

function grows({ desired, state }: ResizablePod): boolean {
  const before = podRequests(state.pod.spec);
  const after = podRequests(desired.spec);
  return RESIZABLE.some((name) => (after[name] ?? 0) > (before[name] ?? 0));
}

const isGuaranteed = ({ desired }: ResizablePod): boolean => qosClass(desired.spec) === "Guaranteed";

/** Orders resizes that do not grow first, then by priority, then Guaranteed pods, then by time waited. */
const inAllocationOrder = (a: ResizablePod, b: ResizablePod): number =>
  Number(grows(a)) - Number(grows(b)) ||
  (b.desired.spec.priority ?? 0) - (a.desired.spec.priority ?? 0) ||
  Number(isGuaranteed(b)) - Number(isGuaranteed(a));

function infeasibleReasonOf(pod: Pod, node: Node): ReasonAndMessage | undefined {
  const requests = podRequests(pod.spec);
  const allocatable = amountsOf(node.status.allocatable);
  for (const name of RESIZABLE) {
    const requested = requests[name] ?? 0;
    const capacity = allocatable[name] ?? 0;
    if (requested <= capacity) continue;
    const message = `Node didn't have enough capacity: ${name}, requested: ${requested}, capacity: ${capacity}`;
    return { reason: "Infeasible", message };
  }
  return undefined;
}

function allocate({ desired, state }: ResizablePod): void {
  const before = longRunningContainers(state.pod.spec);
  const changed = longRunningContainers(desired.spec).filter(
    ({ resources }, at) => !sameJson(resources, before[at]?.resources),
  );
  state.pod = desired;
  // A new size may end a crash loop, so the container's back-off is reset.
  for (const container of changed) updateStartState(state, container, { restartBackOff: undefined });
  if (changed.some((container) => instancesOf(state, container).length > 0)) {
    state.resize.inProgress = { generation: desired.metadata.generation };
  }
}

/** The resizes that a node has not allocated yet, as in `pkg/kubelet/allocation/allocation_manager.go`. */
export class ResizeQueue {
  private readonly waiting = new Set<ResizablePod>();

  constructor(
    private readonly admission: Admission,
    private readonly node: () => Node,
    private readonly requestSync: (uid: string) => void,
  ) {}

  /** Queues a pod if it asks for a new size. Call this for every pod that changes. */
  add(pod: ResizablePod): void {
    if (pod.desired !== pod.state.pod) this.waiting.add(pod);
  }

  /**
   * Allocates the resizes that now fit, and marks the rest as pending. Call this whenever resources may have been
   * freed.
   */
  allocatePending(): void {
    for (const pod of [...this.waiting].sort(inAllocationOrder)) {
      const { desired, state } = pod;
      const isEnding =
        state.removedFromApi || state.ended || isPodFinished(desired) || isTerminating(desired);
      const wantsResize = !isEnding && desired !== state.pod;
      const reason = wantsResize ? this.pendingReasonOf(pod) : undefined;
      const pending = reason && { ...reason, generation: desired.metadata.generation };
      if (pending && sameJson(pending, state.resize.pending)) continue;
      state.resize.pending = pending;
      if (!pending) this.waiting.delete(pod);
      if (!pending && wantsResize) {
        allocate(pod);
        this.admission.release(desired.metadata.uid);
        this.admission.reserve(desired);
      }
      this.requestSync(desired.metadata.uid);
    }
  }

  private pendingReasonOf({ desired, state }: ResizablePod): ReasonAndMessage | undefined {
    const node = this.node();
    this.admission.release(desired.metadata.uid);
    const rejection = this.admission.rejectionOf(desired, node);
    this.admission.reserve(state.pod);
    return (
      infeasibleReasonOf(desired, node) ?? (rejection && { reason: "Deferred", message: rejection.message })
    );
  }
}
