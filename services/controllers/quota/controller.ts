// Keeps each ResourceQuota's status. The API server enforces it.
// Upstream: pkg/controller/resourcequota/resource_quota_controller.go.
import { SetsByKey } from "#base/collections";
import { realMs, type Moment } from "#base/time";
import type { ObjectChange } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import { quotaGraceLeftMs, formatAmount, quotaUsage, type QuotaObject } from "#kube/quota";
import { persistentVolumeClaims, pods, resourceQuotas, services } from "#kube/resources";
import type { Pod, ResourceQuota } from "#kube/types";
import { setStatus } from "../shared/actions.ts";
import { startReconciler, synced, type ControllerContext, type ActionPlan } from "../shared/context.ts";
import type { ObjectGraph } from "../shared/object-graph.ts";
import { isStartupStep } from "../shared/pod-changes.ts";

/** The kinds whose usage can change. An object of any other kind only counts as one. */
const MEASURED_KINDS = [pods, services, persistentVolumeClaims].map(({ kind }) => kind);

interface Observed {
  readonly quota: ResourceQuota;
  /** The objects in the quota's namespace. */
  readonly contents: readonly QuotaObject[];
}

function planQuota({ quota, contents }: Observed, now: Moment): ActionPlan {
  const { hard } = quota.spec;
  const amounts = Object.entries(quotaUsage(quota, contents, now));
  const used =
    hard && Object.fromEntries(amounts.map(([name, amount]) => [name, formatAmount(name, amount)]));
  const nextLapseMs = contents.reduce(
    (ms, { object }) => Math.min(ms, quotaGraceLeftMs(object, now) || ms),
    Infinity,
  );
  return {
    actions: setStatus(resourceQuotas, quota, { hard, used }),
    wakeIn: nextLapseMs < Infinity ? realMs(nextLapseMs) : undefined,
  };
}

export async function startQuotas(context: ControllerContext, graph: ObjectGraph): Promise<void> {
  const [quotas] = await synced(context.informers.of(resourceQuotas), graph);
  const quotasIn = quotas.index(({ metadata }) => metadata.namespace);
  const uidsIn = new SetsByKey<string>();

  startReconciler<Observed>(context, {
    name: "resourcequota",
    kind: "ResourceQuota",
    watch(enqueue) {
      quotas.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      graph.onChange((change) => {
        const { before, after, object, storedAtMs } = change;
        const { namespace, uid } = object.metadata;
        if (!namespace || (before && after && !MEASURED_KINDS.includes(object.kind))) return;
        if (object.kind === pods.kind && isStartupStep(change as ObjectChange<Pod>)) return;
        if (after) uidsIn.add(namespace, uid);
        else uidsIn.delete(namespace, uid);
        for (const quota of quotasIn(namespace)) enqueue(keyOf(quota), storedAtMs);
      });
    },
    observe(key) {
      const quota = quotas.get(key);
      const contents = [...uidsIn.get(quota?.metadata.namespace ?? "")]
        .flatMap((uid) => graph.get(uid) ?? [])
        .map(({ resource, object }) => ({ resourceId: resource.id, object }));
      return quota && { quota, contents };
    },
    plan: planQuota,
  });
}
