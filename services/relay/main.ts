// The inner end of the supervisor's relay. The cluster's network has no uplink, so a connection
// crosses its boundary as a descriptor, and the process on the far side carries it on.
import type { Socket } from "node:net";
import type { HandedConnection, ToComponent } from "#cluster/launch";
import { HOST_IP, LOOPBACK_IP, PROMETHEUS_DOOR, type Address } from "#cluster/network";
import { runComponent } from "#kit/component";
import { forward, listenUntouched } from "#kit/forward";
import { counter } from "#kit/metrics";

runComponent(async ({ launch, metrics }) => {
  const connections = counter(
    metrics,
    "kubedrill_relay_connections_total",
    "Connections carried across the cluster's boundary.",
    ["direction"],
  );

  process.on("message", (message: ToComponent, socket) => {
    if (message.type !== "connection" || !socket) return;
    connections.inc({ direction: "inward" });
    forward(socket as Socket, message.target);
  });

  const leadOut = (from: Address, target: Address): Promise<unknown> =>
    listenUntouched(from, (socket) => {
      connections.inc({ direction: "outward" });
      const message: HandedConnection = { type: "connection", target };
      process.send?.(message, socket, {}, (error) => error && socket.destroy());
    });
  const { hostPorts, prometheus } = launch.cluster;
  for (const port of hostPorts) await leadOut({ host: HOST_IP, port }, { host: LOOPBACK_IP, port });
  if (prometheus) await leadOut(PROMETHEUS_DOOR, PROMETHEUS_DOOR);
});
