// Pure functions over the set of a cluster's nodes, which choose the names, zones and addresses of new ones.
import { UserError } from "#base/errors";
import { someOf } from "#base/words";
import { sameJson } from "#kube/meta";
import {
  DEFAULT_SHAPE,
  type ClusterConfig,
  type NodeConfig,
  type NodePool,
} from "#protocol/settings/cluster-config";
import { nodeKindOf, type NodeKind } from "#protocol/settings/node-kinds";
import { DEFAULT_ZONES, emptiestFirst, poolNode } from "#protocol/settings/node-pools";

type Declared = Pick<ClusterConfig, "nodes" | "pools">;

export interface Membership {
  /** The cluster file's nodes and pools, as they were when `nodes` was derived from them. */
  readonly declared: Declared;
  readonly nodes: readonly NodeConfig[];
  /** The highest number so far for each name prefix, so that a new node never takes an earlier one's name unasked. */
  readonly lastNumbers: Readonly<Record<string, number>>;
  /** The index given out last. Indexes are used in rotation, so that traffic for a node that just left does not reach a new one. */
  readonly lastIndex: number;
}

/** The fields that are chosen for a new node. With a pool, only `zone` may be chosen. */
export type NodeRequest = Partial<Omit<NodeConfig, "index">>;

function including(membership: Membership, node: NodeConfig): Membership {
  const [, prefix, number] = /^(.+)-(\d{1,9})$/.exec(node.name) ?? [];
  const highest = prefix && { [prefix]: Math.max(Number(number), lastNumber(membership, prefix)) };
  return {
    ...membership,
    nodes: [...membership.nodes, node],
    lastNumbers: { ...membership.lastNumbers, ...highest },
    lastIndex: node.index,
  };
}

const lastNumber = ({ lastNumbers }: Membership, prefix: string): number =>
  Object.hasOwn(lastNumbers, prefix) ? (lastNumbers[prefix] ?? 0) : 0;

function freeIndex(taken: ReadonlySet<number>, kind: NodeKind, after: number): number {
  const { first, count } = kind.indexes;
  const start = after >= first && after < first + count ? after - first + 1 : 0;
  for (let step = 0; step < count; step++) {
    const index = first + ((start + step) % count);
    if (!taken.has(index)) return index;
  }
  throw new UserError(`a cluster has at most ${count} ${kind.plural}`);
}

/**
 * Returns the kept nodes, unless the cluster file's nodes or pools have changed. A node that stays keeps its index
 * even then, because a Node's pod range cannot change.
 */
export function initialMembership({ nodes, pools }: Declared, kept?: Membership): Membership {
  const declared = { nodes, pools };
  if (kept && sameJson(kept.declared, declared)) return kept;
  const earlier = new Map(kept?.nodes.map((node) => [node.name, node]));
  const taken = new Set(nodes.flatMap(({ name }) => earlier.get(name)?.index ?? []));
  let membership: Membership = { declared, nodes: [], lastNumbers: kept?.lastNumbers ?? {}, lastIndex: 0 };
  for (const node of nodes) {
    const before = earlier.get(node.name);
    if (before && nodeKindOf(before) !== nodeKindOf(node)) {
      throw new UserError(
        `node ${node.name} was kept as a ${nodeKindOf(before).name} node, and cannot change; give it another name`,
      );
    }
    const index = before?.index ?? freeIndex(taken, nodeKindOf(node), 0);
    taken.add(index);
    membership = including(membership, { ...node, index });
  }
  return membership;
}

export function poolNamed({ declared: { pools } }: Membership, name: string): NodePool {
  const pool = pools.find((candidate) => candidate.name === name);
  if (pool) return pool;
  const known = pools.map((other) => other.name).join(", ") || "none in the cluster file";
  throw new UserError(`there is no pool ${JSON.stringify(name)}; there is ${known}`);
}

export function withNode(membership: Membership, request: NodeRequest): [Membership, NodeConfig] {
  const { nodes } = membership;
  const pool = request.pool === undefined ? undefined : poolNamed(membership, request.pool);
  const prefix = pool?.name ?? nodeKindOf(request).namePrefix;
  const name = request.name ?? `${prefix}-${lastNumber(membership, prefix) + 1}`;
  if (nodes.some((node) => node.name === name)) throw new UserError(`there is a node ${name} already`);
  const peers = pool ? nodes.filter((node) => node.pool === pool.name) : nodes;
  const inUse = [...new Set([...membership.declared.nodes, ...nodes].map((node) => node.zone))];
  const defaultZones = inUse.every((zone) => DEFAULT_ZONES.includes(zone)) ? DEFAULT_ZONES : inUse;
  const zone = request.zone ?? emptiestFirst(pool?.zones ?? defaultZones, peers)[0] ?? "";
  if (pool && peers.length >= pool.max)
    throw new UserError(`pool ${prefix} is at its maximum of ${pool.max}`);
  if (pool && !pool.zones.includes(zone)) {
    throw new UserError(`pool ${prefix} is not in zone ${zone}; it is in ${pool.zones.join(", ")}`);
  }
  const index = freeIndex(
    new Set(nodes.map((node) => node.index)),
    nodeKindOf(pool?.shape ?? request),
    membership.lastIndex,
  );
  const node = pool ? poolNode(pool, name, index, zone) : { ...DEFAULT_SHAPE, ...request, name, index, zone };
  return [including(membership, node), node];
}

export function withoutNode(membership: Membership, name: string): [Membership, NodeConfig] {
  const node = membership.nodes.find((candidate) => candidate.name === name);
  if (!node) {
    const known = someOf(membership.nodes.map((other) => other.name)) || "none";
    throw new UserError(`there is no node ${JSON.stringify(name)}; there is ${known}`);
  }
  const nodes = membership.nodes.filter((other) => other !== node);
  const pool = node.pool === undefined ? undefined : poolNamed(membership, node.pool);
  if (pool && nodes.filter((other) => other.pool === pool.name).length < pool.min) {
    throw new UserError(`pool ${pool.name} is at its minimum of ${pool.min}`);
  }
  return [{ ...membership, nodes }, node];
}
