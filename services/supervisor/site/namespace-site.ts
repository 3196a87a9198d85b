import type { Address } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { runProgram } from "#toolbox/programs";
import { NamespaceSet } from "./namespace-set.ts";
import { BRIDGE, CLUSTER_SCRIPT, nodeScript, uplinkOf } from "./network-scripts.ts";
import type { Machine, Site } from "./site.ts";

const UNSHARE = ["unshare", "-nmpf", "--mount-proc", "--kill-child"];
const KEEPING_NETWORK_OPEN = ["sh", "-c", 'exec "$@" 5</proc/self/ns/net', "-"];

class NodeNamespaces extends NamespaceSet implements Machine {
  constructor(
    private readonly node: NodeConfig,
    private readonly cluster: NamespaceSet,
  ) {
    super({
      name: node.name,
      enter: async () => [...(await cluster.commandPrefix()), ...KEEPING_NETWORK_OPEN, ...UNSHARE],
      forks: 2,
      setUpScript: nodeScript(node.index),
    });
  }

  readonly uplink = {
    setPlugged: async (plugged: boolean): Promise<void> => {
      if (!this.exists) return;
      await this.commandPrefix();
      const change = [
        "ip",
        "link",
        "set",
        uplinkOf(this.node.index),
        ...(plugged ? ["master", BRIDGE] : ["nomaster"]),
      ];
      await runProgram([...(await this.cluster.commandPrefix()), ...change]);
    },
  };

  async powerOff(): Promise<void> {
    // Off the bridge first, or the kernel would close the dying processes' connections for them.
    await this.uplink.setPlugged(false);
    await this.destroy();
  }
}

/** One user namespace with no uplink for the cluster, and a network and process table for each node. */
export class NamespaceSite implements Site {
  readonly controlPlane = new NamespaceSet({
    name: "cluster",
    enter: () => Promise.resolve([...UNSHARE, "--map-root-user"]),
    forks: 1,
    setUpScript: CLUSTER_SCRIPT,
  });

  private readonly machines = new Map<string, Machine>();

  machineOf(node: NodeConfig): Machine {
    const machine = this.machines.get(node.name) ?? new NodeNamespaces(node, this.controlPlane);
    this.machines.set(node.name, machine);
    return machine;
  }

  addressFor(preferred: Address): Promise<Address> {
    return Promise.resolve(preferred);
  }

  forget({ name }: NodeConfig): void {
    this.machines.delete(name);
  }

  close(): Promise<void> {
    return this.controlPlane.destroy();
  }
}
