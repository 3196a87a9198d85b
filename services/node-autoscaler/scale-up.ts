// Which pool to grow, and by how much, for the pods that fit nowhere.
import { addTo, sum } from "#base/collections";
import { normal } from "#component/event-recorder";
import { indexRange } from "#protocol/names/network";
import type { NodeConfig, NodePool } from "#protocol/settings/cluster-config";
import { emptiestFirst, poolNode } from "#protocol/settings/node-pools";
import type { NodeInfo } from "#scheduling/state/node-info";
import type { PodInfo } from "#scheduling/state/pod-info";
import type { Action, Observation, ScaleUp } from "./observation.ts";
import type { Simulation } from "./simulation.ts";

interface Option extends ScaleUp {
  /** The shares of the new CPU and memory that would stay unused, added up. */
  readonly waste: number;
}

export type IsBackedOff = (pool: string, zone: string) => boolean;

const shareOf = ({ requests }: PodInfo, { shape }: NodePool): number =>
  (requests.cpu ?? 0) / shape.cpuMillis + (requests.memory ?? 0) / shape.memoryBytes;

/** Packs the pods onto new nodes, largest first. `refuse` hears why a pod would get none. */
function estimate(
  pool: NodePool,
  waiting: readonly PodInfo[],
  { observed, simulation, isBackedOff }: Trial,
  refuse: (pod: PodInfo, reasons: readonly string[]) => void,
): Option | undefined {
  const present = observed.members.map(({ node }) => node).filter((node) => node.pool === pool.name);
  const { hollow } = pool.shape;
  const alike = observed.members.filter(({ node }) => node.hollow === hollow);
  const room = Math.min(pool.max - present.length, indexRange(hollow).count - alike.length);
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
      const info = simulation.addNode(config);
      const refusal = simulation.refusal(pod, info);
      if (!refusal) {
        simulation.state.place(pod, config.name);
        added.push(config);
        infos.push(info);
        return true;
      }
      for (const reason of refusal) reasons.add(reason);
      simulation.removeNode(config.name);
    }
    refuse(pod, [...reasons]);
    return false;
  };

  const helped = waiting
    .toSorted((a, b) => shareOf(b, pool) - shareOf(a, pool))
    .filter((pod) => simulation.place(pod, infos) !== undefined || onNewNode(pod));
  for (const { name } of added) simulation.removeNode(name);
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

interface Trial {
  readonly observed: Observation;
  readonly simulation: Simulation;
  readonly isBackedOff: IsBackedOff;
}

/** One pool a scan: the one that wastes least. If none helps, each pod is told why. */
export function planScaleUp(waiting: readonly PodInfo[], deps: Trial): Action[] {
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
