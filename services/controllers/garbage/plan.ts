import { realSeconds } from "#base/time";
import { warning } from "#component/event-recorder";
import { isTerminating } from "#kube/meta";
import type { KubeObject, OwnerReference } from "#kube/types";
import { FOREGROUND_FINALIZER, ORPHAN_FINALIZER } from "#kube/well-known";
import { event, patchMetadata, remove, together, type Action } from "../shared/actions.ts";
import type { Decision } from "../shared/context.ts";
import type { Item } from "../shared/inventory.ts";

/** No change will prompt a pass for an owner that is not followed. */
const RECHECK_PERIOD = realSeconds(30);

/**
 * - `waiting`: being deleted in the foreground, so its dependents go first.
 * - `absent`: the server itself has said so.
 * - `unfollowed`: in no cache, and on the server or of a kind that is not served.
 * - `unresolvable`: namespaced, while the dependent is not.
 */
export type OwnerState = "present" | "waiting" | "absent" | "unfollowed" | "unresolvable";

export interface Owner {
  readonly reference: OwnerReference;
  readonly state: OwnerState;
  /** Its uid belongs to an object where the dependent cannot refer to it. */
  readonly misplaced?: boolean;
}

export interface Observed {
  readonly item: Item;
  readonly owners: readonly Owner[];
  readonly dependents: readonly Item[];
}

const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

export const awaitsDependents = (object: KubeObject): boolean =>
  isTerminating(object) && hasFinalizer(object, FOREGROUND_FINALIZER);
export const orphansDependents = (object: KubeObject): boolean =>
  isTerminating(object) && hasFinalizer(object, ORPHAN_FINALIZER);

const referencesOf = ({ object }: Item): readonly OwnerReference[] => object.metadata.ownerReferences ?? [];

const setReferences = ({ resource, object }: Item, ownerReferences: readonly OwnerReference[]): Action =>
  patchMetadata(resource, object, { ownerReferences });

const finalize = ({ resource, object }: Item, finalizer: string): Action =>
  patchMetadata(resource, object, {
    finalizers: object.metadata.finalizers?.filter((other) => other !== finalizer),
  });

export function planCollection(observed: Observed): Decision {
  const { item, owners } = observed;
  if (isTerminating(item.object)) return { actions: finishDeletion(observed) };

  const complaints = owners.filter(({ misplaced }) => misplaced).map((owner) => complain(item.object, owner));
  const kept = owners.filter(({ state }) => state !== "absent" && state !== "waiting");
  if (kept.length === owners.length) {
    return {
      actions: complaints,
      wakeIn: kept.some(({ state }) => state === "unfollowed") ? RECHECK_PERIOD : undefined,
    };
  }
  const action =
    kept.length > 0
      ? setReferences(
          item,
          kept.map(({ reference }) => reference),
        )
      : collect(observed);
  return { actions: [...complaints, action] };
}

function finishDeletion({ item, dependents }: Observed): readonly Action[] {
  const { uid } = item.object.metadata;
  if (orphansDependents(item.object)) {
    const releases = dependents.map((dependent) =>
      setReferences(
        dependent,
        referencesOf(dependent).filter((owner) => owner.uid !== uid),
      ),
    );
    // Looking again before finalizing catches a dependent that was being created meanwhile.
    return releases.length > 0 ? together(releases) : [finalize(item, ORPHAN_FINALIZER)];
  }
  const blocked = dependents.some((dependent) =>
    referencesOf(dependent).some((owner) => owner.uid === uid && owner.blockOwnerDeletion),
  );
  return awaitsDependents(item.object) && !blocked ? [finalize(item, FOREGROUND_FINALIZER)] : [];
}

function collect({ item, owners, dependents }: Observed): Action {
  const { resource, object } = item;
  const awaited = dependents.length > 0 && owners.some(({ state }) => state === "waiting");
  // A dependent that is waiting already may be waiting for this very object: a cycle.
  const mayDeadlock = awaited && dependents.some((dependent) => awaitsDependents(dependent.object));
  if (mayDeadlock && referencesOf(item).some(({ blockOwnerDeletion }) => blockOwnerDeletion)) {
    return setReferences(
      item,
      referencesOf(item).map((owner) => ({ ...owner, blockOwnerDeletion: false })),
    );
  }
  const own = hasFinalizer(object, ORPHAN_FINALIZER)
    ? "Orphan"
    : hasFinalizer(object, FOREGROUND_FINALIZER)
      ? "Foreground"
      : "Background";
  // The version spares an object that has been given another owner since.
  const preconditions = { resourceVersion: object.metadata.resourceVersion };
  return remove(resource, object, { propagationPolicy: awaited ? "Foreground" : own, preconditions });
}

function complain(object: KubeObject, { reference: { apiVersion, kind, name, uid } }: Owner): Action {
  const { namespace = "" } = object.metadata;
  const owner = `[${apiVersion}/${kind}, namespace: ${namespace}, name: ${name}, uid: ${uid}]`;
  return event(
    object,
    warning("OwnerRefInvalidNamespace", `ownerRef ${owner} does not exist in namespace "${namespace}"`),
  );
}
