import { connect, type Socket } from "node:net";
import type { ComponentDeps } from "#base/component-deps";
import { PortProtocol, type PortMapping } from "#proto/node";
import type { Address } from "#protocol/names/network";
import { listenTcp } from "#transport/listen";
import { reset, splice } from "#transport/splice";
import { relayUdp } from "#transport/udp-relay";

/** The most connections that one pod's host ports carry at once. */
const MAX_CONNECTIONS = 20_000;

/** Forwards a pod's `hostPort`s from its node's address to the pod. */
export interface PodHostPorts {
  open(mappings: readonly PortMapping[]): Promise<void>;
  /** Closes what is open, even after an `open` that failed half-way. */
  close(): Promise<void>;
}

/** A `hostIP` that is not the node's names an address that nothing can reach. */
export const isAtNodeIp = ({ hostIp }: PortMapping, nodeIp: string): boolean =>
  ["", "0.0.0.0", nodeIp].includes(hostIp);

/** Host ports for a cluster with no kernel rules: the runtime listens, so the pod sees the node as its client. */
export class HostPortSockets implements PodHostPorts {
  private readonly listeners: { close(): unknown }[] = [];
  private readonly clients = new Set<Socket>();

  constructor(
    private readonly nodeIp: string,
    private readonly podIp: string,
    private readonly deps: ComponentDeps,
  ) {}

  async open(mappings: readonly PortMapping[]): Promise<void> {
    const { clock, log } = this.deps;
    for (const { hostPort, containerPort, protocol } of mappings.filter((each) =>
      isAtNodeIp(each, this.nodeIp),
    )) {
      const address = { host: this.nodeIp, port: hostPort };
      const pod = { host: this.podIp, port: containerPort };
      this.listeners.push(
        protocol === PortProtocol.UDP
          ? await relayUdp(address, clock, { pick: () => pod, includes: () => true, reach: () => pod })
          : await listenTcp(address, (client) => this.forward(client, pod), log),
      );
    }
  }

  close(): Promise<void> {
    for (const listener of this.listeners.splice(0)) listener.close();
    for (const client of this.clients) reset(client);
    return Promise.resolve();
  }

  private forward(client: Socket, address: Address): void {
    if (this.clients.size >= MAX_CONNECTIONS) return reset(client);
    this.clients.add(client.once("close", () => this.clients.delete(client)));
    splice(client, connect({ ...address, allowHalfOpen: true }));
  }
}
