// Shows kubedrill's components to webhooks and policies as the users that they are in Kubernetes, since rules often
// exempt some of those. Here they are all in `system:masters`, which rules exempt even more often.
import { leases, nodes } from "#kube/resources";
import type { Pod } from "#kube/types";
import { AUTHENTICATED_GROUP, type UserInfo } from "../../auth/user.ts";
import type { AdmissionAttributes } from "../plugin.ts";

const COMPONENT_PREFIX = "system:kubedrill:";

export const isComponent = ({ username }: UserInfo): boolean => username.startsWith(COMPONENT_PREFIX);

/** A kubelet's request does not name its node, but the pod, Node or Lease that it writes does. */
function nodeNameIn({ resource, name, object, oldObject }: AdmissionAttributes): string {
  if (resource.id === nodes.id || resource.id === leases.id) return name;
  return ((oldObject ?? object) as Partial<Pod> | undefined)?.spec?.nodeName ?? "unknown";
}

export function userShownFor(attributes: AdmissionAttributes): UserInfo {
  const { user } = attributes;
  if (!isComponent(user)) return user;
  const component = user.username.slice(COMPONENT_PREFIX.length);
  if (component === "kubelet") {
    return {
      username: `system:node:${nodeNameIn(attributes)}`,
      groups: ["system:nodes", AUTHENTICATED_GROUP],
    };
  }
  const isControlPlane = component === "kube-controller-manager" || component === "kube-scheduler";
  return { username: isControlPlane ? `system:${component}` : user.username, groups: [AUTHENTICATED_GROUP] };
}
