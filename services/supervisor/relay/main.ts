// The relay runs inside the cluster's network, which has no uplink. A connection into or out of that network
// passes between the relay and the supervisor as a file descriptor, and the receiver forwards it.
import { handConnectionToSupervisor, onHandedConnection, runChildProcess } from "#component/child-process";
import { serveComponent } from "#component/supervision/component-server";
import type { RelayLaunch } from "#protocol/messages/launch";
import { counter } from "#telemetry/metrics";
import { forward, listenPaused } from "#transport/forward";
import { GrpcServer } from "#transport/grpc-server";

// The relay calls no gRPC server, so it does without `runComponent`, which would load grpc-js at start.
runChildProcess<RelayLaunch>(async (message, deps) => {
  const connections = counter(
    deps.metrics,
    "kubedrill_relay_connections_total",
    "Connections forwarded into or out of the cluster's network.",
    ["direction"],
  );

  onHandedConnection((socket, target) => {
    connections.inc({ direction: "inward" });
    forward(socket, target);
  });

  for (const { listen, target } of message.launch.routes) {
    await listenPaused(listen, (socket) => {
      connections.inc({ direction: "outward" });
      handConnectionToSupervisor(socket, target);
    });
  }

  const server = new GrpcServer(message.endpoint, deps.log);
  serveComponent(server, message, deps);
  await server.listen();
});
