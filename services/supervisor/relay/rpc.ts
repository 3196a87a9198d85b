// The relay's gRPC server, as a bundle of its own. Most relays are never called, and so never load it.
import type { Socket } from "node:net";
import type { ComponentDeps } from "#base/component-deps";
import { serveComponent } from "#component/supervision/component-server";
import type { LaunchMessage } from "#protocol/messages/parent-channel";
import { GrpcServer } from "#transport/grpc-server";

/** Returns the function that serves the supervisor's calls on an accepted socket. */
export function createConnectionHandler(
  message: LaunchMessage,
  deps: ComponentDeps,
): (socket: Socket) => void {
  const server = new GrpcServer(message.endpoint, deps.log);
  serveComponent(server, message, deps);
  return (socket) => server.accept(socket);
}
