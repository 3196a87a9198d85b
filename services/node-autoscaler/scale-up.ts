// Decides which pool to grow, and by how much, for the pods that fit nowhere.
// Upstream: cluster-autoscaler/estimator/binpacking_estimator.go and cluster-autoscaler/expander/waste/waste.go.
import { addTo, sum } from "#base/collections";
import { normal } from "#component/event-recorder";
import type { NodeConfig, NodePool } from "#protocol/settings/cluster-config";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { emptiestFirst, poolNode } from "#protocol/settings/node-pools";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";
import type { ClusterSnapshot } from "./cluster-snapshot.ts";
import type { ScanAction, ScanObservation, ScaleUp } from "./observation.ts";

interface Option extends ScaleUp {
  /** The shares of the new CPU and memory that would stay unused, added up. */
  readonly waste: number;
}

export type IsBackedOff = (pool: string, zone: string) => boolean;

const shareOf = ({ requests }: PodInfo, { shape }: NodePool): number =>
  (requests.cpu ?? 0) / shape.cpuMillis + (requests.memory ?? 0) / shape.memoryBytes;

/**
 * Estimates the new nodes that a pool needs, by packing the pods onto them largest first. `refuse` is told why a
 * pod would get none.
 */
function estimate(
  pool: NodePool,
  waiting: readonly PodInfo[],
  { observed, snapshot, isBackedOff }: ScaleUpContext,
  refuse: (pod: PodInfo, reasons: readonly string[]) => void,
): Option | undefined {
  const present = observed.members.map(({ node }) => node).filter((node) => node.pool === pool.name);
  const kind = nodeKindOf(pool.shape);
  const alike = observed.members.filter(({ node }) => nodeKindOf(node) === kind);
  const room = Math.min(pool.max - present.length, kind.indexes.count - alike.length);
  const zones = pool.zones.filter((zone) => !isBackedOff(pool.name, zone));
  const added: NodeConfig[] = [];
  const infos: NodeInfo[] = [];

  const onNewNode = (pod: PodInfo): boolean => {
    const reasons = new Set<string>();
    if (present.length >= pool.max) reasons.add("max node group size reached");
    else if (room <= 0) reasons.add("max total nodes in cluster reached");
    else if (zones.length < pool.zones.length) reasons.add("in backoff after failed scale-up");
    for (const zone of added.length < room ? emptiestFirst(zones, [...present, ...added]) : []) {
      const config = poolNode(pool, `template-node-for-${pool.name}-${added.length}`, 0, zone);
      const info = snapshot.addNode(config);
      const refusal = snapshot.refusal(pod, info);
      if (!refusal) {
        snapshot.state.place(pod, config.name);
        added.push(config);
        infos.push(info);
        return true;
      }
      for (const reason of refusal) reasons.add(reason);
      snapshot.removeNode(config.name);
    }
    refuse(pod, [...reasons]);
    return false;
  };

  const helped = waiting
    .toSorted((a, b) => shareOf(b, pool) - shareOf(a, pool))
    .filter((pod) => snapshot.place(pod, infos) !== undefined || onNewNode(pod));
  for (const { name } of added) snapshot.removeNode(name);
  if (added.length === 0) return undefined;
  return {
    type: "scale-up",
    pool,
    from: present.length,
    zones: added.map(({ zone }) => zone),
    pods: helped.map(({ pod }) => pod),
    waste: 2 - sum(helped, (pod) => shareOf(pod, pool)) / added.length,
  };
}

interface ScaleUpContext {
  readonly observed: ScanObservation;
  readonly snapshot: ClusterSnapshot;
  readonly isBackedOff: IsBackedOff;
}

/** Grows the one pool that would waste least. If no pool helps, records on each pod why not. */
export function planScaleUp(waiting: readonly PodInfo[], deps: ScaleUpContext): ScanAction[] {
  const refusals = new Map(waiting.map((pod) => [pod, new Map<string, number>()]));
  const refuse = (pod: PodInfo, reasons: readonly string[]): void => {
    const counts = refusals.get(pod);
    if (counts) for (const reason of reasons) addTo(counts, reason, 1);
  };
  const [best] = deps.observed.pools
    .flatMap((pool) => estimate(pool, waiting, deps, refuse) ?? [])
    .sort((a, b) => a.waste - b.waste);
  if (best) return [best];
  return [...refusals].map(([{ pod }, counts]) => {
    const why = [...counts].map(([reason, pools]) => `${pools} ${reason}`).join(", ");
    return { type: "event", pod, note: normal("NotTriggerScaleUp", `pod didn't trigger scale-up: ${why}`) };
  });
}
