// Writes a node's rules as an nftables table. Only numbers get into the script, and never a user's text.
import { CLUSTER_DNS_IP } from "#protocol/names/network";
import type { Allowance, NodeRules } from "./node-rules.ts";
import { DIRECTIONS, type Direction } from "./policies.ts";
import { numberToIp, type Range } from "./ranges.ts";

const PROTOCOL_NUMBERS: Readonly<Record<string, number>> = { TCP: 6, UDP: 17, SCTP: 132 };
/** The field of a packet that holds the address of the node's own pod, and the one that holds its peer's. */
const ENDS = {
  Egress: { own: "ip saddr", peer: "ip daddr" },
  Ingress: { own: "ip daddr", peer: "ip saddr" },
} as const satisfies Record<Direction, object>;

/** A transaction must fit a socket's buffer. A rule or a set takes as much room there as this many elements. */
const COMMAND_COST = 20;
const MAX_TRANSACTION_COST = 2000;
/** The kernel stores a range as two elements. */
const ELEMENT_COST = 2;
const MAX_ELEMENTS_AT_ONCE = 400;

interface Command {
  readonly text: string;
  readonly cost: number;
}

/** Stands for the table's name in a script, so that two scripts for the same rules are equal. */
const TABLE = "$table";

const formatRanges = (ranges: readonly Range[], format: (value: number) => string): string[] =>
  ranges.map(([first, last]) => (first === last ? format(first) : `${format(first)}-${format(last)}`));

class TableBuilder {
  readonly commands: Command[] = [];
  private readonly setNames = new Map<string, string>();

  add(kind: string, rest: string, cost = COMMAND_COST): void {
    this.commands.push({ text: `add ${kind} ip ${TABLE} ${rest}`, cost });
  }

  addresses(ranges: readonly Range[]): string {
    return this.set("ipv4_addr; flags interval", formatRanges(ranges, numberToIp));
  }

  /** Returns a reference to a set with these elements. Equal sets are made once. */
  set(type: string, elements: readonly string[]): string {
    const key = `${type} ${elements.join()}`;
    const known = this.setNames.get(key);
    if (known) return `@${known}`;
    const name = `s${this.setNames.size}`;
    this.setNames.set(key, name);
    this.add("set", `${name} { type ${type}; }`);
    for (let at = 0; at < elements.length; at += MAX_ELEMENTS_AT_ONCE) {
      const part = elements.slice(at, at + MAX_ELEMENTS_AT_ONCE);
      this.add("element", `${name} { ${part.join(", ")} }`, part.length * ELEMENT_COST);
    }
    return `@${name}`;
  }

  allow(direction: Direction, { own, peers, ports, servers }: Allowance): void {
    if (ports && !Object.hasOwn(PROTOCOL_NUMBERS, ports.protocol)) return;
    const elements = servers?.map(
      ({ address, protocol, number }) => `${numberToIp(address)} . ${PROTOCOL_NUMBERS[protocol]} . ${number}`,
    );
    const matches = [
      `${ENDS[direction].own} ${this.addresses(own)}`,
      peers && `${ENDS[direction].peer} ${this.addresses(peers)}`,
      ports &&
        `meta l4proto ${PROTOCOL_NUMBERS[ports.protocol]} th dport ` +
          this.set("inet_service; flags interval", formatRanges(ports.ranges, String)),
      elements &&
        `ip daddr . meta l4proto . th dport ${this.set("ipv4_addr . inet_proto . inet_service", [...new Set(elements)])}`,
    ];
    this.add("rule", `${direction} ${matches.filter(Boolean).join(" ")} return`);
  }
}

/** A table that is built over any number of transactions, and has no effect until the last. */
export interface PolicyTable {
  readonly transactions: readonly string[];
}

function inTransactions(commands: readonly Command[]): string[] {
  const transactions: string[][] = [];
  let room = 0;
  for (const { text, cost } of commands) {
    if (cost > room) {
      transactions.push([]);
      room = MAX_TRANSACTION_COST;
    }
    transactions.at(-1)?.push(text);
    room -= cost;
  }
  return transactions.map((lines) => lines.join("\n"));
}

/**
 * Undefined if no pod of the node is isolated. The table sees only forwarded packets, after a Service's address has
 * been replaced by a pod's. So a pod and its own node can always reach each other, as probes need.
 */
export function policyTableOf(rules: NodeRules): PolicyTable | undefined {
  const isolated = DIRECTIONS.flatMap((direction) => rules[direction].isolated);
  if (isolated.length + rules.withoutDns.length === 0) return undefined;
  const table = new TableBuilder();
  table.add("table", "");
  for (const direction of DIRECTIONS) {
    table.add("chain", direction);
    for (const allowance of rules[direction].allowances) table.allow(direction, allowance);
    table.add("rule", `${direction} drop`);
  }

  const toItself = isolated.flatMap(([first, last]) =>
    Array.from({ length: last - first + 1 }, (_, at) => numberToIp(first + at)).map((ip) => `${ip} . ${ip}`),
  );
  const checks = [
    // A packet that a fault has delayed comes back from such a device, and was checked on its way there.
    'iifname "slow*" accept',
    "ct state established,related accept",
    `ip saddr . ip daddr ${table.set("ipv4_addr . ipv4_addr", [...new Set(toItself)])} accept`,
    `ip saddr ${table.addresses(rules.withoutDns)} ip daddr ${CLUSTER_DNS_IP} drop`,
    ...DIRECTIONS.map((each) => `${ENDS[each].own} ${table.addresses(rules[each].isolated)} jump ${each}`),
  ];
  const hook = `forward { type filter hook forward priority 0; ${checks.join("; ")}; }`;
  const lines = [`table ip ${TABLE} {`, `chain ${hook}`, "}"];
  table.commands.push({ text: lines.join("\n"), cost: checks.length * COMMAND_COST });
  return { transactions: inTransactions(table.commands) };
}

const deletionOf = (name: string): string => `add table ip ${name}\ndelete table ip ${name}`;

/** The scripts that put a table in force under a new name. The last also deletes the old tables, so no packet slips by. */
export function replacementScripts(
  table: PolicyTable | undefined,
  name: string,
  oldNames: readonly string[],
): string[] {
  const scripts = (table?.transactions ?? []).map((script) => script.replaceAll(TABLE, name));
  const last = [...scripts.slice(-1), ...oldNames.map(deletionOf)];
  return [...scripts.slice(0, -1), ...(last.length > 0 ? [last.join("\n")] : [])];
}
