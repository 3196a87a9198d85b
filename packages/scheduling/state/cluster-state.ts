// Upstream: cache.go and node_tree.go in pkg/scheduler/backend/cache.
import { addTo, SetsByKey } from "#base/collections";
import { sameJson } from "#kube/meta";
import { ZONE_LABEL } from "#kube/node-affinity";
import type { LabelSelector, Labels, Node, Pod, PodDisruptionBudget } from "#kube/types";
import { EquivalenceClasses } from "./equivalence-classes.ts";
import { nodeInfoOf, NodeAllocation, type NodeInfo } from "./node-info.ts";
import type { PodInfo } from "./pod-info.ts";
import { RememberedCounts } from "./remembered-counts.ts";
import { AssumedClaimBindings, type StorageLookups } from "./storage.ts";

/** The reads that plugins make of objects other than pods and nodes. */
export interface Lookups {
  readonly namespaceLabels: (namespace: string) => Labels | undefined;
  /** Selects the pods that share this one's Services and controller. */
  readonly siblingSelector: (pod: Pod) => LabelSelector;
  readonly budgets: (namespace: string) => readonly PodDisruptionBudget[];
  readonly storage: StorageLookups;
}

export interface Placement {
  readonly info: PodInfo;
  readonly nodeName: string;
}

/** The scheduler's cache: the nodes and the pods on them, updated one change at a time. It does no I/O. */
export class ClusterState {
  readonly podClasses = new EquivalenceClasses();
  readonly counts = new RememberedCounts();
  /** The number of nodes that hold each image. */
  readonly imageSpread = new Map<string, number>();
  /** The number of uses of each claim by bound and assumed pods, by the claim's key. */
  readonly claimUses = new Map<string, number>();
  readonly assumedBindings = new AssumedClaimBindings();
  private readonly byName = new Map<string, NodeInfo>();
  /**
   * The pods on each node. They are kept apart from the nodes, because a pod can be seen before its node and can
   * outlast it.
   */
  private readonly allocations = new Map<string, NodeAllocation>();
  private readonly placements = new Map<string, Placement>();
  private readonly nominations = new Map<string, Placement>();
  private readonly nominatedPodsByNode = new SetsByKey<PodInfo>();
  private order: { readonly nodes: NodeInfo[]; readonly positions: Map<string, number> } | undefined;

  constructor(readonly lookups: Lookups) {}

  /** The nodes, with their zones interleaved so that any stretch of the list is a fair sample. */
  get nodes(): readonly NodeInfo[] {
    if (!this.order) {
      const nodes = interleaveZones([...this.byName.values()]);
      this.order = { nodes, positions: new Map(nodes.map(({ name }, position) => [name, position])) };
    }
    return this.order.nodes;
  }

  node(name: string): NodeInfo | undefined {
    return this.byName.get(name);
  }

  setNode(node: Node): NodeInfo {
    const { name } = node.metadata;
    const before = this.byName.get(name);
    const after = nodeInfoOf(node, this.allocationOf(name));
    this.byName.set(name, after);
    if (!before || !sameJson(topologyOf(before), topologyOf(after))) this.counts.forget();
    this.countImages(before, -1);
    this.countImages(after, 1);
    const position = this.order?.positions.get(name);
    if (this.order && position !== undefined && zoneOf(before) === zoneOf(after)) {
      this.order.nodes[position] = after;
    } else this.order = undefined;
    return after;
  }

  removeNode(name: string): void {
    this.countImages(this.byName.get(name), -1);
    this.byName.delete(name);
    this.order = undefined;
    this.counts.forget();
    this.dropUnusedAllocation(name);
  }

  placementOf(uid: string): Placement | undefined {
    return this.placements.get(uid);
  }

  /** Counts the pod on that node, whether it is bound there or only about to be. */
  place(info: PodInfo, nodeName: string): void {
    const before = this.placements.get(info.uid);
    this.nominate(info, undefined);
    if (before?.nodeName === nodeName && countsTheSame(before.info, info)) {
      this.allocationOf(nodeName).replace(before.info, info);
    } else {
      this.unplace(info.uid);
      this.allocationOf(nodeName).add(info);
      this.countPod(info, nodeName, 1);
    }
    this.placements.set(info.uid, { info, nodeName });
  }

  unplace(uid: string): void {
    const placement = this.placements.get(uid);
    if (!placement) return;
    const { info, nodeName } = placement;
    this.placements.delete(uid);
    this.allocationOf(nodeName).remove(info);
    this.countPod(info, nodeName, -1);
    this.dropUnusedAllocation(nodeName);
  }

  get hasNominations(): boolean {
    return this.nominations.size > 0;
  }

  nominationOf(uid: string): Placement | undefined {
    return this.nominations.get(uid);
  }

  /** The pending pods that preemption has nominated for that node. */
  nominatedPodsOn(nodeName: string): ReadonlySet<PodInfo> {
    return this.nominatedPodsByNode.get(nodeName);
  }

  nominate(info: PodInfo, nodeName: string | undefined): void {
    const before = this.nominations.get(info.uid);
    if (before) this.nominatedPodsByNode.delete(before.nodeName, before.info);
    this.nominations.delete(info.uid);
    if (!nodeName) return;
    this.nominations.set(info.uid, { info, nodeName });
    this.nominatedPodsByNode.add(nodeName, info);
  }

  private allocationOf(nodeName: string): NodeAllocation {
    const allocation = this.allocations.get(nodeName) ?? new NodeAllocation();
    this.allocations.set(nodeName, allocation);
    return allocation;
  }

  private dropUnusedAllocation(nodeName: string): void {
    if (!this.byName.has(nodeName) && this.allocations.get(nodeName)?.pods.size === 0)
      this.allocations.delete(nodeName);
  }

  private countPod(info: PodInfo, nodeName: string, sign: 1 | -1): void {
    const node = this.byName.get(nodeName);
    if (node) this.counts.notePod(info, node, sign);
    this.podClasses.count(info, nodeName, sign);
    for (const key of info.claimKeys) addTo(this.claimUses, key, sign);
  }

  private countImages(node: NodeInfo | undefined, sign: 1 | -1): void {
    for (const image of node?.images.keys() ?? []) addTo(this.imageSpread, image, sign);
  }
}

/** Whether two versions of a pod are known to count alike, as they do when only the status has changed. */
const countsTheSame = (a: PodInfo, b: PodInfo): boolean =>
  a.requests === b.requests && a.classKey === b.classKey;

const topologyOf = ({ node, taints }: NodeInfo): unknown => [node.metadata.labels, taints];

const zoneOf = (node: NodeInfo | undefined): string | undefined => node?.labels.get(ZONE_LABEL);

/**
 * Orders nodes round-robin by zone. They are sorted by name first, so that a seed gives the same choices in
 * whatever order the nodes joined.
 */
function interleaveZones(nodes: NodeInfo[]): NodeInfo[] {
  const seen = new Map<string | undefined, number>();
  return nodes
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((node) => {
      addTo(seen, zoneOf(node), 1);
      return { node, turn: seen.get(zoneOf(node)) ?? 0 };
    })
    .sort((a, b) => a.turn - b.turn)
    .map(({ node }) => node);
}
