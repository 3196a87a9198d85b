import type { ObjectCache } from "#component/object-cache";
import { isPodFinished } from "#kube/pods";
import type { Pod } from "#kube/types";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import { LOOPBACK_IP, type Address } from "#protocol/names/network";
import type { Backend } from "../routing/routes.ts";

/** Where a backend really listens, if anywhere. */
export type Locate = (backend: Backend) => Address | undefined;

export const atPodAddress: Locate = ({ ip, port }) => ({ host: ip, port });

/** Without namespaces a pod's IP is only a name. One that names no pod is never dialled: it could be a real host. */
export function onLoopback(pods: ObjectCache<Pod>): Locate {
  const podsAt = pods.index((pod) => (isPodFinished(pod) ? undefined : pod.status.podIP));
  return ({ ip, port, pod: name }) => {
    const holders = podsAt(ip);
    const pod = holders.find(({ metadata }) => metadata.name === name) ?? holders[0];
    const real = pod && loopbackPortsOf(pod.metadata).get(port);
    return real && real < 2 ** 16 ? { host: LOOPBACK_IP, port: real } : undefined;
  };
}
