// How a workload comes to control its pods or ReplicaSets: by label.
import type { Enqueue } from "#component/controller";
import type { ObjectCache } from "#component/object-cache";
import { controlledBy, controllerOf, isTerminating, keyFor, keyOf, sameJson } from "#kube/meta";
import type { Resource } from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import type { KubeObject, LabelSelector } from "#kube/types";
import { patchMetadata, together, type Action } from "./actions.ts";
import { byControllerUid, selectable, selecting } from "./indexes.ts";

export interface Kinship<O, D> {
  readonly owners: Resource<O>;
  readonly dependents: Resource<D>;
  readonly selectorOf: (owner: O) => LabelSelector;
  /** Put on what is adopted. */
  readonly finalizer?: string;
}

/** Adopts the orphans that match, and releases what no longer does. */
export function planClaims<O extends KubeObject, D extends KubeObject>(
  { owners, dependents, selectorOf, finalizer }: Kinship<O, D>,
  owner: O,
  candidates: readonly D[],
): Action[] {
  if (isTerminating(owner)) return [];
  const selector = selectorOf(owner);
  const adoptions: Action[] = [];
  const releases: Action[] = [];
  for (const object of candidates) {
    const controller = controllerOf(object);
    const matches = matchesSelector(selector, object.metadata.labels);
    const releasing = controller?.uid === owner.metadata.uid && !matches;
    if (!releasing && (controller || !matches || isTerminating(object))) continue;
    const others = (object.metadata.ownerReferences ?? []).filter(({ uid }) => uid !== owner.metadata.uid);
    const ownerReferences = releasing ? others : [...others, controlledBy(owner)];
    const finalizers = finalizer && !releasing && [...new Set(object.metadata.finalizers).add(finalizer)];
    const metadata = { ownerReferences, ...(finalizers && { finalizers }) };
    (releasing ? releases : adoptions).push(patchMetadata(dependents, object, metadata));
  }
  if (adoptions.length === 0) return together(releases);
  // What a deleted owner adopted would be collected as garbage.
  return [
    { type: "confirm-alive", resource: owners, object: owner },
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

export interface Family<O, D> {
  /** What an owner controls, and the orphans that it could adopt. */
  readonly candidatesOf: (owner: O) => D[];
  /** Prompts an owner when it changes, or a candidate of its does in a way that `matters`. */
  readonly watch: (enqueue: Enqueue, matters?: (before: D, after: D) => boolean) => void;
}

export function followFamily<O extends KubeObject, D extends KubeObject>(
  kinship: Kinship<O, D>,
  owners: ObjectCache<O>,
  dependents: ObjectCache<D>,
): Family<O, D> {
  const controlled = byControllerUid(dependents);
  const orphans = selectable(dependents, (object) => !controllerOf(object));
  const adopters = selecting(owners, kinship.selectorOf);
  return {
    candidatesOf: (owner) =>
      controlled(owner.metadata.uid).concat(orphans(owner.metadata.namespace, kinship.selectorOf(owner))),
    watch(enqueue, matters = () => true) {
      owners.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      dependents.onChange(({ before, after, storedAtMs }) => {
        if (before && after && sameClaim(before, after) && !matters(before, after)) return;
        const keys = [controllerKey(before, kinship.owners), controllerKey(after, kinship.owners)];
        if (after && !controllerOf(after)) keys.push(...adopters(after).map(keyOf));
        for (const key of keys) if (key) enqueue(key, storedAtMs);
      });
    },
  };
}

const sameClaim = (a: KubeObject, b: KubeObject): boolean =>
  controllerOf(a)?.uid === controllerOf(b)?.uid &&
  isTerminating(a) === isTerminating(b) &&
  sameJson(a.metadata.labels, b.metadata.labels);
