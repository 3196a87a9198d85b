import { sameJson } from "#kube/meta";
import type { OutwardRoute } from "#protocol/messages/launch";
import { forward } from "#transport/forward";
import type { SupervisedProcess } from "../processes/supervised-process.ts";
import type { CarryInward } from "./doors.ts";

/**
 * Joins the host's network to the cluster's through the relay process inside it, and gives the way in.
 * Outward, only the addresses that the user named are open. Without namespaces there is no boundary.
 */
export function connectRelay(
  relay: SupervisedProcess | undefined,
  routes: readonly OutwardRoute[],
): CarryInward {
  if (!relay) return forward;

  relay.on("message", (message, socket) => {
    if (message.type !== "connection" || !socket) return;
    if (routes.some(({ target }) => sameJson(target, message.target))) forward(socket, message.target);
    else socket.destroy();
  });

  return (socket, target) => {
    socket.on("error", () => {});
    if (relay.state !== "running" || !relay.send({ type: "connection", target }, socket)) socket.destroy();
  };
}
