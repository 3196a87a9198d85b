// Node pools, as the supervisor and the node autoscaler both see them.
import type { ClusterConfig, NodeConfig, NodePool } from "./cluster-config.ts";

export const POOL_LABEL = "kubedrill.dev/pool";

/** The name of the component that runs every hollow node. As the target of a fault it means them all. */
export const HOLLOW_HOST = "hollow-nodes";

export const DEFAULT_ZONES = ["zone-a", "zone-b", "zone-c"];

export const isAutoscaled = ({ pools }: Pick<ClusterConfig, "pools">): boolean =>
  pools.some(({ min, max }) => min < max);

export const poolNode = (pool: NodePool, name: string, index: number, zone: string): NodeConfig => ({
  ...pool.shape,
  name,
  index,
  zone,
  pool: pool.name,
  labels: { ...pool.shape.labels, [POOL_LABEL]: pool.name },
});

/** Sorts zones by how many of these nodes each has, fewest first. */
export function emptiestFirst(
  zones: readonly string[],
  nodes: readonly { readonly zone: string }[],
): string[] {
  const count = (zone: string): number => nodes.filter((node) => node.zone === zone).length;
  return zones.toSorted((a, b) => count(a) - count(b));
}
