// What NetworkPolicies allow.
// Upstream: `NetworkPolicySpec` in staging/src/k8s.io/api/networking/v1/types.go.
import { matchesSelector } from "#kube/selectors";
import type { IPBlock, Labels, NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort } from "#kube/types";
import { API_SERVER, API_SERVER_PORTS, CLUSTER_RANGES, type Party, type PodIdentity } from "./parties.ts";
import { overlap, rangesOfBlock, rangesOfCidr, without } from "./ranges.ts";

export const DIRECTIONS = ["Egress", "Ingress"] as const;
export type Direction = (typeof DIRECTIONS)[number];

const NAME_LABEL = "kubernetes.io/metadata.name";
const PRIVATE_RANGES = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"].flatMap(
  rangesOfCidr,
);

export interface PolicySet {
  readonly policies: readonly NetworkPolicy[];
  readonly namespaceLabels: (name: string) => Labels | undefined;
}

/** A rule of either direction. An empty list allows every peer, or every port. */
export interface PolicyRule {
  readonly peers: readonly NetworkPolicyPeer[];
  readonly ports: readonly NetworkPolicyPort[];
}

export interface Port {
  readonly protocol: string;
  readonly number: number;
}

export const rulesOf = (
  { spec: { ingress = [], egress = [] } }: NetworkPolicy,
  direction: Direction,
): PolicyRule[] =>
  direction === "Ingress"
    ? ingress.map(({ from = [], ports = [] }) => ({ peers: from, ports }))
    : egress.map(({ to = [], ports = [] }) => ({ peers: to, ports }));

export const selects = ({ metadata, spec }: NetworkPolicy, { identities }: Party): boolean =>
  identities.some(
    ({ namespace, labels }) =>
      namespace === metadata.namespace && matchesSelector(spec.podSelector ?? {}, labels),
  );

export const isolates = (policy: NetworkPolicy, party: Party, direction: Direction): boolean =>
  (policy.spec.policyTypes?.includes(direction) ?? false) && selects(policy, party);

export const labelsOfNamespace = ({ namespace, namespaceLabels }: PodIdentity, set: PolicySet): Labels => ({
  ...set.namespaceLabels(namespace),
  ...namespaceLabels,
  [NAME_LABEL]: namespace,
});

function blockMatches(block: IPBlock, { addresses, linkLocalAddress, standsFor }: Party): boolean {
  const ranges = rangesOfBlock(block);
  if (overlap(ranges, addresses)) return true;
  if (linkLocalAddress) return block.cidr.startsWith("169.254.") && overlap(ranges, [linkLocalAddress]);
  if (standsFor === "outsider") return without(ranges, CLUSTER_RANGES).length > 0;
  return (
    standsFor === "machine" &&
    !overlap(rangesOfCidr(block.cidr), CLUSTER_RANGES) &&
    overlap(ranges, PRIVATE_RANGES)
  );
}

export function peerMatches(
  peer: NetworkPolicyPeer,
  policy: NetworkPolicy,
  party: Party,
  set: PolicySet,
): boolean {
  const { ipBlock, namespaceSelector, podSelector = {} } = peer;
  if (party.standsFor === "anyone") return true;
  if (ipBlock) return blockMatches(ipBlock, party);
  return party.identities.some(
    (identity) =>
      matchesSelector(podSelector, identity.labels) &&
      (namespaceSelector
        ? matchesSelector(namespaceSelector, labelsOfNamespace(identity, set))
        : identity.namespace === policy.metadata.namespace),
  );
}

export const allowsPeer = (
  { peers }: PolicyRule,
  policy: NetworkPolicy,
  party: Party,
  set: PolicySet,
): boolean => peers.length === 0 || peers.some((peer) => peerMatches(peer, policy, party, set));

/** The ports that an entry allows on one server besides those that it gives by number. */
export function impliedPorts(entry: NetworkPolicyPort, server: Party): Port[] {
  const { port, protocol = "TCP" } = entry;
  if (server === API_SERVER)
    return hasNumber(entry, { protocol: "TCP", number: API_SERVER_PORTS.managed })
      ? [{ protocol, number: API_SERVER_PORTS.own }]
      : [];
  return (server.ports ?? [])
    .filter((each) => typeof port === "string" && each.name === port && (each.protocol ?? "TCP") === protocol)
    .map(({ containerPort: number }) => ({ protocol, number }));
}

function hasNumber({ port, endPort, protocol = "TCP" }: NetworkPolicyPort, wanted: Port): boolean {
  if (protocol !== wanted.protocol || typeof port === "string") return false;
  return port === undefined || (wanted.number >= port && wanted.number <= (endPort ?? port));
}

export const allowsPort = ({ ports }: PolicyRule, server: Party, wanted: Port): boolean =>
  ports.length === 0 ||
  ports.some(
    (entry) =>
      hasNumber(entry, wanted) ||
      impliedPorts(entry, server).some(
        ({ protocol, number }) => protocol === wanted.protocol && number === wanted.number,
      ),
  );

export interface Connection {
  readonly client: Party;
  readonly server: Party;
  readonly port: Port;
}

/** The policies that isolate one end of a connection, of which none allows it. */
export interface Block {
  readonly direction: Direction;
  readonly policies: readonly NetworkPolicy[];
}

export function blockIn(
  direction: Direction,
  { client, server, port }: Connection,
  set: PolicySet,
): Block | undefined {
  const [own, peer] = direction === "Egress" ? [client, server] : [server, client];
  const policies = set.policies.filter((policy) => isolates(policy, own, direction));
  const isAllowed = policies.some((policy) =>
    rulesOf(policy, direction).some(
      (rule) => allowsPeer(rule, policy, peer, set) && allowsPort(rule, server, port),
    ),
  );
  return policies.length > 0 && !isAllowed ? { direction, policies } : undefined;
}

/** What blocks a connection, at either end. Empty if it is allowed. */
export const blocksOf = (connection: Connection, set: PolicySet): Block[] =>
  DIRECTIONS.flatMap((direction) => blockIn(direction, connection, set) ?? []);
