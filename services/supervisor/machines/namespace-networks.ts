import { readFileSync } from "node:fs";
import { nsenterFlags } from "#host/nsenter";
import { NetworkNamespace } from "#netfilter/network-namespace";
import type { NetfilterTools, NodeConfig } from "#protocol/settings/cluster-config";
import type { BootedNode, ClusterNetworks } from "./machines.ts";
import type { InitProcess, NamespaceSet } from "./namespace-set.ts";

/** The id of a node's first process in the control plane's PID namespace, which is the parent of the node's. */
function pidInControlPlane(pid: number): number | undefined {
  try {
    const ids = /^NSpid:(.*)$/m.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1];
    return Number(ids?.trim().split(/\s+/).at(-2)) || undefined;
  } catch {
    return undefined;
  }
}

/** Keeps track of the network namespaces of the nodes as they boot and are powered off. */
export class NamespaceNetworks implements ClusterNetworks {
  nodes: readonly BootedNode[] = [];
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly tools: NetfilterTools,
    private readonly cluster: NamespaceSet,
  ) {}

  async controlPlane(): Promise<NetworkNamespace> {
    return this.namespaceOf(await this.cluster.initPid());
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  add(node: NodeConfig, init: InitProcess): void {
    const pid = pidInControlPlane(init.pid);
    // The node was killed as it booted.
    if (pid === undefined) return;
    const booted = { node, pid, namespace: this.namespaceOf(init.pid) };
    this.set([...this.nodes, booted]);
    void init.exited.then(() => this.set(this.nodes.filter((other) => other !== booted)));
  }

  private set(nodes: readonly BootedNode[]): void {
    this.nodes = nodes;
    for (const listener of this.listeners) listener();
  }

  private namespaceOf(pid: number): NetworkNamespace {
    const flags = nsenterFlags(pid, ["user", "net"]);
    return new NetworkNamespace(this.tools, ["nsenter", ...flags, "--preserve-credentials"]);
  }
}
