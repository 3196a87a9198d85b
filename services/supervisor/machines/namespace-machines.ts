import { findHostIds, inUserNamespace } from "#host/host-ids";
import type { Address } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { runProgram } from "#toolbox/programs";
import { NamespaceNetworks } from "./namespace-networks.ts";
import { NamespaceSet } from "./namespace-set.ts";
import { BRIDGE, clusterScript, nodeScript, uplinkOf } from "./network-scripts.ts";
import type { Machine, RealMachines } from "./machines.ts";

const UNSHARE = ["unshare", "-nmpf", "--mount-proc", "--kill-child"];
/** Passes the cluster's network namespace on as descriptor 5, for the node's set-up script. */
const KEEPING_NETWORK_OPEN = ["sh", "-c", 'exec "$@" 5</proc/self/ns/net', "-"];

class NodeNamespaces extends NamespaceSet implements Machine {
  constructor(
    private readonly node: NodeConfig,
    private readonly cluster: NamespaceSet,
    networks: NamespaceNetworks | undefined,
  ) {
    super({
      name: node.name,
      enter: async () => [...(await cluster.commandPrefix()), ...KEEPING_NETWORK_OPEN, ...UNSHARE],
      forks: 2,
      setUpScript: nodeScript(node.index),
      onBuilt: (init) => networks?.add(node, init),
    });
  }

  readonly uplink = {
    setPlugged: async (plugged: boolean): Promise<void> => {
      if (!this.exists) return;
      // The link exists once the node's set-up has finished.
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
    // The node leaves the bridge first, or the kernel would close the dying processes' connections for them.
    await this.uplink.setPlugged(false);
    await this.destroy();
  }
}

/** Gives the cluster a user namespace and a network with no uplink, and each node a network and a PID namespace. */
export class NamespaceMachines implements RealMachines {
  readonly controlPlane: NamespaceSet;
  readonly networks: NamespaceNetworks | undefined;
  private readonly machines = new Map<string, NodeNamespaces>();

  constructor(cluster: ClusterConfig) {
    this.controlPlane = new NamespaceSet({
      name: "cluster",
      enter: () => Promise.resolve([...inUserNamespace(findHostIds()), ...UNSHARE]),
      forks: 1,
      setUpScript: clusterScript(capabilitiesOf(cluster)),
    });
    this.networks = cluster.netfilter && new NamespaceNetworks(cluster.netfilter, this.controlPlane);
  }

  machineOf(node: NodeConfig): NodeNamespaces {
    const machine =
      this.machines.get(node.name) ?? new NodeNamespaces(node, this.controlPlane, this.networks);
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
