import { sameJson } from "#kube/meta";
import type { ClusterState } from "../state/cluster-state.ts";
import type { NodeInfo } from "../state/node-info.ts";
import type { PodInfo } from "../state/pod-info.ts";

export const MAX_SCORE = 100;

/** Why a node will not do. The wording matches Kubernetes' events. */
export interface Refusal {
  readonly reasons: readonly string[];
  /** Whether taking pods off the node could change the answer. */
  readonly resolvable: boolean;
}

export const resolvable = (reason: string): Refusal => ({ reasons: [reason], resolvable: true });
export const unresolvable = (reason: string): Refusal => ({ reasons: [reason], resolvable: false });

/** One plugin's rule, made ready for one pod. */
export interface NodeFilter {
  readonly check: (node: NodeInfo) => Refusal | undefined;
  /** If set, only these nodes are worth a look. */
  readonly candidates?: ReadonlySet<string>;
  /** For a filter that has counted pods: suppose that one came to the node (1) or left it (-1). */
  readonly suppose?: (other: PodInfo, node: NodeInfo, sign: 1 | -1) => void;
}

/** The pod can run nowhere, whatever the nodes are like. */
export interface Veto {
  readonly veto: string;
}

/** A pod's change is that of one that holds room on a node. A side that is absent did not exist. */
export type ClusterChange =
  | { readonly type: "node"; readonly before?: NodeInfo; readonly after?: NodeInfo }
  | { readonly type: "pod"; readonly before?: PodInfo; readonly after?: PodInfo }
  /** To that claim, or else to a volume or a class. */
  | { readonly type: "storage"; readonly claimKey?: string }
  | { readonly type: "namespace-labels" };

export interface FilterPlugin {
  readonly name: string;
  /** Undefined if the rule does not concern this pod. */
  readonly prepare: (pod: PodInfo, state: ClusterState) => NodeFilter | Veto | undefined;
  /** Which of the pods that it refused are worth another try after this change: none, all, or some. */
  readonly retries: (change: ClusterChange, state: ClusterState) => boolean | ((pod: PodInfo) => boolean);
}

export interface ScorePlugin {
  readonly name: string;
  readonly weight: number;
  /** From 0 to MAX_SCORE for each node, or undefined if it has no opinion. */
  readonly score: (pod: PodInfo, nodes: readonly NodeInfo[], state: ClusterState) => number[] | undefined;
}

/** Whether a node came, went, or changed in this respect. */
export function nodeChanged(change: ClusterChange, aspect: (node: NodeInfo) => unknown): boolean {
  if (change.type !== "node") return false;
  const { before, after } = change;
  return !before || !after || !sameJson(aspect(before), aspect(after));
}

/** The node, if it is new or has changed in this respect. */
export const freshNode = (
  change: ClusterChange,
  aspect: (node: NodeInfo) => unknown,
): NodeInfo | undefined => (change.type === "node" && nodeChanged(change, aspect) ? change.after : undefined);

export const labelsOf = ({ node }: NodeInfo): unknown => node.metadata.labels;

export const highest = (values: readonly number[]): number =>
  values.reduce((a, b) => Math.max(a, b), -Infinity);
export const lowest = (values: readonly number[]): number =>
  values.reduce((a, b) => Math.min(a, b), Infinity);

/** Scales so that the highest is MAX_SCORE. */
export function scaleToHighest(values: readonly number[]): number[] {
  const top = highest(values);
  return values.map((value) => (top === 0 ? 0 : Math.floor((MAX_SCORE * value) / top)));
}
