import { addTo, SetsByKey } from "#base/collections";
import { ZONE_LABEL } from "#kube/node-affinity";
import type { LabelSelector, Labels, Node, Pod, PodDisruptionBudget } from "#kube/types";
import { Cohorts } from "./cohorts.ts";
import { nodeInfoOf, NodeLoad, type NodeInfo } from "./node-info.ts";
import type { PodInfo } from "./pod-info.ts";
import { ClaimChoices, type StorageLookups } from "./storage.ts";

/** What plugins read of objects other than pods and nodes. */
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

/** Nodes and what is on them, kept up to date one change at a time. It does no I/O. */
export class ClusterState {
  readonly cohorts = new Cohorts();
  /** How many nodes hold each image. */
  readonly imageSpread = new Map<string, number>();
  /** How often placed pods use each claim, by its key. */
  readonly claimUses = new Map<string, number>();
  readonly claimChoices = new ClaimChoices();
  private readonly byName = new Map<string, NodeInfo>();
  /** Apart from the nodes, because a pod can be heard of before its node and outlast it. */
  private readonly loads = new Map<string, NodeLoad>();
  private readonly placements = new Map<string, Placement>();
  private readonly nominations = new Map<string, Placement>();
  private readonly nomineesByNode = new SetsByKey<PodInfo>();
  private order: { readonly nodes: NodeInfo[]; readonly positions: Map<string, number> } | undefined;

  constructor(readonly lookups: Lookups) {}

  /** Zones take turns, so that any stretch of the list is a fair sample. */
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
    const after = nodeInfoOf(node, this.loadOf(name));
    this.byName.set(name, after);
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
    this.dropUnusedLoad(name);
  }

  placementOf(uid: string): Placement | undefined {
    return this.placements.get(uid);
  }

  /** Counts the pod on that node, whether it is bound there or only about to be. */
  place(info: PodInfo, nodeName: string): void {
    this.unplace(info.uid);
    this.nominate(info, undefined);
    this.placements.set(info.uid, { info, nodeName });
    this.loadOf(nodeName).add(info);
    this.cohorts.count(info, nodeName, 1);
    for (const key of info.claimKeys) addTo(this.claimUses, key, 1);
  }

  unplace(uid: string): void {
    const placement = this.placements.get(uid);
    if (!placement) return;
    const { info, nodeName } = placement;
    this.placements.delete(uid);
    this.loadOf(nodeName).remove(info);
    this.cohorts.count(info, nodeName, -1);
    for (const key of info.claimKeys) addTo(this.claimUses, key, -1);
    this.dropUnusedLoad(nodeName);
  }

  nominationOf(uid: string): Placement | undefined {
    return this.nominations.get(uid);
  }

  /** The waiting pods for which room is being made on that node. */
  nomineesOn(nodeName: string): ReadonlySet<PodInfo> {
    return this.nomineesByNode.get(nodeName);
  }

  nominate(info: PodInfo, nodeName: string | undefined): void {
    const before = this.nominations.get(info.uid);
    if (before) this.nomineesByNode.delete(before.nodeName, before.info);
    this.nominations.delete(info.uid);
    if (!nodeName) return;
    this.nominations.set(info.uid, { info, nodeName });
    this.nomineesByNode.add(nodeName, info);
  }

  private loadOf(nodeName: string): NodeLoad {
    const load = this.loads.get(nodeName) ?? new NodeLoad();
    this.loads.set(nodeName, load);
    return load;
  }

  private dropUnusedLoad(nodeName: string): void {
    if (!this.byName.has(nodeName) && this.loads.get(nodeName)?.pods.size === 0) this.loads.delete(nodeName);
  }

  private countImages(node: NodeInfo | undefined, sign: 1 | -1): void {
    for (const image of node?.images.keys() ?? []) addTo(this.imageSpread, image, sign);
  }
}

const zoneOf = (node: NodeInfo | undefined): string | undefined => node?.labels.get(ZONE_LABEL);

/** Sorted by name first, so that a seed gives the same choices in whatever order the nodes joined. */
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
