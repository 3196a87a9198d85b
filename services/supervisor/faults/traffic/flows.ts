// Turns rules into flows: sets of packets, by their addresses, and what is done to them in each network namespace.
import { groupBy } from "#base/collections";
import type { FaultRule } from "#faults/rules";
import { DNS_TARGET, objectTargetOf } from "#faults/targets";
import { CLUSTER_DNS_IP, nodeIp, podCidr } from "#protocol/names/network";
import type { NodeConfig, ZoneLatency } from "#protocol/settings/cluster-config";
import type { Delay } from "../../delay-line/frames.ts";
import { targetsOf } from "../targets.ts";

export type FlowAction =
  | { readonly type: "drop"; readonly share: number }
  | { readonly type: "refuse" }
  | ({ readonly type: "delay" } & Delay)
  /** With `per`, each address at that end has the whole rate to itself. */
  | { readonly type: "throttle"; readonly bitsPerSecond: number; readonly per?: "sources" | "destinations" };

/** Addresses, and ranges of /24. Undefined means any address. */
export type Addresses = readonly string[] | undefined;

export interface Flow {
  /** The rule that the packets count for. The standing latency between zones has none. */
  readonly ruleId?: number;
  /** Set if the packets come from the rule's target. */
  readonly isFromTarget?: boolean;
  readonly sources: Addresses;
  readonly destinations: Addresses;
  readonly action: FlowAction;
}

export interface FlowInput {
  readonly rules: readonly FaultRule[];
  readonly zoneLatency: readonly ZoneLatency[];
  /** The nodes that packets can reach. */
  readonly nodes: readonly NodeConfig[];
  /** The addresses of the pods that a target means. */
  readonly podIpsOf: (target: string) => readonly string[];
}

export const rangeHolds = (range: string, ip: string): boolean =>
  range.endsWith(".0/24") ? ip.startsWith(range.slice(0, -"0/24".length)) : range === ip;

const addressesOfNodes = (nodes: readonly NodeConfig[]): string[] =>
  nodes.flatMap(({ index }) => [nodeIp(index), podCidr(index)]);

function addressesOf(target: string, { nodes, podIpsOf }: FlowInput): readonly string[] {
  if (target === DNS_TARGET) return [CLUSTER_DNS_IP];
  if (objectTargetOf(target)) return podIpsOf(target);
  return addressesOfNodes(nodes.filter((node) => targetsOf(node).includes(target)));
}

/**
 * The end of a rule on whose nodes it is applied, since a pod's own node routes all of its packets. A rule with none is
 * applied beside the control plane, where DNS is served and all packets between nodes pass.
 */
function podEndOf({ target, options: { from } }: FaultRule): "target" | "from" | undefined {
  if (objectTargetOf(target)) return "target";
  return target !== DNS_TARGET && from !== undefined && objectTargetOf(from) ? "from" : undefined;
}

function flowsOfRule(rule: FaultRule, peers: Addresses, targets: Addresses): Flow[] {
  const { id: ruleId, verb, amount, options } = rule;
  const inward = { ruleId, sources: peers, destinations: targets };
  const outward = { ruleId, isFromTarget: true, sources: targets, destinations: peers };
  const both = (toTarget: FlowAction, fromTarget = toTarget): Flow[] => [
    { ...inward, action: toTarget },
    ...(options.oneWay ? [] : [{ ...outward, action: fromTarget }]),
  ];
  switch (verb) {
    case "kill":
      return [{ ...inward, action: { type: "refuse" } }];
    case "drop":
      return [{ ...inward, action: { type: "drop", share: amount } }];
    case "partition":
      return both({ type: "drop", share: 1 });
    case "delay": {
      // A query has arrived once it is in the control plane's namespace, so it is the answer that waits.
      const direction = rule.target === DNS_TARGET ? outward : inward;
      return [{ ...direction, action: { type: "delay", delayMs: amount, jitterMs: options.jitter ?? 0 } }];
    }
    case "throttle": {
      const cap = { type: "throttle", bitsPerSecond: amount } as const;
      const [perSource, perDestination] = [
        { ...cap, per: "sources" },
        { ...cap, per: "destinations" },
      ] as const;
      const end = podEndOf(rule);
      if (!end) return both(cap);
      return end === "target" ? both(perDestination, perSource) : both(perSource, perDestination);
    }
    default:
      throw new Error(`${verb} does nothing to packets`);
  }
}

/** Half of a round trip is added in each direction. A later entry for two zones wins. */
function standingFlows({ zoneLatency, nodes }: FlowInput): Flow[] {
  const zones = [...groupBy(nodes, ({ zone }) => zone)];
  return zones.flatMap(([zone, own]) => {
    const entryFor = (other: string): ZoneLatency | undefined =>
      zoneLatency.findLast(({ between }) => !between || (between.includes(zone) && between.includes(other)));
    const others = zones.filter(([other]) => other !== zone);
    return [...groupBy(others, ([other]) => entryFor(other)?.roundTripMs ?? 0)].flatMap(
      ([roundTripMs, group]): Flow | [] => {
        if (roundTripMs === 0) return [];
        const destinations = addressesOfNodes(group.flatMap(([, theirs]) => theirs));
        const action = { type: "delay", delayMs: roundTripMs / 2, jitterMs: 0 } as const;
        return { sources: addressesOfNodes(own), destinations, action };
      },
    );
  });
}

/** The flows in a node's network namespace, or without `node` in the control plane's. */
export function flowsAt(node: NodeConfig | undefined, input: FlowInput): Flow[] {
  const ofRules = input.rules.flatMap((rule) => {
    const end = podEndOf(rule);
    if ((end === undefined) !== (node === undefined)) return [];
    const resolve = (target: string, isPodEnd: boolean): readonly string[] =>
      addressesOf(target, input).filter((ip) => !node || !isPodEnd || rangeHolds(podCidr(node.index), ip));
    const { from } = rule.options;
    const peers = from === undefined ? undefined : resolve(from, end === "from");
    const targets = resolve(rule.target, end === "target");
    return peers?.length === 0 || targets.length === 0 ? [] : flowsOfRule(rule, peers, targets);
  });
  return node ? ofRules : [...ofRules, ...standingFlows(input)];
}
