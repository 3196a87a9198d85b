// What one scan sees, what it remembers, and what it may decide.
import type { Moment } from "#base/time";
import type { EventNote } from "#component/event-recorder";
import type { DaemonSet, Node, Pod } from "#kube/types";
import type { NodeAutoscalerConfig, NodePool } from "#protocol/settings/cluster-config";
import type { Member } from "#protocol/settings/node-pools";
import type { Lookups } from "#scheduling/state/cluster-state";

export interface Observation {
  readonly settings: NodeAutoscalerConfig;
  readonly pools: readonly NodePool[];
  readonly members: readonly Member[];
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

/** It lives in this process alone, so a restart begins every wait anew, as cluster-autoscaler's does. */
export interface Memory {
  readonly lastScaleUp?: Moment;
  /** By node. */
  readonly unneededSince: ReadonlyMap<string, Moment>;
  /** By node: those that have no Node yet. */
  readonly awaitedSince: ReadonlyMap<string, Moment>;
  /** By `groupOf` a pool and zone. */
  readonly backoffs: ReadonlyMap<string, Backoff>;
}

export const NO_MEMORY: Memory = { unneededSince: new Map(), awaitedSince: new Map(), backoffs: new Map() };

export const groupOf = (pool: string | undefined, zone: string): string => `${pool}/${zone}`;

export interface ScaleUp {
  readonly type: "scale-up";
  readonly pool: NodePool;
  readonly from: number;
  /** One for each new node. */
  readonly zones: readonly string[];
  readonly pods: readonly Pod[];
}

export interface ScaleDown {
  readonly type: "scale-down";
  readonly node: Node;
  readonly utilization: number;
  /** Those that need another node. */
  readonly pods: readonly Pod[];
}

export type Action =
  | ScaleUp
  | ScaleDown
  /** Gives up a machine that never registered. */
  | { readonly type: "abandon"; readonly name: string }
  /** Deletes a Node whose machine is gone. */
  | { readonly type: "delete-node"; readonly node: Node }
  | { readonly type: "taint"; readonly node: Node; readonly key: TaintKey; readonly on: boolean }
  /** Without a pod, it concerns the autoscaler itself. */
  | { readonly type: "event"; readonly pod?: Pod; readonly note: EventNote };

export const DELETION_TAINT = "ToBeDeletedByClusterAutoscaler";
export const CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler";
export type TaintKey = typeof DELETION_TAINT | typeof CANDIDATE_TAINT;

/** One of cluster-autoscaler's. */
export const annotation = ({ metadata }: Node | Pod, name: string): string | undefined =>
  metadata.annotations?.[`cluster-autoscaler.kubernetes.io/${name}`];
