import { connect, type Socket } from "node:net";
import type { ComponentDeps } from "#base/component-deps";
import { PortProtocol, type PortMapping } from "#proto/node";
import type { Address } from "#protocol/names/network";
import { listenTcp } from "#transport/listen";
import { reset, splice } from "#transport/splice";
import { relayUdp } from "#transport/udp-relay";

/** The most connections that one pod's host ports carry at once. */
const MAX_CONNECTIONS = 1024;

/** Forwards a pod's `hostPort`s from its node's address to the pod. */
export class HostPorts {
  private readonly listeners: { close(): unknown }[] = [];
  private readonly clients = new Set<Socket>();

  constructor(
    private readonly nodeIp: string,
    private readonly podIp: string,
    private readonly deps: ComponentDeps,
  ) {}

  async open(mappings: readonly PortMapping[]): Promise<void> {
    const { clock, log } = this.deps;
    for (const { hostIp, hostPort, containerPort, protocol } of mappings) {
      if (!["", "0.0.0.0", this.nodeIp].includes(hostIp)) continue;
      const address = { host: this.nodeIp, port: hostPort };
      const pod = { host: this.podIp, port: containerPort };
      this.listeners.push(
        protocol === PortProtocol.UDP
          ? await relayUdp(address, clock, { pick: () => pod, includes: () => true, reach: () => pod })
          : await listenTcp(address, (client) => this.forward(client, pod), log),
      );
    }
  }

  /** Closes the listeners and their connections, even after an `open` that failed half-way. */
  close(): void {
    for (const listener of this.listeners.splice(0)) listener.close();
    for (const client of this.clients) reset(client);
  }

  private forward(client: Socket, address: Address): void {
    if (this.clients.size >= MAX_CONNECTIONS) return reset(client);
    this.clients.add(client.once("close", () => this.clients.delete(client)));
    splice(client, connect({ ...address, allowHalfOpen: true }));
  }
}
