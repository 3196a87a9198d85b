// The templates that a StatefulSet or a DaemonSet has had, kept as ControllerRevisions.
import type { Enqueue } from "#component/controller";
import type { ObjectCache } from "#component/object-cache";
import { controlledBy, isTerminating, sameJson } from "#kube/meta";
import { controllerRevisions } from "#kube/resources";
import type { ControllerRevision, DaemonSet, Pod, PodTemplateSpec, StatefulSet } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { create, remove, setStatus, together, update, type Action } from "./actions.ts";
import { controlledAmong, followFamily, planClaims, type Kinship } from "./claims.ts";
import { oldestFirst } from "./ordering.ts";
import { templateHash } from "./template-hash.ts";

type Versioned = StatefulSet | DaemonSet;

export interface VersionedKind<S> extends Kinship<S, Pod> {
  /** The label that gives a revision's hash. */
  readonly hashLabel: string;
}

export interface ObservedHistory<S> {
  readonly set: S;
  /** Its pods and revisions, and orphans that match. */
  readonly candidates: readonly Pod[];
  readonly revisions: readonly ControllerRevision[];
  readonly isRevisionNameTaken: (name: string) => boolean;
}

export interface History {
  /** Oldest first. */
  readonly all: readonly ControllerRevision[];
  /** The one with the set's present template. */
  readonly latest: ControllerRevision;
}

/** A patch that restores the template: `kubectl rollout undo` sends it as it is. */
interface RevisionData {
  readonly spec?: { readonly template?: PodTemplateSpec & { readonly $patch?: string } };
}

export function templateIn({ data }: ControllerRevision): PodTemplateSpec {
  const { $patch, ...template } = (data as RevisionData | undefined)?.spec?.template ?? {};
  return template;
}

export const revisionLabelOf = (pod: Pod): string | undefined => pod.metadata.labels?.[REVISION_LABEL];

const ofRevisions = <S>(kind: VersionedKind<S>): Kinship<S, ControllerRevision> => ({
  ...kind,
  dependents: controllerRevisions,
});

function record<S extends Versioned>(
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

/** The set's history, or what must be written first: adoptions, or a revision for its present template. */
export function settleHistory<S extends Versioned>(
  kind: VersionedKind<S>,
  observed: ObservedHistory<S>,
): History | Action[] {
  const { set, candidates, revisions } = observed;
  const claims = [...planClaims(ofRevisions(kind), set, revisions), ...planClaims(kind, set, candidates)];
  if (claims.length > 0) return claims;

  const all = controlledAmong(set, revisions).sort((a, b) => a.revision - b.revision || oldestFirst(a, b));
  const latest = all.findLast((revision) => sameJson(templateIn(revision), set.spec.template));
  if (latest && latest === all.at(-1)) return { all, latest };
  // The garbage collector would only delete a new revision again.
  if (isTerminating(set)) return [];
  const revision = (all.at(-1)?.revision ?? 0) + 1;
  return latest ? [update(controllerRevisions, { ...latest, revision })] : record(kind, observed, revision);
}

export const dropRevisions = (doomed: readonly ControllerRevision[]): Action[] =>
  together(doomed.map((revision) => remove(controllerRevisions, revision)));

export function followHistory<S extends Versioned>(
  kind: VersionedKind<S>,
  sets: ObjectCache<S>,
  allPods: ObjectCache<Pod>,
  allRevisions: ObjectCache<ControllerRevision>,
): { watch: (enqueue: Enqueue) => void; observe: (set: S) => ObservedHistory<S> } {
  const podFamily = followFamily(kind, sets, allPods);
  const revisionFamily = followFamily(ofRevisions(kind), sets, allRevisions);
  return {
    watch(enqueue) {
      podFamily.watch(enqueue);
      revisionFamily.watch(enqueue);
    },
    observe: (set) => ({
      set,
      candidates: podFamily.candidatesOf(set),
      revisions: revisionFamily.candidatesOf(set),
      isRevisionNameTaken: (name) =>
        allRevisions.get({ namespace: set.metadata.namespace, name }) !== undefined,
    }),
  };
}
