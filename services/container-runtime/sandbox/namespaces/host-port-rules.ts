// Host ports as rules in the node's kernel, as the CNI portmap plugin makes them. The pod sees its client's address.
import { existsSync, writeFileSync } from "node:fs";
import { chunksWithin } from "#base/collections";
import { KeyedMutex } from "#base/keyed-mutex";
import { replaceTable, type NetworkNamespace } from "#netfilter/network-namespace";
import { PortProtocol, type PortMapping } from "#proto/node";
import { KUBELET_PORT } from "#protocol/names/network";
import { isAtNodeIp, type PodHostPorts } from "./host-ports.ts";

const TABLE = "kubedrill-host-ports";
/** Tells a restarted runtime that there are rules to delete. Like the rules, the node's /run lasts until power-off. */
const IN_USE_MARKER = "/run/kubedrill-host-ports";
const MAX_PORTS_PER_TRANSACTION = 1000;

/** The chains come after those of Services, whose table also turns a pod's call to its own host port around. */
const tableOf = (nodeIp: string): string =>
  [
    "map ports { type inet_proto . inet_service : ipv4_addr . inet_service; }",
    ...["prerouting", "output"].map(
      (hook) => `chain ${hook} {
        type nat hook ${hook} priority -99
        ip daddr ${nodeIp} meta l4proto { 6, 17 } dnat ip to meta l4proto . th dport map @ports
      }`,
    ),
  ].join("\n");

const isUdp = ({ protocol }: PortMapping): boolean => protocol === PortProtocol.UDP;
const keyOf = (mapping: PortMapping): string => `${isUdp(mapping) ? 17 : 6} . ${mapping.hostPort}`;

/** The host ports of all the pods of one node. A node whose pods have none has no table. */
export class HostPortRules {
  private readonly mutex = new KeyedMutex();
  private hasTable = false;

  constructor(
    private readonly nodeIp: string,
    private readonly namespace: NetworkNamespace,
  ) {}

  /** Deletes the rules of an earlier runtime, whose pods have ended with it. */
  async deleteLeftovers(): Promise<void> {
    if (existsSync(IN_USE_MARKER)) await this.namespace.nft(replaceTable(TABLE));
  }

  forPod(podIp: string): PodHostPorts {
    const opened: PortMapping[][] = [];
    return {
      open: async (mappings) => {
        const own = mappings.filter((mapping) => isAtNodeIp(mapping, this.nodeIp));
        if (own.length === 0) return;
        if (own.some((mapping) => mapping.hostPort === KUBELET_PORT && !isUdp(mapping)))
          throw new Error(`host port ${KUBELET_PORT} is the kubelet's`);
        for (const chunk of chunksWithin(own, MAX_PORTS_PER_TRANSACTION, () => 1)) {
          await this.change(
            "add",
            chunk,
            (mapping) => `${keyOf(mapping)} : ${podIp} . ${mapping.containerPort}`,
          );
          opened.push(chunk);
          await this.forgetUdpFlows(chunk);
        }
      },
      close: async () => {
        for (const chunk of opened.splice(0)) {
          await this.change("delete", chunk, keyOf);
          await this.forgetUdpFlows(chunk);
        }
      },
    };
  }

  private change(
    verb: "add" | "delete",
    mappings: readonly PortMapping[],
    elementOf: (mapping: PortMapping) => string,
  ): Promise<void> {
    return this.mutex.runExclusive(async () => {
      if (!this.hasTable) writeFileSync(IN_USE_MARKER, "");
      const setUp = this.hasTable ? "" : replaceTable(TABLE, tableOf(this.nodeIp));
      const elements = [...new Set(mappings.map(elementOf))].join(",\n");
      await this.namespace.nft(`${setUp}\n${verb} element ip ${TABLE} ports { ${elements} }`);
      this.hasTable = true;
    });
  }

  /** A client that keeps sending would otherwise stay with the pod that had the port, or with none. */
  private async forgetUdpFlows(mappings: readonly PortMapping[]): Promise<void> {
    for (const { hostPort } of mappings.filter(isUdp)) {
      const filter = ["--proto", "udp", "--orig-dst", this.nodeIp, "--orig-port-dst", String(hostPort)];
      await this.namespace.forgetConnections(filter);
    }
  }
}
