// Decides which nodes get a new daemon pod, and which daemon pods are deleted.
// Upstream: pkg/controller/daemon/daemon_controller.go and pkg/controller/daemon/update.go.
import { resolveCount } from "#kube/int-or-percent";
import { isTerminating } from "#kube/meta";
import { isPodActive, isPodReady } from "#kube/pods";
import type { DaemonSet, Pod } from "#kube/types";
import type { NodeFit } from "./placement.ts";

/** A node, with one DaemonSet's pods on it. */
export interface DaemonNode {
  readonly nodeName: string;
  readonly fit: NodeFit;
  /** The DaemonSet's pods for this node: bound ones first, then by age. */
  readonly pods: readonly Pod[];
}

/** A DaemonSet and its pods on every node, as one pass sees them. */
export interface DaemonSetState {
  readonly set: DaemonSet;
  readonly daemonNodes: readonly DaemonNode[];
  readonly isUpdated: (pod: Pod) => boolean;
  readonly isAvailable: (pod: Pod) => boolean;
}

export interface Changes {
  readonly createOn: readonly string[];
  readonly toDelete: readonly Pod[];
}

const NO_CHANGES: Changes = { createOn: [], toDelete: [] };

function limitsOf({ set, daemonNodes }: DaemonSetState): { surge: number; unavailable: number } {
  const { type, rollingUpdate: { maxSurge = 0, maxUnavailable = 1 } = {} } = set.spec.updateStrategy ?? {};
  const desired = daemonNodes.filter(({ fit }) => fit === "wanted").length;
  const surge = type === "OnDelete" ? 0 : resolveCount(maxSurge, desired, "up");
  return { surge, unavailable: Math.max(1, resolveCount(maxUnavailable, desired, "up")) };
}

/** A node's oldest active pod of the current revision, and of any other. */
function versionsOn({ isUpdated }: DaemonSetState, { pods }: DaemonNode): { updated?: Pod; outdated?: Pod } {
  const active = pods.filter(isPodActive);
  return { updated: active.find(isUpdated), outdated: active.find((pod) => !isUpdated(pod)) };
}

/**
 * The pods that stay on a node. In a surge the old pod stays beside the new one while it is ready and the new
 * one is not yet available.
 */
function keptOn(state: DaemonSetState, daemonNode: DaemonNode, surging: boolean): (Pod | undefined)[] {
  if (!surging) return [daemonNode.pods.find(isPodActive)];
  const { updated, outdated } = versionsOn(state, daemonNode);
  const isReplaced = updated && outdated && (!isPodReady(outdated) || state.isAvailable(updated));
  return isReplaced ? [updated] : [updated, outdated];
}

/** The changes that leave one pod on each node that should have one, and none elsewhere. */
export function manageNodes(state: DaemonSetState): Changes {
  const surging = limitsOf(state).surge > 0;
  // Without a surge, a node's next pod waits until its last has stopped.
  const isVacant = ({ pods }: DaemonNode): boolean =>
    surging ? pods.every(isTerminating) : pods.length === 0;
  return {
    createOn: state.daemonNodes
      .filter((daemonNode) => daemonNode.fit === "wanted" && isVacant(daemonNode))
      .map(({ nodeName }) => nodeName),
    toDelete: state.daemonNodes.flatMap((daemonNode) => {
      if (daemonNode.fit === "unwanted") return daemonNode.pods.filter((pod) => !isTerminating(pod));
      const kept = keptOn(state, daemonNode, surging);
      return daemonNode.pods.filter((pod) => isPodActive(pod) && !kept.includes(pod));
    }),
  };
}

/**
 * The next step of a rolling update, once `manageNodes` has nothing to do. Unavailable old pods are replaced at
 * once, whatever the limits.
 */
export function rollingUpdateStep(state: DaemonSetState): Changes {
  const { set, isAvailable } = state;
  if (set.spec.updateStrategy?.type === "OnDelete") return NO_CHANGES;
  const { surge, unavailable } = limitsOf(state);
  const daemonNodes = state.daemonNodes
    .filter(({ fit, pods }) => fit === "wanted" || pods.length > 0)
    .map((daemonNode) => ({ ...daemonNode, ...versionsOn(state, daemonNode) }));
  const waiting = daemonNodes.flatMap(({ updated, outdated, ...daemonNode }) =>
    outdated && !updated ? [{ ...daemonNode, outdated }] : [],
  );
  const next = (among: typeof waiting, room: number): typeof waiting => [
    ...among.filter(({ outdated }) => !isAvailable(outdated)),
    ...among.filter(({ outdated }) => isAvailable(outdated)).slice(0, Math.max(0, room)),
  ];

  if (surge === 0) {
    const down = daemonNodes.filter(
      ({ pods }) => !pods.some((pod) => isPodActive(pod) && isAvailable(pod)),
    ).length;
    return { createOn: [], toDelete: next(waiting, unavailable - down).map(({ outdated }) => outdated) };
  }
  const doubled = daemonNodes.filter(({ updated, outdated }) => updated && outdated).length;
  const replaceable = waiting.filter(({ fit }) => fit === "wanted");
  return {
    createOn: next(replaceable, surge - doubled).map(({ nodeName }) => nodeName),
    toDelete: waiting.filter(({ fit }) => fit !== "wanted").map(({ outdated }) => outdated),
  };
}
