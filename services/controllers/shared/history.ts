// The templates that a StatefulSet or a DaemonSet has had, kept as ControllerRevisions.
// Upstream: pkg/controller/history/controller_history.go.
import type { Clock } from "#base/clock";
import type { Enqueue } from "#component/controller";
import type { ObjectCache } from "#component/object-cache";
import { controlledBy, isTerminating, sameJson } from "#kube/meta";
import { controllerRevisions } from "#kube/resources";
import type { ControllerRevision, DaemonSet, Pod, PodTemplateSpec, StatefulSet } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { create, remove, setStatus, together, update, type Action } from "./actions.ts";
import { controlledAmong, indexDependents, planOwnership, type OwnerRelation } from "./ownership.ts";
import { oldestFirst } from "./ordering.ts";
import { PodChanges } from "./pod-changes.ts";
import { templateHash } from "./template-hash.ts";

type Versioned = StatefulSet | DaemonSet;

export interface VersionedKind<S> extends OwnerRelation<S, Pod> {
  /** The label that gives a revision's hash. */
  readonly hashLabel: string;
}

export interface ObservedHistory<S> {
  readonly set: S;
  /** The set's pods and the matching orphans. `revisions` holds the same for ControllerRevisions. */
  readonly candidates: readonly Pod[];
  readonly revisions: readonly ControllerRevision[];
  readonly isRevisionNameTaken: (name: string) => boolean;
}

export interface History {
  /** The set's revisions, oldest first. */
  readonly all: readonly ControllerRevision[];
  /** The revision of the set's current template. */
  readonly latest: ControllerRevision;
}

/** The data of a revision: a patch that restores the template, which `kubectl rollout undo` sends as it is. */
interface RevisionData {
  readonly spec?: { readonly template?: PodTemplateSpec & { readonly $patch?: string } };
}

export function templateIn({ data }: ControllerRevision): PodTemplateSpec {
  const { $patch, ...template } = (data as RevisionData | undefined)?.spec?.template ?? {};
  return template;
}

export const revisionLabelOf = (pod: Pod): string | undefined => pod.metadata.labels?.[REVISION_LABEL];

const ofRevisions = <S>(kind: VersionedKind<S>): OwnerRelation<S, ControllerRevision> => ({
  ...kind,
  dependents: controllerRevisions,
});

function createRevision<S extends Versioned>(
  kind: VersionedKind<S>,
  { set, isRevisionNameTaken }: ObservedHistory<S>,
  revision: number,
): Action[] {
  const { template } = set.spec;
  const { collisionCount = 0 } = set.status;
  const hash = templateHash(template, collisionCount);
  const name = `${set.metadata.name}-${hash}`;
  if (isRevisionNameTaken(name))
    return setStatus<Versioned>(kind.owners, set, { ...set.status, collisionCount: collisionCount + 1 });
  const { namespace, annotations } = set.metadata;
  const labels = { ...template.metadata?.labels, [kind.hashLabel]: hash };
  const data: RevisionData = { spec: { template: { ...template, $patch: "replace" } } };
  const metadata = { namespace, name, labels, annotations, ownerReferences: [controlledBy(set)] };
  return [create(controllerRevisions, { metadata, data, revision })];
}

/**
 * Returns the set's history or, if it is not up to date, the writes that must come first: adoptions, or a
 * revision for the current template.
 */
export function syncHistory<S extends Versioned>(
  kind: VersionedKind<S>,
  observed: ObservedHistory<S>,
): History | Action[] {
  const { set, candidates, revisions } = observed;
  const ownership = [
    ...planOwnership(ofRevisions(kind), set, revisions),
    ...planOwnership(kind, set, candidates),
  ];
  if (ownership.length > 0) return ownership;

  const all = controlledAmong(set, revisions).sort((a, b) => a.revision - b.revision || oldestFirst(a, b));
  const latest = all.findLast((revision) => sameJson(templateIn(revision), set.spec.template));
  if (latest && latest === all.at(-1)) return { all, latest };
  // The garbage collector would only delete a new revision again.
  if (isTerminating(set)) return [];
  const revision = (all.at(-1)?.revision ?? 0) + 1;
  return latest
    ? [update(controllerRevisions, { ...latest, revision })]
    : createRevision(kind, observed, revision);
}

export const deleteRevisions = (toDelete: readonly ControllerRevision[]): Action[] =>
  together(toDelete.map((revision) => remove(controllerRevisions, revision)));

export function indexHistory<S extends Versioned>(
  kind: VersionedKind<S>,
  sets: ObjectCache<S>,
  allPods: ObjectCache<Pod>,
  allRevisions: ObjectCache<ControllerRevision>,
  clock: Clock,
): { watch: (enqueue: Enqueue) => void; observe: (set: S) => ObservedHistory<S> } {
  const podIndex = indexDependents(kind, sets, allPods, PodChanges.of(allPods, clock));
  const revisionIndex = indexDependents(ofRevisions(kind), sets, allRevisions);
  return {
    watch(enqueue) {
      podIndex.watch(enqueue);
      revisionIndex.watch(enqueue);
    },
    observe: (set) => ({
      set,
      candidates: podIndex.candidatesOf(set),
      revisions: revisionIndex.candidatesOf(set),
      isRevisionNameTaken: (name) =>
        allRevisions.get({ namespace: set.metadata.namespace, name }) !== undefined,
    }),
  };
}
