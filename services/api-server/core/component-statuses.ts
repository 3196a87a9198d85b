// `kubectl get componentstatuses`: a component is healthy while its leader renews its Lease.
import type { Clock } from "#base/clock";
import { messageOf } from "#base/errors";
import { leases } from "#kube/resources";
import type { KubeObject, Lease } from "#kube/types";
import { LEASE_DURATION } from "#protocol/settings/timings";
import type { WatchCache } from "../storage/watch-cache.ts";

const LEASES = { "controller-manager": "kube-controller-manager", scheduler: "kube-scheduler" };

function statusOf(name: string, error: string | undefined): KubeObject {
  const condition = error ? { status: "False", error } : { status: "True", message: "ok" };
  const status = {
    apiVersion: "v1",
    kind: "ComponentStatus",
    metadata: { name },
    conditions: [{ type: "Healthy", ...condition }],
  };
  return status as unknown as KubeObject;
}

export async function componentStatuses(cache: WatchCache, clock: Clock): Promise<KubeObject[]> {
  const storeError = await cache.refresh().then(() => undefined, messageOf);
  const elected = Object.entries(LEASES).map(([name, lease]) => {
    const found = cache.collection(leases.id).get(`kube-system/${lease}`)?.object as Lease | undefined;
    const since = found?.spec.renewTime;
    const isLed = since && !clock.now().hasElapsed(LEASE_DURATION, { since });
    return statusOf(name, isLed ? undefined : `no leader renews the Lease kube-system/${lease}`);
  });
  return [...elected, statusOf("etcd-0", storeError)];
}
