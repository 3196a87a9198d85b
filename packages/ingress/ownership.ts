// Tells the statuses that the built-in controller wrote from those of a controller that the user runs.
import { findCondition } from "#kube/conditions";
import type { Gateway, GatewayClass } from "#kube/gateway";
import type { Ingress, IngressLoadBalancerIngress } from "#kube/types";
import { LOOPBACK_IP } from "#protocol/names/network";

/** The controller in a route's status, if its Gateway's class does not exist and so names none. */
export const OWN_CONTROLLER_NAME = "kubedrill.dev/ingress";
/** The end of the message of every condition that the built-in controller writes. */
export const SIGNATURE = "(kubedrill's built-in controller)";

/** Other controllers copy the address of a LoadBalancer Service, which is the same but lists no ports. */
const isOwnAddress = ({ ip, ports }: IngressLoadBalancerIngress): boolean =>
  ip === LOOPBACK_IP && ports !== undefined;

export type StatusAuthor = "built-in" | "other" | undefined;

export function authorOfIngressStatus({ status }: Ingress): StatusAuthor {
  const addresses = status.loadBalancer?.ingress ?? [];
  if (addresses.length === 0) return undefined;
  return addresses.every(isOwnAddress) ? "built-in" : "other";
}

export function authorOfGatewayStatus({ status }: Gateway | GatewayClass): StatusAuthor {
  const accepted = findCondition(status?.conditions, "Accepted");
  if (!accepted || accepted.status === "Unknown") return undefined;
  return accepted.message.endsWith(SIGNATURE) ? "built-in" : "other";
}
