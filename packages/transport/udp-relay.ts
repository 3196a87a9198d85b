import { createSocket, type Socket } from "node:dgram";
import type { Clock, Timer } from "#base/clock";
import { realSeconds } from "#base/time";
import type { Address } from "#protocol/names/network";
import { listenUdp, type Reply } from "./listen.ts";

/** The time for which the kernel's connection tracking remembers a UDP flow. */
const IDLE_TIMEOUT = realSeconds(30);
/** The number of flows for each listening port. Beyond it, the least recently used flow is closed. */
const MAX_FLOWS = 1024;

export interface Backends<Backend> {
  readonly pick: (clientIp: string) => Backend | undefined;
  readonly includes: (backend: Backend) => boolean;
  /** Returns the address that a backend's datagrams go to, or undefined if they are to be dropped. */
  readonly reach: (backend: Backend) => Address | undefined;
}

interface Flow<Backend> {
  readonly backend: Backend;
  readonly socket: Socket;
  idle?: Timer;
}

/** Keeps each client address and port on one backend, until it falls idle or the backend leaves. */
export async function relayUdp<Backend>(
  address: Address,
  clock: Clock,
  backends: Backends<Backend>,
): Promise<{ close(): void }> {
  const flows = new Map<string, Flow<Backend>>();
  const end = (client: string): void => {
    flows.get(client)?.idle?.cancel();
    flows.get(client)?.socket.close();
    flows.delete(client);
  };
  const touch = (client: string, flow: Flow<Backend>): void => {
    flow.idle?.cancel();
    flow.idle = clock.after(IDLE_TIMEOUT, () => end(client));
    flows.delete(client);
    flows.set(client, flow);
  };
  const begin = (client: string, backend: Backend, reply: Reply): Flow<Backend> => {
    const [leastRecent = client] = flows.keys();
    if (flows.size >= MAX_FLOWS) end(leastRecent);
    const socket = createSocket("udp4", (datagram, from) => {
      const pod = backends.reach(backend);
      if (from.address !== pod?.host || from.port !== pod.port) return;
      touch(client, flow);
      reply(datagram);
    });
    // The socket is bound to the listener's own address, so that without namespaces it is not open to the network.
    const flow = { backend, socket: socket.on("error", () => {}).bind(0, address.host) };
    return flow;
  };

  const listener = await listenUdp(address, (datagram, from, reply) => {
    const client = `${from.address}:${from.port}`;
    const known = flows.get(client);
    if (known && !backends.includes(known.backend)) end(client);
    const backend = flows.get(client)?.backend ?? backends.pick(from.address);
    if (!backend) return;
    const flow = flows.get(client) ?? begin(client, backend, reply);
    touch(client, flow);
    const pod = backends.reach(backend);
    if (pod) flow.socket.send(datagram, pod.port, pod.host);
  });
  return {
    close(): void {
      for (const client of [...flows.keys()]) end(client);
      listener.close();
    },
  };
}
