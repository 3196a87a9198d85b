// The nftables table that drops, refuses, marks and counts the packets of flows.
import type { Delay } from "../../delay-line/frames.ts";
import { DELAY_MASK, delayMarkOf, DEVICE_PREFIX, RATE_DEVICE, RATE_MARK, returnDeviceOf } from "./detours.ts";
import type { Flow } from "./flows.ts";
import { rateQueuesOf, type DelayStep, type RateQueue } from "./queue-plan.ts";
import { classOf } from "./rate-queues.ts";

export const TABLE_NAME = "kubedrill-faults";
const TABLE = `ip ${TABLE_NAME}`;
/** The most pairs of addresses that are counted for one rule in one namespace. */
const MAX_PAIRS = 2048;
const SHARE_STEPS = 1_000_000;

export interface TablePlan {
  readonly flows: readonly Flow[];
  readonly delaySteps: ReadonlyMap<Flow, readonly DelayStep[]>;
  readonly delayQueueOf: (delay: Delay) => number;
  readonly rateQueueOf: (queue: RateQueue) => number;
  /** The namespace's own addresses. A packet for one of them is not routed, so it cannot be made to wait. */
  readonly ownAddresses: readonly string[];
  /** The rules whose counts are no longer wanted. */
  readonly endedRuleIds: readonly number[];
}

/** The packets that a rule has struck between two addresses, in either direction. */
export interface PairCount {
  readonly ruleId: number;
  readonly peerIp: string;
  readonly targetIp: string;
  readonly packets: number;
}

const hex = (value: number): string => `0x${(value >>> 0).toString(16)}`;
const setOf = (addresses: readonly string[]): string => `{ ${addresses.join(", ")} }`;
const hitsOf = (ruleId: number): string => `hits-${ruleId}`;

const matchOf = ({ sources, destinations }: Flow): string =>
  [sources && `ip saddr ${setOf(sources)}`, destinations && `ip daddr ${setOf(destinations)}`]
    .filter(Boolean)
    .join(" ");

const clearing = (bits: number): string => `meta mark set meta mark & ${hex(~bits)}`;

function rulesOf(flow: Flow, { delaySteps, delayQueueOf }: TablePlan): string[] {
  const { action, ruleId, isFromTarget } = flow;
  const pair = isFromTarget ? "ip daddr . ip saddr" : "ip saddr . ip daddr";
  const count = ruleId === undefined ? [] : [`update @${hitsOf(ruleId)} { ${pair} }`];
  const markOf = (delay?: Delay): string => hex(delay ? delayMarkOf(delayQueueOf(delay)) : 0);
  switch (action.type) {
    case "drop": {
      const lost = Math.max(1, Math.round(action.share * SHARE_STEPS));
      const spared = lost < SHARE_STEPS ? [`numgen random mod ${SHARE_STEPS} >= ${lost} return`] : [];
      return [...spared, ...count, "drop"];
    }
    case "refuse":
      return [...count, "meta l4proto 6 reject with tcp reset", "reject"];
    case "throttle":
      return [...count, `meta mark set meta mark | ${hex(RATE_MARK)}`];
    case "delay":
      return [
        ...count,
        ...(delaySteps.get(flow) ?? []).map(
          ({ before, after }) =>
            `meta mark & ${hex(DELAY_MASK)} == ${markOf(before)} ${clearing(DELAY_MASK)} | ${markOf(after)} return`,
        ),
      ];
  }
}

/** Forwarding resets a packet's priority, so its class is chosen as it leaves. Of two caps the lower comes last, and wins. */
function classRules({ flows, rateQueueOf }: TablePlan): string[] {
  const caps = flows.flatMap((flow) => (flow.action.type === "throttle" ? [{ flow, ...flow.action }] : []));
  return caps
    .sort((a, b) => b.bitsPerSecond - a.bitsPerSecond)
    .map(({ flow, per }) => {
      const classes = rateQueuesOf(flow).map(
        (queue) => (per ? `${queue.address} : ` : "") + classOf(rateQueueOf(queue)),
      );
      const value = per
        ? `ip ${per === "sources" ? "saddr" : "daddr"} map ${setOf(classes)}`
        : classes.join();
      return `oifname "${RATE_DEVICE}" ${matchOf(flow)} meta priority set ${value}`;
    });
}

/**
 * The script that replaces the table's rules and keeps its counts. Packets are matched just after DNAT and before SNAT,
 * where both addresses are those of pods, whether or not a Service is between them.
 */
export function tableScript(plan: TablePlan): string {
  const { flows, ownAddresses, endedRuleIds } = plan;
  const jumps = (...types: Flow["action"]["type"][]): string[] =>
    flows.flatMap((flow, index) =>
      types.includes(flow.action.type) ? `${matchOf(flow)} jump flow-${index}` : [],
    );
  const chain = (name: string, rules: readonly string[]): string => `chain ${name} {\n${rules.join("\n")}\n}`;
  const hasReturned = `iifname "${DEVICE_PREFIX}*"`;
  return [
    `add table ${TABLE}`,
    `flush table ${TABLE}`,
    ...endedRuleIds.map((id) => `delete set ${TABLE} ${hitsOf(id)}`),
    `table ${TABLE} {`,
    ...[...new Set(flows.flatMap(({ ruleId }) => ruleId ?? []))].map(
      (id) => `set ${hitsOf(id)} { type ipv4_addr . ipv4_addr; size ${MAX_PAIRS}; flags dynamic; counter; }`,
    ),
    ...flows.map((flow, index) => chain(`flow-${index}`, rulesOf(flow, plan))),
    chain("flows", [
      ...jumps("drop", "refuse"),
      ...(ownAddresses.length > 0 ? [`ip daddr ${setOf(ownAddresses)} return`] : []),
      ...jumps("throttle", "delay"),
    ]),
    // A packet that returns has been through NAT, and connection tracking would take it for a new connection.
    chain("returns", [
      "type filter hook prerouting priority -300",
      `iifname "${returnDeviceOf(RATE_DEVICE)}" ${clearing(RATE_MARK)} notrack return`,
      `${hasReturned} ${clearing(RATE_MARK + DELAY_MASK)} notrack`,
    ]),
    chain("prerouting", ["type filter hook prerouting priority -90", `${hasReturned} return`, "jump flows"]),
    chain("output", ["type route hook output priority -90", "jump flows"]),
    chain("postrouting", ["type filter hook postrouting priority -150", ...classRules(plan)]),
    "}",
  ].join("\n");
}

export const LIST_TABLE = `list table ${TABLE}`;

interface TableListing {
  readonly nftables: readonly {
    readonly set?: {
      readonly name: string;
      readonly elem?: readonly {
        elem: { val: { concat: [string, string] }; counter: { packets: number } };
      }[];
    };
  }[];
}

/** Reads the output of `LIST_TABLE` as JSON. */
export const countsIn = (listing: string): PairCount[] =>
  (JSON.parse(listing) as TableListing).nftables.flatMap(({ set }) =>
    (set?.elem ?? []).map(({ elem: { val, counter } }) => ({
      ruleId: Number(set?.name.slice(hitsOf(0).length - 1)),
      peerIp: val.concat[0],
      targetIp: val.concat[1],
      packets: counter.packets,
    })),
  );
