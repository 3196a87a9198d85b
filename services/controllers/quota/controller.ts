// Keeps each ResourceQuota's status. The API server enforces it.
import { SetsByKey } from "#base/collections";
import { realMs, type Moment } from "#base/time";
import { keyOf } from "#kube/meta";
import { countsFor, formatAmount, usedOf, type Counted } from "#kube/quota";
import { persistentVolumeClaims, pods, resourceQuotas, services } from "#kube/resources";
import type { ResourceQuota } from "#kube/types";
import { setStatus } from "../shared/actions.ts";
import { reconcile, synced, type Context, type Decision } from "../shared/context.ts";
import type { Inventory } from "../shared/inventory.ts";

/** Objects of any other kind only count as one. */
const MEASURED_KINDS = [pods, services, persistentVolumeClaims].map(({ kind }) => kind);

interface Observed {
  readonly quota: ResourceQuota;
  /** Everything in its namespace. */
  readonly contents: readonly Counted[];
}

function planQuota({ quota, contents }: Observed, now: Moment): Decision {
  const { hard } = quota.spec;
  const amounts = Object.entries(usedOf(quota, contents, now));
  const used =
    hard && Object.fromEntries(amounts.map(([name, amount]) => [name, formatAmount(name, amount)]));
  const nextLapseMs = contents.reduce(
    (ms, { object }) => Math.min(ms, countsFor(object, now) || ms),
    Infinity,
  );
  return {
    actions: setStatus(resourceQuotas, quota, { hard, used }),
    wakeIn: nextLapseMs < Infinity ? realMs(nextLapseMs) : undefined,
  };
}

export async function startQuotas(context: Context, inventory: Inventory): Promise<void> {
  const [quotas] = await synced(context.informers.of(resourceQuotas), inventory);
  const quotasIn = quotas.index(({ metadata }) => metadata.namespace);
  const uidsIn = new SetsByKey<string>();

  reconcile<Observed>(context, {
    name: "resourcequota",
    kind: "ResourceQuota",
    watch(enqueue) {
      quotas.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      inventory.onChange(({ before, after, object, storedAtMs }) => {
        const { namespace, uid } = object.metadata;
        if (!namespace || (before && after && !MEASURED_KINDS.includes(object.kind))) return;
        if (after) uidsIn.add(namespace, uid);
        else uidsIn.delete(namespace, uid);
        for (const quota of quotasIn(namespace)) enqueue(keyOf(quota), storedAtMs);
      });
    },
    observe(key) {
      const quota = quotas.get(key);
      const contents = [...uidsIn.get(quota?.metadata.namespace ?? "")]
        .flatMap((uid) => inventory.get(uid) ?? [])
        .map(({ resource, object }) => ({ resourceId: resource.id, object }));
      return quota && { quota, contents };
    },
    plan: planQuota,
  });
}
