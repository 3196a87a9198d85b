// Adoption and release: how a workload comes to control the pods or ReplicaSets that its selector matches.
// Upstream: pkg/controller/controller_ref_manager.go.
import type { Enqueue } from "#component/controller";
import type { ObjectCache, ObjectChange } from "#component/object-cache";
import { controlledBy, controllerOf, isTerminating, keyFor, keyOf, sameJson } from "#kube/meta";
import type { Resource } from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import type { KubeObject, LabelSelector, OwnerReference } from "#kube/types";
import { patchMetadata, together, type Action } from "./actions.ts";
import { byControllerUid, indexByLabels, indexBySelector } from "./indexes.ts";

/** A kind of owner, the kind of dependent that it controls, and the selector that links them. */
export interface OwnerRelation<O, D> {
  readonly owners: Resource<O>;
  readonly dependents: Resource<D>;
  readonly selectorOf: (owner: O) => LabelSelector;
  /** A finalizer to add to each dependent that is adopted. */
  readonly finalizer?: string;
}

const otherOwnersOf = ({ metadata }: KubeObject, owner: KubeObject): OwnerReference[] =>
  (metadata.ownerReferences ?? []).filter(({ uid }) => uid !== owner.metadata.uid);

function release<O, D>({ dependents }: OwnerRelation<O, D>, owner: KubeObject, object: KubeObject): Action {
  return patchMetadata(dependents, object, { ownerReferences: otherOwnersOf(object, owner) });
}

function adopt<O, D>(
  { dependents, finalizer }: OwnerRelation<O, D>,
  owner: KubeObject,
  object: KubeObject,
): Action {
  const ownerReferences = [...otherOwnersOf(object, owner), controlledBy(owner)];
  if (!finalizer) return patchMetadata(dependents, object, { ownerReferences });
  const finalizers = [...new Set(object.metadata.finalizers).add(finalizer)];
  return patchMetadata(dependents, object, { ownerReferences, finalizers });
}

/** Adopts the orphans that match the owner's selector, and releases the dependents that no longer do. */
export function planOwnership<O extends KubeObject, D extends KubeObject>(
  relation: OwnerRelation<O, D>,
  owner: O,
  candidates: readonly D[],
): Action[] {
  if (isTerminating(owner)) return [];
  const selector = relation.selectorOf(owner);
  const adoptions: Action[] = [];
  const releases: Action[] = [];
  for (const object of candidates) {
    const controller = controllerOf(object);
    const matches = matchesSelector(selector, object.metadata.labels);
    if (controller?.uid === owner.metadata.uid && !matches) releases.push(release(relation, owner, object));
    else if (!controller && matches && !isTerminating(object)) adoptions.push(adopt(relation, owner, object));
  }
  if (adoptions.length === 0) return together(releases);
  // Check the owner first: an object that a deleted owner adopted would be garbage collected.
  return [
    { type: "confirm-alive", resource: relation.owners, object: owner },
    ...together([...releases, ...adoptions]),
  ];
}

export const controlledAmong = <D extends KubeObject>(owner: KubeObject, candidates: readonly D[]): D[] =>
  candidates.filter((object) => controllerOf(object)?.uid === owner.metadata.uid);

/** The key of the object's controller, if that is of this kind. */
export function controllerKey(
  object: KubeObject | undefined,
  { kind }: Resource<unknown>,
): string | undefined {
  const controller = object && controllerOf(object);
  if (controller?.kind !== kind) return undefined;
  return keyFor({ namespace: object?.metadata.namespace, name: controller.name });
}

/** A lookup from owners to their dependents, and the watch that enqueues an owner when they change. */
export interface DependentIndex<O, D> {
  /** The objects that an owner controls, and the orphans that it could adopt. */
  readonly candidatesOf: (owner: O) => D[];
  /** Enqueues an owner when it changes, or when one of its candidates changes in a way that `matters`. */
  readonly watch: (enqueue: Enqueue, matters?: (before: D, after: D) => boolean) => void;
}

export function indexDependents<O extends KubeObject, D extends KubeObject>(
  relation: OwnerRelation<O, D>,
  owners: ObjectCache<O>,
  dependents: ObjectCache<D>,
  changes: { onChange(listener: (change: ObjectChange<D>) => void): unknown } = dependents,
): DependentIndex<O, D> {
  const controlled = byControllerUid(dependents);
  const orphans = indexByLabels(dependents, (object) => !controllerOf(object));
  const adopters = indexBySelector(owners, relation.selectorOf);
  return {
    candidatesOf: (owner) =>
      controlled(owner.metadata.uid).concat(orphans(owner.metadata.namespace, relation.selectorOf(owner))),
    watch(enqueue, matters = () => true) {
      owners.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      changes.onChange(({ before, after, storedAtMs }) => {
        if (owners.size === 0) return;
        if (before && after && sameOwnership(before, after) && !matters(before, after)) return;
        const keys = [controllerKey(before, relation.owners), controllerKey(after, relation.owners)];
        if (after && !controllerOf(after)) keys.push(...adopters(after).map(keyOf));
        for (const key of keys) if (key) enqueue(key, storedAtMs);
      });
    },
  };
}

const sameOwnership = (a: KubeObject, b: KubeObject): boolean =>
  controllerOf(a)?.uid === controllerOf(b)?.uid &&
  isTerminating(a) === isTerminating(b) &&
  sameJson(a.metadata.labels, b.metadata.labels);
