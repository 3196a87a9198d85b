import { isTerminating, sameJson } from "#kube/meta";
import { amountsOf, podRequests, qosClass } from "#kube/pod-resources";
import { isPodFinished, lastingContainers } from "#kube/pods";
import type { Node, Pod } from "#kube/types";
import type { Admission } from "../pods/admission.ts";
import { noteOn, runsOf, type Cause, type PodState } from "../pods/pod-state.ts";

export interface Resizable {
  /** As the API has it. `state.pod` is the same object unless a resize awaits allocation. */
  readonly wanted: Pod;
  readonly state: PodState;
}

const RESIZABLE = ["memory", "cpu"];

function grows({ wanted, state }: Resizable): boolean {
  const [after, before] = [podRequests(wanted.spec), podRequests(state.pod.spec)];
  return RESIZABLE.some((name) => (after[name] ?? 0) > (before[name] ?? 0));
}

const isGuaranteed = ({ wanted }: Resizable): boolean => qosClass(wanted.spec) === "Guaranteed";

/** Those that free room go first. Among equals, a stable sort favours the one that has waited longest. */
const inTurn = (a: Resizable, b: Resizable): number =>
  Number(grows(a)) - Number(grows(b)) ||
  (b.wanted.spec.priority ?? 0) - (a.wanted.spec.priority ?? 0) ||
  Number(isGuaranteed(b)) - Number(isGuaranteed(a));

function neverFits(pod: Pod, node: Node): Cause | undefined {
  const [requests, allocatable] = [podRequests(pod.spec), amountsOf(node.status.allocatable)];
  for (const name of RESIZABLE) {
    const [requested = 0, capacity = 0] = [requests[name], allocatable[name]];
    if (requested <= capacity) continue;
    const message = `Node didn't have enough capacity: ${name}, requested: ${requested}, capacity: ${capacity}`;
    return { reason: "Infeasible", message };
  }
  return undefined;
}

function allocate({ wanted, state }: Resizable): void {
  const before = lastingContainers(state.pod.spec);
  const changed = lastingContainers(wanted.spec).filter(
    ({ resources }, at) => !sameJson(resources, before[at]?.resources),
  );
  state.pod = wanted;
  // A new size may be the cure for a crash loop, so its back-off starts afresh.
  for (const container of changed) noteOn(state, container, { restartBackOff: undefined });
  if (changed.some((container) => runsOf(state, container).length > 0)) {
    state.resize.inProgress = { generation: wanted.metadata.generation };
  }
}

/** The resizes that a node has yet to make room for. */
export class ResizeQueue {
  private readonly waiting = new Set<Resizable>();

  constructor(
    private readonly admission: Admission,
    private readonly node: () => Node,
    private readonly wake: (uid: string) => void,
  ) {}

  /** To be called for each pod that changes. */
  note(pod: Resizable): void {
    if (pod.wanted !== pod.state.pod) this.waiting.add(pod);
  }

  /** To be called whenever the node may have more room. */
  settle(): void {
    for (const pod of [...this.waiting].sort(inTurn)) {
      const { wanted, state } = pod;
      const isOver = state.gone || state.ended || isPodFinished(wanted) || isTerminating(wanted);
      const isAsked = !isOver && wanted !== state.pod;
      const obstacle = isAsked ? this.obstacleTo(pod) : undefined;
      const pending = obstacle && { ...obstacle, generation: wanted.metadata.generation };
      if (pending && sameJson(pending, state.resize.pending)) continue;
      state.resize.pending = pending;
      if (!pending) this.waiting.delete(pod);
      if (!pending && isAsked) {
        allocate(pod);
        this.admission.release(wanted.metadata.uid);
        this.admission.hold(wanted);
      }
      this.wake(wanted.metadata.uid);
    }
  }

  private obstacleTo({ wanted, state }: Resizable): Cause | undefined {
    const node = this.node();
    this.admission.release(wanted.metadata.uid);
    const objection = this.admission.objectionTo(wanted, node);
    this.admission.hold(state.pod);
    return neverFits(wanted, node) ?? (objection && { reason: "Deferred", message: objection.message });
  }
}
