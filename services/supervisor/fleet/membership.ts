// Which nodes a cluster has, and the names and addresses of new ones.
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
  /** What the cluster file said when these nodes were derived from it. */
  readonly declared: Declared;
  readonly nodes: readonly NodeConfig[];
  /** By the stem of a name: the highest number so far. A new node never takes an earlier one's name unasked. */
  readonly lastNumbers: Readonly<Record<string, number>>;
  /** Addresses go round, so that traffic for a node that just left does not reach a new one. */
  readonly lastIndex: number;
}

/** With a pool, only `zone` may be chosen. */
export type NodeWish = Partial<Omit<NodeConfig, "index">>;

function including(membership: Membership, node: NodeConfig): Membership {
  const [, stem, number] = /^(.+)-(\d{1,9})$/.exec(node.name) ?? [];
  const highest = stem && { [stem]: Math.max(Number(number), lastNumber(membership, stem)) };
  return {
    ...membership,
    nodes: [...membership.nodes, node],
    lastNumbers: { ...membership.lastNumbers, ...highest },
    lastIndex: node.index,
  };
}

const lastNumber = ({ lastNumbers }: Membership, stem: string): number =>
  Object.hasOwn(lastNumbers, stem) ? (lastNumbers[stem] ?? 0) : 0;

function freeIndex(taken: ReadonlySet<number>, kind: NodeKind, after: number): number {
  const { first, count } = kind.indexes;
  const start = after >= first && after < first + count ? after - first + 1 : 0;
  for (let step = 0; step < count; step++) {
    const index = first + ((start + step) % count);
    if (!taken.has(index)) return index;
  }
  throw new UserError(`a cluster has at most ${count} ${kind.plural}`);
}

/** The nodes that were kept, unless the cluster file has changed its own. A Node's pod range cannot change. */
export function resume({ nodes, pools }: Declared, kept?: Membership): Membership {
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

export function withNode(membership: Membership, wish: NodeWish): [Membership, NodeConfig] {
  const { nodes } = membership;
  const pool = wish.pool === undefined ? undefined : poolNamed(membership, wish.pool);
  const stem = pool?.name ?? nodeKindOf(wish).namePrefix;
  const name = wish.name ?? `${stem}-${lastNumber(membership, stem) + 1}`;
  if (nodes.some((node) => node.name === name)) throw new UserError(`there is a node ${name} already`);
  const peers = pool ? nodes.filter((node) => node.pool === pool.name) : nodes;
  const inUse = [...new Set([...membership.declared.nodes, ...nodes].map((node) => node.zone))];
  const usual = inUse.every((zone) => DEFAULT_ZONES.includes(zone)) ? DEFAULT_ZONES : inUse;
  const zone = wish.zone ?? emptiestFirst(pool?.zones ?? usual, peers)[0] ?? "";
  if (pool && peers.length >= pool.max) throw new UserError(`pool ${stem} is at its maximum of ${pool.max}`);
  if (pool && !pool.zones.includes(zone)) {
    throw new UserError(`pool ${stem} is not in zone ${zone}; it is in ${pool.zones.join(", ")}`);
  }
  const index = freeIndex(
    new Set(nodes.map((node) => node.index)),
    nodeKindOf(pool?.shape ?? wish),
    membership.lastIndex,
  );
  const node = pool ? poolNode(pool, name, index, zone) : { ...DEFAULT_SHAPE, ...wish, name, index, zone };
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
