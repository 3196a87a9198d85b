// Decides whether a deletion removes an object or only marks it.
// Upstream: staging/src/k8s.io/apiserver/pkg/registry/rest/delete.go.
import { formatTimestamp, type Moment } from "#base/time";
import { sameJson } from "#kube/meta";
import { groupOf } from "#kube/resources";
import type { DeleteOptions, KubeObject, StoredMeta } from "#kube/types";
import { FOREGROUND_FINALIZER, ORPHAN_FINALIZER } from "#kube/well-known";
import { conflict, invalidOptions } from "../errors/api-errors.ts";
import { invalid, unsupported } from "../errors/field-errors.ts";
import type { KindRules } from "../kinds/kind-rules.ts";
import type { ApiResource } from "../registry/registry.ts";
import type { Entry } from "../storage/entry.ts";
import type { Decision } from "../storage/writer.ts";

const POLICY_FINALIZERS = new Map([
  ["Foreground", [FOREGROUND_FINALIZER]],
  ["Background", []],
  ["Orphan", [ORPHAN_FINALIZER]],
]);
/** The longest grace period, a century. A longer one would leave the range of a timestamp. */
const MAX_GRACE_SECONDS = 100 * 365 * 86_400;

export function checkDeleteOptions({ propagationPolicy: policy, orphanDependents }: DeleteOptions): void {
  if (policy === undefined) return;
  const field = "propagationPolicy";
  const both = "orphanDependents and deletionPropagation cannot be both set";
  const errors = [
    ...(orphanDependents === undefined ? [] : [invalid(field, policy, both)]),
    ...(POLICY_FINALIZERS.has(policy)
      ? []
      : [unsupported(field, policy, [...POLICY_FINALIZERS.keys(), "nil"])]),
  ];
  if (errors.length > 0) throw invalidOptions("DeleteOptions", ...errors);
}

function checkPreconditions(
  resource: ApiResource,
  { metadata }: KubeObject,
  { preconditions }: DeleteOptions,
): void {
  const { name, uid, resourceVersion } = metadata;
  // These two messages name the kind, where all others name the resource.
  const byKind = { ...resource, id: [resource.kind, groupOf(resource.apiVersion)].filter(Boolean).join(".") };
  if ((preconditions?.uid ?? uid) !== uid) {
    const why = `the UID in the precondition (${preconditions?.uid}) does not match the UID in record (${uid}). The object might have been deleted and then recreated`;
    throw conflict(byKind, name, why);
  }
  if ((preconditions?.resourceVersion ?? resourceVersion) !== resourceVersion) {
    const why = `the ResourceVersion in the precondition (${preconditions?.resourceVersion}) does not match the ResourceVersion in record (${resourceVersion}). The object might have been modified`;
    throw conflict(byKind, name, why);
  }
}

/** Returns the propagation policy, which the older `orphanDependents` may give. Empty if neither is set. */
function policyOf({ orphanDependents, propagationPolicy = "" }: DeleteOptions): string {
  if (orphanDependents === undefined) return propagationPolicy;
  return orphanDependents ? "Orphan" : "Background";
}

function finalizersAfter(
  resource: ApiResource,
  metadata: StoredMeta,
  options: DeleteOptions,
): StoredMeta["finalizers"] {
  const { finalizers = [] } = metadata;
  const present: string[] = finalizers.filter(
    (finalizer) => finalizer === ORPHAN_FINALIZER || finalizer === FOREGROUND_FINALIZER,
  );
  const byDefault = present.length === 0 && resource.rules.orphansByDefault ? [ORPHAN_FINALIZER] : present;
  const wanted = POLICY_FINALIZERS.get(policyOf(options)) ?? byDefault;
  const kept = finalizers.filter((finalizer) => !present.includes(finalizer) || wanted.includes(finalizer));
  const result = [...kept, ...wanted.filter((finalizer) => !kept.includes(finalizer))];
  return result.length > 0 ? result : undefined;
}

/** Whether an object that is marked for deletion has nothing left to wait for. */
export function isReadyForRemoval(rules: KindRules, object: KubeObject): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = object.metadata;
  if (!deletionTimestamp || deletionGracePeriodSeconds) return false;
  return !finalizers?.length && !rules.specFinalizers?.(object)?.length;
}

/** Returns the object as this deletion marks it. `isReadyForRemoval` says whether it is then removed. */
export function markDeleted(
  resource: ApiResource,
  object: KubeObject,
  options: DeleteOptions,
  now: Moment,
): KubeObject {
  checkPreconditions(resource, object, options);
  const { deletionTimestamp, deletionGracePeriodSeconds: graceLeft = 0, generation } = object.metadata;
  const asked = options.gracePeriodSeconds;
  const requested = asked !== undefined && asked < 0 ? 1 : asked;
  // A second deletion can only bring the end forward.
  if (deletionTimestamp && graceLeft > 0 && (requested ?? graceLeft) >= graceLeft) return object;

  const firstGrace = (): number => resource.rules.gracePeriod?.(object, requested) ?? 0;
  const grace = Math.min(
    deletionTimestamp ? Math.min(requested ?? 0, graceLeft) : firstGrace(),
    MAX_GRACE_SECONDS,
  );
  const startMs = deletionTimestamp ? Date.parse(deletionTimestamp) - graceLeft * 1000 : now.epochMs;
  const metadata = {
    ...object.metadata,
    generation: generation && !deletionTimestamp ? generation + 1 : generation,
    deletionTimestamp: formatTimestamp(startMs + grace * 1000),
    deletionGracePeriodSeconds: grace,
    finalizers: finalizersAfter(resource, object.metadata, options),
  };
  const marked = { ...object, metadata };
  return resource.rules.markDeleted?.(marked, object, now) ?? marked;
}

/**
 * Decides what to do with an object's next state: remove it if its deletion is complete, skip the write if nothing
 * changed, or else store it.
 */
export function decisionFor(rules: KindRules, object: KubeObject, current: Entry): Decision {
  if (isReadyForRemoval(rules, object)) return { type: "remove", object };
  return sameJson(object, current.object) ? { type: "keep", entry: current } : { type: "put", object };
}
