import { sameJson } from "#kube/meta";
import type { OutwardRoute } from "#protocol/messages/launch";
import { forward } from "#transport/forward";
import type { SupervisedProcess } from "../components/supervised-process.ts";
import type { ForwardInward } from "./port-forward.ts";

/**
 * Joins the host's network to the cluster's through the relay, and returns the function that forwards inward.
 * Outward, only the addresses that the user named are open.
 */
export function connectRelay(relay: SupervisedProcess, routes: readonly OutwardRoute[]): ForwardInward {
  relay.on("connection", (socket, target) => {
    if (routes.some((route) => sameJson(route.target, target))) forward(socket, target);
    else socket.destroy();
  });

  return (socket, target) => {
    socket.on("error", () => {});
    const wasTaken = relay.state === "running" && relay.handConnection(socket, target);
    if (!wasTaken) socket.destroy();
  };
}
