// The types of a scan: what it observes, what it keeps for the next scan, and the actions that it may decide on.
import type { Moment } from "#base/time";
import type { EventNote } from "#component/event-recorder";
import type { DaemonSet, Node, Pod } from "#kube/types";
import type { NodeAutoscalerConfig, NodePool } from "#protocol/settings/cluster-config";
import type { ManagedNode } from "#protocol/messages/supervision";
import type { Lookups } from "#scheduling/state/cluster-state";

export interface ScanObservation {
  readonly settings: NodeAutoscalerConfig;
  readonly pools: readonly NodePool[];
  readonly members: readonly ManagedNode[];
  readonly nodes: readonly Node[];
  readonly pods: readonly Pod[];
  readonly daemonSets: readonly DaemonSet[];
  readonly lookups: Lookups;
  /** The nodes that are being removed, and whether each had pods to evict. */
  readonly leaving: ReadonlyMap<string, "empty" | "draining">;
  readonly lastFailedRemoval?: Moment;
}

export interface Backoff {
  readonly since: Moment;
  readonly seconds: number;
}

/**
 * The state that one scan passes to the next. It is kept only in this process, so a restart resets every timer,
 * as in cluster-autoscaler.
 */
export interface ScanHistory {
  readonly lastScaleUp?: Moment;
  /** The moment since which each node has been unneeded, by node name. */
  readonly unneededSince: ReadonlyMap<string, Moment>;
  /** The moment since which each machine has been without a Node object, by node name. */
  readonly awaitedSince: ReadonlyMap<string, Moment>;
  /** The scale-up back-offs, by `nodeGroupKey`. */
  readonly backoffs: ReadonlyMap<string, Backoff>;
}

export const NO_HISTORY: ScanHistory = {
  unneededSince: new Map(),
  awaitedSince: new Map(),
  backoffs: new Map(),
};

export const nodeGroupKey = (pool: string | undefined, zone: string): string => `${pool}/${zone}`;

export interface ScaleUp {
  readonly type: "scale-up";
  readonly pool: NodePool;
  readonly from: number;
  /** The zone of each new node. */
  readonly zones: readonly string[];
  readonly pods: readonly Pod[];
}

export interface ScaleDown {
  readonly type: "scale-down";
  readonly node: Node;
  readonly utilization: number;
  /** The node's pods that need another node. */
  readonly pods: readonly Pod[];
}

export type ScanAction =
  | ScaleUp
  | ScaleDown
  /** Removes a machine that never registered. */
  | { readonly type: "abandon"; readonly name: string }
  /** Deletes a Node whose machine is gone. */
  | { readonly type: "delete-node"; readonly node: Node }
  | { readonly type: "taint"; readonly node: Node; readonly key: TaintKey; readonly on: boolean }
  /** Records an event on the pod or, without one, on the autoscaler itself. */
  | { readonly type: "event"; readonly pod?: Pod; readonly note: EventNote };

export const DELETION_TAINT = "ToBeDeletedByClusterAutoscaler";
export const CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler";
export type TaintKey = typeof DELETION_TAINT | typeof CANDIDATE_TAINT;

/** Reads one of cluster-autoscaler's annotations, given its name without the prefix. */
export const annotation = ({ metadata }: Node | Pod, name: string): string | undefined =>
  metadata.annotations?.[`cluster-autoscaler.kubernetes.io/${name}`];
