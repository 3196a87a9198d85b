import { targetOfPod } from "#faults/pod-targets";
import { isOfProbes, type FaultRule, type RuleHit, type RuleImpact } from "#faults/rules";
import { DNS_TARGET, objectTargetOf } from "#faults/targets";
import { agentOf } from "#protocol/names/component-names";
import * as network from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { rangeHolds } from "./flows.ts";
import type { PairCount } from "./nft-table.ts";
import type { PodIndex } from "./pod-index.ts";

/** The most pods, and the most pairs of peers, that are kept for one rule. */
const MAX_ENTRIES = 1000;

const FIXED_NAMES: Readonly<Record<string, string>> = {
  [network.CLUSTER_DNS_IP]: DNS_TARGET,
  [network.CONTROL_PLANE_IP]: "api-server",
  [network.HOST_IP]: "host",
  [network.OUTSIDE_CLIENT_IP]: "host",
  [network.INGRESS_IP]: "ingress",
  [network.LOAD_IP]: "load",
};

/** Names the holder of an address. A pod that is not known goes by its node. */
export function nameOfAddress(ip: string, nodes: readonly NodeConfig[], pods?: PodIndex): string {
  const pod = pods?.podAt(ip);
  if (pod) return targetOfPod(pod);
  const node = nodes.find(
    ({ index }) => ip === network.nodeIp(index) || rangeHolds(network.podCidr(index), ip),
  );
  if (!node) return FIXED_NAMES[ip] ?? ip;
  return ip === network.podGatewayIp(node.index) ? agentOf(node.name) : `node/${node.name}`;
}

/** Adds up what one rule has struck, across nodes and their reboots. */
export class ImpactTally {
  private readonly pods = new Set<string>();
  private readonly hits = new Map<string, RuleHit>();

  constructor(private readonly rule: FaultRule) {}

  get impact(): RuleImpact {
    const pods = objectTargetOf(this.rule.target) && [...this.pods];
    return { pods, hits: [...this.hits.values()] };
  }

  /** Whether anything but probes has been struck, after which a late reading cannot change a verdict. */
  get hasStruck(): boolean {
    return [...this.hits.values()].some((hit) => !isOfProbes(hit));
  }

  notePods(index: PodIndex): void {
    for (const pod of index.podsOf(this.rule.target))
      if (!pod.hasEnded && this.pods.size < MAX_ENTRIES) this.pods.add(targetOfPod(pod));
  }

  add({ peerIp, targetIp, packets }: PairCount, nameOf: (ip: string) => string): void {
    const named = { peer: nameOf(peerIp), target: nameOf(targetIp) };
    const isKept = this.hits.has(`${named.peer} ${named.target}`) || this.hits.size < MAX_ENTRIES;
    const pair = isKept ? named : { peer: "others", target: this.rule.target };
    const key = `${pair.peer} ${pair.target}`;
    this.hits.set(key, { ...pair, count: (this.hits.get(key)?.count ?? 0) + packets });
  }
}
