import { createSocket, type Socket } from "node:dgram";
import type { Address } from "#cluster/network";
import type { Clock, Timer } from "#kit/clock";
import { workloadSeconds } from "#kit/time";
import { addressOf, type Backend, type Route } from "../routing/routes.ts";
import { listenUdp, type Reply } from "./listen.ts";
import type { Switchboard } from "./switchboard.ts";

/** As long as the kernel remembers a UDP flow. */
const IDLE_LIMIT = workloadSeconds(30);
/** For each listening port. Beyond this, the quietest flow makes room. */
const MAX_FLOWS = 1024;

interface Flow {
  readonly backend: Backend;
  readonly socket: Socket;
  idle?: Timer;
}

/** Keeps each client address and port on one pod, until it falls idle or the pod leaves the route. */
export async function relayUdp(
  address: Address,
  currentRoute: () => Route | undefined,
  switchboard: Switchboard,
  clock: Clock,
): Promise<{ close(): void }> {
  const flows = new Map<string, Flow>();
  const end = (client: string): void => {
    flows.get(client)?.idle?.cancel();
    flows.get(client)?.socket.close();
    flows.delete(client);
  };
  const touch = (client: string, flow: Flow): void => {
    flow.idle?.cancel();
    flow.idle = clock.after(IDLE_LIMIT, () => end(client));
    flows.delete(client);
    flows.set(client, flow);
  };
  const begin = (client: string, backend: Backend, reply: Reply): Flow => {
    const [quietest = client] = flows.keys();
    if (flows.size >= MAX_FLOWS) end(quietest);
    const socket = createSocket("udp4", (datagram, from) => {
      const pod = switchboard.reach(backend);
      if (from.address !== pod?.host || from.port !== pod.port) return;
      touch(client, flow);
      reply(datagram);
    });
    // Bound to the Service's own address, so that without namespaces it is not open to the network.
    const flow = { backend, socket: socket.on("error", () => {}).bind(0, address.host) };
    return flow;
  };

  const listener = await listenUdp(address, (datagram, from, reply) => {
    const client = `${from.address}:${from.port}`;
    const route = currentRoute();
    const known = flows.get(client);
    if (known && !route?.byAddress.has(addressOf(known.backend))) end(client);
    const backend = flows.get(client)?.backend ?? switchboard.pick(route, from.address);
    if (!backend) return;
    const flow = flows.get(client) ?? begin(client, backend, reply);
    touch(client, flow);
    const pod = switchboard.reach(backend);
    if (pod) flow.socket.send(datagram, pod.port, pod.host);
  });
  return {
    close(): void {
      for (const client of [...flows.keys()]) end(client);
      listener.close();
    },
  };
}
