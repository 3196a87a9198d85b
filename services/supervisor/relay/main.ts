// The relay runs inside the cluster's network, which has no uplink. A connection into or out of that network
// passes between the relay and the supervisor as a file descriptor, and the receiver forwards it.
import { createRequire } from "node:module";
import { createServer, type Socket } from "node:net";
import { handConnectionToSupervisor, onHandedConnection, runChildProcess } from "#component/child-process";
import type { RelayLaunch } from "#protocol/messages/launch";
import { counter } from "#telemetry/metrics";
import { forward, listenPaused } from "#transport/forward";
import { listenAtEndpoint } from "#transport/listen-at-endpoint";
import type * as rpcBundle from "./rpc.ts";

const loadRpcBundle = (): typeof rpcBundle =>
  createRequire(__filename)("./relay-rpc.cjs") as typeof rpcBundle;

// The relay calls no gRPC server, so it does without `runComponent`, which would load HTTP/2 at start.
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

  let serve: ((socket: Socket) => void) | undefined;
  const listener = createServer((socket) => {
    serve ??= loadRpcBundle().createConnectionHandler(message, deps);
    serve(socket);
  });
  await listenAtEndpoint(listener, message.endpoint, deps.log);
});
