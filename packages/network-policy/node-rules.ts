// Works out the packets that one node must let through. It enforces each policy for its own pods only.
import type { NetworkPolicy } from "#kube/types";
import { DNS_PORT } from "#protocol/names/network";
import { API_SERVER, DNS_SERVER, HOST, INTENDED_CLIENT, NODES, OUTSIDE_CLIENT } from "./parties.ts";
import type { BuiltInParty, Party } from "./parties.ts";
import { allowsPeer, blockIn, impliedPorts, isolates, rulesOf } from "./policies.ts";
import type { Direction, PolicyRule, PolicySet, Port } from "./policies.ts";
import { merged, rangesOfBlock, without, type Range } from "./ranges.ts";

const ALL_PORTS: Range = [0, 65_535];

/** A pod, with the address that its packets have. */
export interface AddressedPod {
  readonly party: Party;
  readonly address: number;
  readonly isLocal: boolean;
}

export interface NodeView extends PolicySet {
  readonly pods: readonly AddressedPod[];
  readonly ingress: BuiltInParty;
}

/** Some packets that are allowed. A field that is left out matches every packet. */
export interface Allowance {
  /** The node's own pods that it is for. */
  readonly own: readonly Range[];
  readonly peers?: readonly Range[];
  readonly ports?: { readonly protocol: string; readonly ranges: readonly Range[] };
  /** The addresses and ports that named ports come to, which differ from server to server. */
  readonly servers?: readonly (Port & { readonly address: number })[];
}

export interface DirectionRules {
  /** The pods that get only what some allowance allows. */
  readonly isolated: readonly Range[];
  readonly allowances: readonly Allowance[];
}

export interface NodeRules extends Readonly<Record<Direction, DirectionRules>> {
  /** The node's pods that a policy of kube-system keeps from the DNS server, which is on no node. */
  readonly withoutDns: readonly Range[];
}

interface Located {
  readonly party: Party;
  readonly packets: Range;
}

const addressesOf = (parties: readonly Located[]): Range[] => merged(parties.map(({ packets }) => packets));

class RuleCompiler {
  readonly local: readonly Located[];
  private readonly everyone: readonly Located[];
  private readonly builtInRanges: readonly Range[];

  constructor(private readonly view: NodeView) {
    const locate = ({ party, address }: AddressedPod): Located => ({ party, packets: [address, address] });
    const builtIn = [DNS_SERVER, API_SERVER, OUTSIDE_CLIENT, HOST, INTENDED_CLIENT, view.ingress];
    // An `ipBlock` may name single nodes, so their own addresses are matched as they are.
    const nodes = { ...NODES, addresses: [] };
    this.local = view.pods.filter(({ isLocal }) => isLocal).map(locate);
    this.everyone = [
      ...view.pods.map(locate),
      ...[...builtIn, nodes].map((party) => ({ party, packets: party.packets })),
    ];
    this.builtInRanges = builtIn.map(({ packets }) => packets);
  }

  rulesFor(direction: Direction): DirectionRules {
    const selections = this.view.policies
      .map((policy) => ({
        policy,
        own: this.local.filter(({ party }) => isolates(policy, party, direction)),
      }))
      .filter(({ own }) => own.length > 0);
    return {
      isolated: addressesOf(selections.flatMap(({ own }) => own)),
      allowances: selections.flatMap(({ policy, own }) =>
        rulesOf(policy, direction).flatMap((rule) => this.allowancesOf(rule, policy, own, direction)),
      ),
    };
  }

  private allowancesOf(
    rule: PolicyRule,
    policy: NetworkPolicy,
    own: readonly Located[],
    direction: Direction,
  ): Allowance[] {
    const allowed = this.everyone.filter(({ party }) => allowsPeer(rule, policy, party, this.view));
    const blocks = rule.peers.flatMap(({ ipBlock }) => (ipBlock ? rangesOfBlock(ipBlock) : []));
    const peers =
      rule.peers.length === 0
        ? undefined
        : merged([...without(blocks, this.builtInRanges), ...addressesOf(allowed)]);
    if (peers?.length === 0) return [];
    const between = { own: addressesOf(own), peers };
    if (rule.ports.length === 0) return [between];

    const numbered = [...new Set(rule.ports.map(({ protocol = "TCP" }) => protocol))].map((protocol) => ({
      protocol,
      ranges: merged(
        rule.ports
          .filter((each) => (each.protocol ?? "TCP") === protocol)
          .flatMap(({ port, endPort }): Range[] => {
            if (typeof port === "string") return [];
            return [port === undefined ? ALL_PORTS : [port, endPort ?? port]];
          })
          // The API server did not always validate ports, so a kept cluster may hold any.
          .filter(([first, last]) => first >= ALL_PORTS[0] && first <= last && last <= ALL_PORTS[1]),
      ),
    }));
    const servers = (direction === "Ingress" ? own : allowed).flatMap(({ party, packets: [address] }) =>
      rule.ports.flatMap((entry) => impliedPorts(entry, party)).map((port) => ({ ...port, address })),
    );
    return [
      ...numbered.filter(({ ranges }) => ranges.length > 0).map((ports) => ({ ...between, ports })),
      ...(servers.length > 0 ? [{ ...between, servers }] : []),
    ];
  }
}

export function nodeRulesOf(view: NodeView): NodeRules {
  const compiler = new RuleCompiler(view);
  const isKeptFromDns = ({ party: client }: Located): boolean =>
    blockIn("Ingress", { client, server: DNS_SERVER, port: { protocol: "UDP", number: DNS_PORT } }, view) !==
    undefined;
  return {
    Egress: compiler.rulesFor("Egress"),
    Ingress: compiler.rulesFor("Ingress"),
    withoutDns: addressesOf(compiler.local.filter(isKeptFromDns)),
  };
}
