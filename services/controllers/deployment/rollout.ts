// A Deployment with its ReplicaSets, and the numbers that follow from its strategy.
import { sameJson } from "#kube/meta";
import { withoutTemplateHash } from "#kube/pods";
import { rolloutBounds, type RolloutBounds } from "#kube/rollout-bounds";
import type { Deployment, ReplicaSet } from "#kube/types";
import { REVISION_ANNOTATION } from "#kube/well-known";
import { compareText, oldestFirst } from "../shared/ordering.ts";

export const DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas";
export const MAX_REPLICAS = "deployment.kubernetes.io/max-replicas";

export interface Rollout extends RolloutBounds {
  readonly deployment: Deployment;
  /** The ReplicaSet of the present template, once there is one. */
  readonly current?: ReplicaSet;
  /** The other ReplicaSets, oldest first. */
  readonly old: readonly ReplicaSet[];
  /** All the ReplicaSets: the old ones, then the current one. */
  readonly sets: readonly ReplicaSet[];
}

/** A ReplicaSet and the size that it should get. */
export interface Resize {
  readonly set: ReplicaSet;
  readonly replicas: number;
}

export const sizeOf = ({ spec }: ReplicaSet): number => spec.replicas ?? 1;

/**
 * The available pods of a ReplicaSet, capped at its size: the status trails a scale-down, and pods about to be
 * deleted are not available.
 */
export const availableIn = (set: ReplicaSet): number =>
  Math.min(set.status.availableReplicas ?? 0, sizeOf(set));

export const isObserved = ({ metadata, status }: ReplicaSet): boolean =>
  (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);

export function annotatedNumber({ metadata }: ReplicaSet, annotation: string): number | undefined {
  const text = metadata.annotations?.[annotation] ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

export const revisionOf = (set: ReplicaSet): number => annotatedNumber(set, REVISION_ANNOTATION) ?? 0;

/** Orders ReplicaSets oldest first. Timestamps are whole seconds, so the revision breaks ties. */
export const byAge = (a: ReplicaSet, b: ReplicaSet): number =>
  oldestFirst(a, b) || revisionOf(a) - revisionOf(b) || compareText(a.metadata.name, b.metadata.name);

export function rolloutOf(deployment: Deployment, owned: readonly ReplicaSet[]): Rollout {
  const wanted = withoutTemplateHash(deployment.spec.template);
  const sorted = owned.toSorted(byAge);
  const current = sorted.find(({ spec }) => sameJson(withoutTemplateHash(spec.template), wanted));
  const old = sorted.filter((set) => set !== current);

  return { deployment, current, old, sets: current ? [...old, current] : old, ...rolloutBounds(deployment) };
}
