// ReplicaSets as a Deployment's history: what `kubectl rollout history` and `undo` read.
// Upstream: pkg/controller/deployment/sync.go and pkg/controller/deployment/util/deployment_util.go.
import { controlledBy, isTerminating } from "#kube/meta";
import { unlessZero } from "#kube/stored-form";
import type { Draft, Labels, ReplicaSet } from "#kube/types";
import { REVISION_ANNOTATION, TEMPLATE_HASH_LABEL } from "#kube/well-known";
import { templateHash } from "../shared/template-hash.ts";
import { DESIRED_REPLICAS, isObserved, MAX_REPLICAS, revisionOf, sizeOf, type Rollout } from "./rollout.ts";

const REVISION_HISTORY = "deployment.kubernetes.io/revision-history";
const MAX_HISTORY_CHARACTERS = 2000;
const MAX_NAME_LENGTH = 253;

const NOT_INHERITED = new Set([
  "kubectl.kubernetes.io/last-applied-configuration",
  "deprecated.deployment.rollback.to",
  REVISION_ANNOTATION,
  REVISION_HISTORY,
  DESIRED_REPLICAS,
  MAX_REPLICAS,
]);

export const sizeAnnotations = ({ desired, maxPods }: Rollout): Labels => ({
  [DESIRED_REPLICAS]: String(desired),
  [MAX_REPLICAS]: String(maxPods),
});

/** The annotations that the current ReplicaSet should have: the Deployment's own, and the highest revision. */
function currentAnnotations({ deployment, current, old }: Rollout): Labels {
  const inherited = Object.entries(deployment.metadata.annotations ?? {}).filter(
    ([key]) => !NOT_INHERITED.has(key),
  );
  const annotations = { ...current?.metadata.annotations, ...Object.fromEntries(inherited) };
  const had = current ? revisionOf(current) : 0;
  const revision = Math.max(had, 1, ...old.map((set) => revisionOf(set) + 1));
  if (had > 0 && had < revision) {
    const history = [...(annotations[REVISION_HISTORY]?.split(",") ?? []), String(had)];
    while (history.join(",").length > MAX_HISTORY_CHARACTERS) history.shift();
    annotations[REVISION_HISTORY] = history.join(",");
  }
  return { ...annotations, [REVISION_ANNOTATION]: String(revision) };
}

/**
 * The current ReplicaSet with its annotations and `minReadySeconds` up to date. After an undo, this gives an old
 * ReplicaSet a new revision.
 */
export const syncedReplicaSet = (rollout: Rollout, current: ReplicaSet): ReplicaSet => ({
  ...current,
  metadata: { ...current.metadata, annotations: currentAnnotations(rollout) },
  spec: { ...current.spec, minReadySeconds: unlessZero(rollout.deployment.spec.minReadySeconds ?? 0) },
});

export type NamedDraft = Draft<ReplicaSet> & { readonly metadata: { readonly name: string } };

export function draftReplicaSet(rollout: Rollout, replicas: number): NamedDraft {
  const { deployment } = rollout;
  const { namespace, name } = deployment.metadata;
  const { selector, template, minReadySeconds } = deployment.spec;
  const hash = templateHash(template, deployment.status.collisionCount);
  const labels = { ...template.metadata?.labels, [TEMPLATE_HASH_LABEL]: hash };
  return {
    metadata: {
      namespace,
      name: `${name.slice(0, MAX_NAME_LENGTH - hash.length - 1)}-${hash}`,
      labels,
      annotations: { ...currentAnnotations(rollout), ...sizeAnnotations(rollout) },
      ownerReferences: [controlledBy(deployment)],
    },
    spec: {
      replicas,
      minReadySeconds,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, [TEMPLATE_HASH_LABEL]: hash } },
      template: { ...template, metadata: { ...template.metadata, labels } },
    },
  };
}

/** The empty ReplicaSets among those beyond the history limit. */
export function expiredRevisions({ deployment, old }: Rollout): ReplicaSet[] {
  const { revisionHistoryLimit = Infinity } = deployment.spec;
  return old
    .filter((set) => !isTerminating(set))
    .sort((a, b) => revisionOf(b) - revisionOf(a))
    .slice(revisionHistoryLimit)
    .filter((set) => sizeOf(set) === 0 && set.status.replicas === 0 && isObserved(set));
}
