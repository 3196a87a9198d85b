// The interfaces of filter and score plugins, and helpers for writing them.
// Upstream: pkg/scheduler/framework/interface.go.
import { sameJson } from "#kube/meta";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";

export const MAX_SCORE = 100;

/** A filter's reasons for refusing a node. The wording matches Kubernetes' events. */
export interface Refusal {
  readonly reasons: readonly string[];
  /** Whether preempting pods on the node could change the answer. */
  readonly resolvable: boolean;
}

export const resolvable = (reason: string): Refusal => ({ reasons: [reason], resolvable: true });
export const unresolvable = (reason: string): Refusal => ({ reasons: [reason], resolvable: false });

/** A filter plugin's rule, prepared for one pod. */
export interface NodeFilter {
  readonly check: (node: NodeInfo) => Refusal | undefined;
  /** The names of the only nodes that could pass, if the plugin can tell in advance. */
  readonly candidates?: ReadonlySet<string>;
  /**
   * Updates the filter's pod counts as if a pod were added to the node (1) or removed from it (-1). Upstream's
   * AddPod and RemovePod.
   */
  readonly adjustCounts?: (other: PodInfo, node: NodeInfo, sign: 1 | -1) => void;
}

/** A refusal of the pod itself: it can run on no node at all. */
export interface PodRefusal {
  readonly podRefusal: string;
}

/**
 * A cluster event that may make a pod schedulable. Pod events concern only pods that are bound, assumed or
 * nominated. `before` is absent for an addition, and `after` for a removal.
 */
export type ClusterChange =
  | { readonly type: "node"; readonly before?: NodeInfo; readonly after?: NodeInfo }
  | { readonly type: "pod"; readonly before?: PodInfo; readonly after?: PodInfo }
  /** A change to the claim with that key or, without a key, to a volume or a StorageClass. */
  | { readonly type: "storage"; readonly claimKey?: string }
  | { readonly type: "namespace-labels" };

export interface FilterPlugin {
  readonly name: string;
  /**
   * Prepares the rule for one pod, as upstream's PreFilter does. Returns undefined if the rule does not concern
   * the pod.
   */
  readonly prepare: (pod: PodInfo, state: ClusterState) => NodeFilter | PodRefusal | undefined;
  /**
   * Says which of the pods that this plugin refused should be tried again after a change: none, all, or those
   * that pass a test.
   */
  readonly queueingHint: (
    change: ClusterChange,
    state: ClusterState,
  ) => boolean | ((pod: PodInfo) => boolean);
}

export interface ScorePlugin {
  readonly name: string;
  readonly weight: number;
  /** Scores each node from 0 to MAX_SCORE. Returns undefined if the plugin does not concern the pod. */
  readonly score: (pod: PodInfo, nodes: readonly NodeInfo[], state: ClusterState) => number[] | undefined;
}

/** Whether the change adds or removes a node, or changes the part of one that `aspect` reads. */
export function nodeChanged(change: ClusterChange, aspect: (node: NodeInfo) => unknown): boolean {
  if (change.type !== "node") return false;
  const { before, after } = change;
  return !before || !after || !sameJson(aspect(before), aspect(after));
}

/** The node that the change adds, or whose part that `aspect` reads has changed. */
export const addedOrChangedNode = (
  change: ClusterChange,
  aspect: (node: NodeInfo) => unknown,
): NodeInfo | undefined => (change.type === "node" && nodeChanged(change, aspect) ? change.after : undefined);

export const labelsOf = ({ node }: NodeInfo): unknown => node.metadata.labels;

export function maxOf(values: readonly number[]): number {
  let most = -Infinity;
  for (const value of values) if (value > most) most = value;
  return most;
}

export function minOf(values: readonly number[]): number {
  let least = Infinity;
  for (const value of values) if (value < least) least = value;
  return least;
}

/** Scales the values so that the highest is MAX_SCORE. */
export function scaleToHighest(values: readonly number[]): number[] {
  const top = maxOf(values);
  return values.map((value) => (top === 0 ? 0 : Math.floor((MAX_SCORE * value) / top)));
}
