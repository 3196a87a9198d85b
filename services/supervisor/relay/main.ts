// The inner end of the supervisor's relay. The cluster's network has no uplink, so a connection
// crosses its boundary as a descriptor, and the process on the far side carries it on.
import type { Socket } from "node:net";
import { runComponent } from "#component/component";
import type { HandedConnection, RelayLaunch, ToComponent } from "#protocol/messages/launch";
import { counter } from "#telemetry/metrics";
import { forward, listenUntouched } from "#transport/forward";

runComponent<RelayLaunch>(async ({ launch, metrics }) => {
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

  for (const { listen, target } of launch.routes) {
    const message: HandedConnection = { type: "connection", target };
    await listenUntouched(listen, (socket) => {
      connections.inc({ direction: "outward" });
      process.send?.(message, socket, {}, (error) => error && socket.destroy());
    });
  }
});
