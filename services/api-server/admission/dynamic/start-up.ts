import type { Clock } from "#base/clock";
import { epochMsOf, realSeconds } from "#base/time";
import { leases, nodes } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { AdmissionAttributes } from "../plugin.ts";
import { isComponent } from "./component-users.ts";

const START_UP_PERIOD = realSeconds(120);

/**
 * Whether a write is exempt from a webhook or binding that a kept cluster brought with it. `up` waits for nodes and
 * leaders, and a webhook's pod needs them too. If the webhook could block them, nobody could ever get in to remove it.
 */
export function isExemptAtStartUp(
  { user, resource }: AdmissionAttributes,
  { metadata }: KubeObject,
  { clock, clusterStartedAt }: { readonly clock: Clock; readonly clusterStartedAt?: string },
): boolean {
  return (
    (resource.id === nodes.id || resource.id === leases.id) &&
    isComponent(user) &&
    clusterStartedAt !== undefined &&
    epochMsOf(metadata.creationTimestamp) < epochMsOf(clusterStartedAt) &&
    !clock.now().hasElapsed(START_UP_PERIOD, { since: clusterStartedAt })
  );
}
