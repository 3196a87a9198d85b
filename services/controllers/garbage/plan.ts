// Deletes objects whose owners are gone, and completes foreground and orphan deletions.
// Upstream: pkg/controller/garbagecollector/garbagecollector.go.
import { realSeconds } from "#base/time";
import { warning } from "#component/event-recorder";
import { isTerminating } from "#kube/meta";
import type { KubeObject, OwnerReference } from "#kube/types";
import { FOREGROUND_FINALIZER, ORPHAN_FINALIZER } from "#kube/well-known";
import { event, patchMetadata, remove, together, type Action } from "../shared/actions.ts";
import type { ActionPlan } from "../shared/context.ts";
import type { ResourceObject } from "../shared/object-graph.ts";

/** The period for rechecking an owner that is in no cache, since no change to it would trigger a pass. */
const RECHECK_PERIOD = realSeconds(30);

/**
 * The state of an object's owner.
 * - `waiting`: being deleted in the foreground, so its dependents go first.
 * - `absent`: the server itself has said that it is gone.
 * - `uncached`: in no cache, and either on the server or of a kind that is not served.
 * - `unresolvable`: namespaced, while the dependent is not.
 */
export type OwnerState = "present" | "waiting" | "absent" | "uncached" | "unresolvable";

export interface Owner {
  readonly reference: OwnerReference;
  readonly state: OwnerState;
  /** Whether the reference's uid belongs to an object in a namespace that the dependent cannot refer to. */
  readonly misplaced?: boolean;
}

export interface Observed {
  readonly item: ResourceObject;
  readonly owners: readonly Owner[];
  readonly dependents: readonly ResourceObject[];
}

const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

export const awaitsDependents = (object: KubeObject): boolean =>
  isTerminating(object) && hasFinalizer(object, FOREGROUND_FINALIZER);
export const orphansDependents = (object: KubeObject): boolean =>
  isTerminating(object) && hasFinalizer(object, ORPHAN_FINALIZER);

const referencesOf = ({ object }: ResourceObject): readonly OwnerReference[] =>
  object.metadata.ownerReferences ?? [];

const setReferences = (
  { resource, object }: ResourceObject,
  ownerReferences: readonly OwnerReference[],
): Action => patchMetadata(resource, object, { ownerReferences });

const finalize = ({ resource, object }: ResourceObject, finalizer: string): Action =>
  patchMetadata(resource, object, {
    finalizers: object.metadata.finalizers?.filter((other) => other !== finalizer),
  });

export function planCollection(observed: Observed): ActionPlan {
  const { item, owners } = observed;
  if (isTerminating(item.object)) return { actions: finishDeletion(observed) };

  const warnings = owners
    .filter(({ misplaced }) => misplaced)
    .map((owner) => invalidNamespaceEvent(item.object, owner));
  const kept = owners.filter(({ state }) => state !== "absent" && state !== "waiting");
  if (kept.length === owners.length) {
    return {
      actions: warnings,
      wakeIn: kept.some(({ state }) => state === "uncached") ? RECHECK_PERIOD : undefined,
    };
  }
  const action =
    kept.length > 0
      ? setReferences(
          item,
          kept.map(({ reference }) => reference),
        )
      : collect(observed);
  return { actions: [...warnings, action] };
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

/** The propagation policy that an object's own finalizers ask for. */
function propagationPolicyOf(object: KubeObject): "Orphan" | "Foreground" | "Background" {
  if (hasFinalizer(object, ORPHAN_FINALIZER)) return "Orphan";
  return hasFinalizer(object, FOREGROUND_FINALIZER) ? "Foreground" : "Background";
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
  const propagationPolicy = awaited ? "Foreground" : propagationPolicyOf(object);
  // The version spares an object that has been given another owner since.
  const preconditions = { resourceVersion: object.metadata.resourceVersion };
  return remove(resource, object, { propagationPolicy, preconditions });
}

function invalidNamespaceEvent(
  object: KubeObject,
  { reference: { apiVersion, kind, name, uid } }: Owner,
): Action {
  const { namespace = "" } = object.metadata;
  const owner = `[${apiVersion}/${kind}, namespace: ${namespace}, name: ${name}, uid: ${uid}]`;
  return event(
    object,
    warning("OwnerRefInvalidNamespace", `ownerRef ${owner} does not exist in namespace "${namespace}"`),
  );
}
