import type { ClusterConfig } from "#cluster/config";
import { LOOPBACK_IP, PROMETHEUS_DOOR, type Address } from "#cluster/network";
import { forward } from "#kit/forward";
import type { CarryInward } from "./doors.ts";
import type { SupervisedProcess } from "./processes/supervised-process.ts";

const addressOf = ({ protocol, hostname, port }: URL): Address => ({
  host: hostname.replace(/^\[|\]$/g, ""),
  port: Number(port) || (protocol === "https:" ? 443 : 80),
});

/**
 * Joins the host's network to the cluster's through the relay process inside it, and gives the way in.
 * Outward, only the addresses that the user named are open. Without namespaces there is no boundary.
 */
export function connectRelay(
  relay: SupervisedProcess | undefined,
  { hostPorts, prometheus }: ClusterConfig,
): CarryInward {
  if (!relay) return forward;

  relay.on("message", (message, socket) => {
    if (message.type !== "connection" || !socket) return;
    const { host, port } = message.target;
    if (prometheus && host === PROMETHEUS_DOOR.host) forward(socket, addressOf(new URL(prometheus.url)));
    else if (hostPorts.includes(port)) forward(socket, { host: LOOPBACK_IP, port });
    else socket.destroy();
  });

  return (socket, target) => {
    socket.on("error", () => {});
    if (relay.state !== "running" || !relay.send({ type: "connection", target }, socket)) socket.destroy();
  };
}
