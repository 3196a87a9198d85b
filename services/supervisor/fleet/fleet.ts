import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, type Duration } from "#base/time";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import type { FleetOrder, Member } from "#protocol/settings/node-pools";
import { readJsonFile, writePrivateFile, type StateFolder } from "#state/state-folder";
import { poolNamed, resume, withNode, withoutNode, type Membership, type NodeWish } from "./membership.ts";

const ZONE_RETRY = clusterSeconds(10, { floorSeconds: 0.25 });

/** The processes behind nodes. */
export interface Machines {
  /** Resolves once it has been set going, with the wait until it is usable. */
  start(node: NodeConfig): Promise<{ readonly ready: Promise<unknown> }>;
  discard(node: NodeConfig): Promise<void>;
  zoneIsDown(zone: string): boolean;
}

/** The cluster's nodes as they come and go. To the node autoscaler, this is the cloud. */
export class Fleet {
  private membership: Membership;
  private readonly provisioning = new Map<string, { readonly sinceMs: number; readonly timer: Timer }>();

  constructor(
    cluster: ClusterConfig,
    private readonly folder: StateFolder,
    private readonly machines: Machines,
    private readonly deps: ComponentDeps,
  ) {
    this.membership = resume(cluster, readJsonFile<Membership>(folder.membership));
  }

  get members(): Member[] {
    return this.membership.nodes.map((node) => ({
      node,
      provisioningSinceMs: this.provisioning.get(node.name)?.sinceMs,
    }));
  }

  /** Those that have a machine. */
  get nodes(): NodeConfig[] {
    return this.membership.nodes.filter(({ name }) => !this.provisioning.has(name));
  }

  /** Once the cluster has started, so that a failed `up` changes nothing. */
  save(membership = this.membership): void {
    writePrivateFile(this.folder.membership, JSON.stringify(membership));
    this.membership = membership;
  }

  /** Adds all or none, with no provisioning time, and resolves when they are usable. */
  async add(wishes: readonly NodeWish[]): Promise<NodeConfig[]> {
    const nodes = this.enrol(wishes);
    await Promise.all(nodes.map(async (node) => (await this.machines.start(node)).ready));
    return nodes;
  }

  /** Throws what `remove` would. */
  checkRemoval(name: string): void {
    withoutNode(this.membership, name);
  }

  async remove(name: string): Promise<void> {
    const [membership, node] = withoutNode(this.membership, name);
    this.save(membership);
    this.provisioning.get(name)?.timer.cancel();
    if (!this.provisioning.delete(name)) await this.machines.discard(node);
  }

  async carryOut(order: FleetOrder): Promise<void> {
    if (order.verb === "remove") await this.remove(order.name);
    if (order.verb !== "provision") return;
    const { pool, zones } = order;
    const wait = clusterSeconds(poolNamed(this.membership, pool).provisioningMs / 1000);
    const sinceMs = this.deps.clock.now().epochMs;
    for (const node of this.enrol(zones.map((zone) => ({ pool, zone }))))
      this.startAfter(wait, node, sinceMs);
  }

  close(): void {
    for (const { timer } of this.provisioning.values()) timer.cancel();
  }

  private enrol(wishes: readonly NodeWish[]): NodeConfig[] {
    let { membership } = this;
    const nodes = wishes.map((wish) => {
      const [next, node] = withNode(membership, wish);
      membership = next;
      return node;
    });
    this.save(membership);
    return nodes;
  }

  private startAfter(wait: Duration, node: NodeConfig, sinceMs: number): void {
    const { clock, log } = this.deps;
    const timer = clock.after(wait, () => {
      if (this.machines.zoneIsDown(node.zone)) return this.startAfter(ZONE_RETRY, node, sinceMs);
      this.provisioning.delete(node.name);
      this.machines
        .start(node)
        .then(({ ready }) => ready)
        .catch((error: unknown) => log.warn({ node: node.name }, messageOf(error)));
    });
    this.provisioning.set(node.name, { sinceMs, timer });
  }
}
