import { isIPv4 } from "node:net";
import { isTerminating } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { AddressedPod } from "#network-policy/node-rules";
import { isSubjectToPolicy, partyOfPod } from "#network-policy/parties";
import { ipToNumber } from "#network-policy/ranges";
import { nodeKindOfPodIp } from "#protocol/settings/node-kinds";

/**
 * Gives the pod at each address. A pod that is ending may still show an address that a new one has been given, so a
 * running pod wins over it, and the node's own knowledge over any status.
 */
export function addressedPods(
  local: readonly Pod[],
  localIps: ReadonlyMap<string, string>,
  remote: readonly Pod[],
): AddressedPod[] {
  const byAddress = new Map<number, AddressedPod>();
  const add = (pods: readonly Pod[], isLocal: boolean): void => {
    for (const pod of pods.toSorted((a, b) => Number(isTerminating(b)) - Number(isTerminating(a)))) {
      const ip = localIps.get(pod.metadata.uid) ?? pod.status.podIP ?? "";
      if (!isIPv4(ip) || !isSubjectToPolicy(pod) || !nodeKindOfPodIp(ip).isReachable) continue;
      byAddress.set(ipToNumber(ip), { party: partyOfPod(pod, ip), address: ipToNumber(ip), isLocal });
    }
  };
  add(remote, false);
  add(local, true);
  return [...byAddress.values()].sort((a, b) => a.address - b.address);
}
