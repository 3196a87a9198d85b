// The chains that send a new connection to an endpoint. A chain is named after its rules and never changes, so
// frontends that need the same rules share one. No text of a user's is in any of them, only addresses and numbers.
import { createHash } from "node:crypto";
import type { Protocol } from "../routing/routes.ts";
import type { Forwarding, PortFrontend } from "./frontends.ts";
import { countRule, DESTINATION, endpointMap, MASQUERADE_BIT, REFUSE_RULES } from "./table-layout.ts";

/** nft knows protocols' names only from /etc/protocols, which a small system may lack. */
export const PROTOCOL_NUMBERS: Readonly<Record<Protocol, number>> = { TCP: 6, UDP: 17 };
/** An internal frontend has the same destination as another, so its slots have numbers of their own. */
const FIRST_SLOTS = { all: 0, internal: 1_000_000 };

/** The recent clients of one endpoint. Its name has no generation, so affinities outlast a restart of the proxy. */
export interface AffinitySet {
  readonly name: string;
  readonly seconds: number;
}

export interface Chain {
  readonly name: string;
  readonly rules: readonly string[];
  readonly sets: readonly AffinitySet[];
}

/** What the table holds for one frontend. */
export interface FrontendRules {
  /** Absent if the frontend drops its packets. */
  readonly chain?: Chain;
  /** The `ip:port` in each of the frontend's slots in the map of endpoints, by the slot's number. */
  readonly slots: ReadonlyMap<number, string>;
}

const NO_SLOTS: FrontendRules["slots"] = new Map();

const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

const firstRules = ({ masquerades, isRelayed }: Forwarding): string[] => [
  ...(isRelayed ? [] : [countRule("routed")]),
  ...(masquerades ? [`meta mark set meta mark | ${MASQUERADE_BIT}`] : []),
];

/** The rules for a connection that no endpoint has taken, because it drew a hollow pod. */
const hollowRules = ({ hollowCount }: Forwarding): string[] =>
  hollowCount > 0 ? ["meta l4proto 6 reject with tcp reset", "drop"] : [];

function randomRules(scope: PortFrontend["scope"], action: Forwarding, generation: number): FrontendRules {
  const { addresses, hollowCount, masquerades, isRelayed } = action;
  const [first, count] = [FIRST_SLOTS[scope], addresses.length + hollowCount];
  const traits = [
    count,
    scope,
    ...(masquerades ? ["masquerade"] : []),
    ...(hollowCount > 0 ? ["hollow"] : []),
    ...(isRelayed ? ["relayed"] : []),
  ];
  const rules = [
    ...firstRules(action),
    // Older versions of nft cannot use a random number in a key, so it passes through the connection's mark.
    `ct mark set numgen random mod ${count} offset ${first}`,
    `meta l4proto { 6, 17 } dnat ip to ${DESTINATION} . ct mark map @${endpointMap(generation)}`,
    ...hollowRules(action),
  ];
  return {
    chain: { name: `one-of-${traits.join("-")}-g${generation}`, rules, sets: [] },
    slots: new Map(addresses.map((address, position) => [first + position, address])),
  };
}

function affinityChain(
  protocol: Protocol,
  action: Forwarding,
  { id, seconds }: NonNullable<Forwarding["affinity"]>,
  generation: number,
): Chain {
  const endpoints = action.addresses.map((address) => {
    const name = `clients-${digestOf(`${id} ${address} ${seconds}`)}`;
    const send = `update @${name} { ip saddr } meta l4proto ${PROTOCOL_NUMBERS[protocol]} dnat to ${address}`;
    return { name, seconds, send };
  });
  const count = endpoints.length + action.hollowCount;
  const rules = [
    ...firstRules(action),
    ...endpoints.map(({ name, send }) => `ip saddr @${name} ${send}`),
    ...endpoints.map(({ send }, position) => `numgen random mod ${count - position} 0 ${send}`),
    ...hollowRules(action),
  ];
  return { name: `affinity-${digestOf(rules.join("\n"))}-g${generation}`, rules, sets: endpoints };
}

export const refusalRules = (generation: number): FrontendRules => ({
  chain: { name: `refuse-g${generation}`, rules: [countRule("no-endpoint"), ...REFUSE_RULES], sets: [] },
  slots: NO_SLOTS,
});

export function rulesOf({ scope, protocol, action }: PortFrontend, generation: number): FrontendRules {
  if (action.type === "drop") return { slots: NO_SLOTS };
  if (action.type === "refuse") return refusalRules(generation);
  if (!action.affinity) return randomRules(scope, action, generation);
  return { chain: affinityChain(protocol, action, action.affinity, generation), slots: NO_SLOTS };
}
