import { connect } from "node:net";
import type { ComponentDeps } from "#base/component-deps";
import { listenTcp, listenUdp } from "#transport/listen";
import { relayUdp } from "#transport/udp-relay";
import type { ProxySockets } from "./sockets.ts";

/** The operating system's sockets. */
export const hostSockets = ({ clock, log }: ComponentDeps): ProxySockets => ({
  async listenTcp(address, accept, maxConnections) {
    const server = await listenTcp(address, accept, log);
    if (maxConnections !== undefined) server.maxConnections = maxConnections;
    return server;
  },
  listenUdp,
  relayUdp: (address, backends) => relayUdp(address, clock, backends),
  connect: ({ host, port }, localAddress) => connect({ host, port, localAddress, allowHalfOpen: true }),
});
