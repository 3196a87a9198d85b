// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/resourcequota/controller.go.
import type { Clock } from "#base/clock";
import type { Moment } from "#base/time";
import { keyOf } from "#kube/meta";
import {
  formatAmount,
  isInScope,
  quotaAmount,
  scopeRulesOf,
  missingResourcesError,
  usageOf,
  quotaUsage,
  type QuotaObject,
} from "#kube/quota";
import { pods, resourceQuotas } from "#kube/resources";
import type { KubeObject, Pod, ResourceQuota } from "#kube/types";
import { forbidden } from "../../errors/api-errors.ts";
import { rulesFor } from "../../kinds/index.ts";
import type { WatchCache } from "../../storage/watch-cache.ts";
import type { CommitCheck } from "../../storage/writer.ts";
import type { AdmissionPlugin } from "../plugin.ts";

interface Change extends QuotaObject {
  readonly old: KubeObject | undefined;
}

/** Returns how much more of each limited resource the object uses than it did. */
function growthOf(quota: ResourceQuota, { resourceId, object, old }: Change): [string, number][] {
  const rules = scopeRulesOf(quota);
  const [before, after] = [old, object].map((each) =>
    each && isInScope(rules, resourceId, each) ? usageOf(resourceId, each) : {},
  );
  return Object.keys(quota.spec.hard ?? {})
    .sort()
    .map((name): [string, number] => [name, (after?.[name] ?? 0) - (before?.[name] ?? 0)])
    .filter(([, growth]) => growth > 0);
}

/**
 * Returns why the quota refuses the change, or undefined. `present` lists the objects that already count against it.
 */
function quotaViolation(
  quota: ResourceQuota,
  change: Change,
  present: () => Iterable<QuotaObject>,
  now: Moment,
): string | undefined {
  const { resourceId, object, old } = change;
  const { hard = {} } = quota.spec;
  const isNewPod = resourceId === pods.id && !old && isInScope(scopeRulesOf(quota), resourceId, object);
  const unstated = isNewPod ? missingResourcesError(object as Pod, quota) : undefined;
  if (unstated) return `failed quota: ${quota.metadata.name}: ${unstated}`;

  const growth = growthOf(quota, change);
  if (growth.length === 0) return undefined;
  const used = quotaUsage(quota, present(), now);
  const over = growth.filter(
    ([name, more]) => (used[name] ?? 0) + more > quotaAmount(name, hard[name] ?? "0"),
  );
  if (over.length === 0) return undefined;
  const list = (text: (name: string, more: number) => string): string =>
    over.map(([name, more]) => `${name}=${text(name, more)}`).join(",");
  return (
    `exceeded quota: ${quota.metadata.name}, requested: ${list(formatAmount)}, ` +
    `used: ${list((name) => formatAmount(name, used[name] ?? 0))}, limited: ${list((name) => hard[name] ?? "0")}`
  );
}

/**
 * Checks a write against the stored objects plus the writes in flight. The check and its reservation happen in one
 * turn of the event loop, so simultaneous writes cannot both take the last of a quota.
 */
function quotaCheck(cache: Pick<WatchCache, "collection">, clock: Clock): CommitCheck {
  const inFlight = new Set<QuotaObject>();

  function* present(resourceId: string, namespace: string): Iterable<QuotaObject> {
    const coming = [...inFlight].filter(
      (each) => each.resourceId === resourceId && each.object.metadata.namespace === namespace,
    );
    // The cache shows a write a moment before the write ends.
    const replaced = new Set(coming.map(({ object }) => keyOf(object)));
    for (const object of cache.collection(resourceId).objectsIn({ namespace }))
      if (!replaced.has(keyOf(object))) yield { resourceId, object };
    yield* coming;
  }

  return ({ resourceId, dryRun }, object, old) => {
    const { namespace } = object.metadata;
    if (!namespace || rulesFor(resourceId)?.isExemptFromQuota) return undefined;
    const quotas = cache.collection(resourceQuotas.id).objectsIn({ namespace }) as ResourceQuota[];
    const change = { resourceId, object, old };
    for (const quota of quotas.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))) {
      const why = quotaViolation(quota, change, () => present(resourceId, namespace), clock.now());
      if (why) throw forbidden({ ...object, id: resourceId, namespaced: true }, object.metadata.name, why);
    }
    // Only growth is reserved, because what a write frees is not free until it has been committed.
    if (dryRun || !quotas.some((quota) => growthOf(quota, change).length > 0)) return undefined;
    inFlight.add(change);
    return () => inFlight.delete(change);
  };
}

/** Refuses a write that would exceed a ResourceQuota. It acts only at commit, after every plugin that may wait. */
export const resourceQuota = (cache: Pick<WatchCache, "collection">, clock: Clock): AdmissionPlugin => ({
  name: "ResourceQuota",
  handles: () => false,
  checkAtCommit: quotaCheck(cache, clock),
});
