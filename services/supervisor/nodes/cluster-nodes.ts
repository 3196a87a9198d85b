import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, type Duration } from "#base/time";
import type { ManagedNode } from "#protocol/messages/supervision";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import type { SavedValue } from "#state/saved-value";
import {
  initialMembership,
  poolNamed,
  withNode,
  withoutNode,
  type Membership,
  type NodeRequest,
} from "./membership.ts";

const ZONE_RETRY = clusterSeconds(10, { floorSeconds: 0.25 });

/** Starts and ends the components of nodes. */
export interface NodeRunner {
  /** Resolves once the node's components have been started. `ready` resolves once they are usable. */
  start(node: NodeConfig): Promise<{ readonly ready: Promise<unknown> }>;
  remove(node: NodeConfig): Promise<void>;
  zoneIsDown(zone: string): boolean;
}

/** The cluster's nodes as they are added and removed. To the node autoscaler, this is the cloud provider. */
export class ClusterNodes {
  private membership: Membership;
  private readonly provisioning = new Map<string, { readonly sinceMs: number; readonly timer: Timer }>();

  constructor(
    cluster: ClusterConfig,
    private readonly saved: SavedValue<Membership>,
    private readonly runner: NodeRunner,
    private readonly deps: ComponentDeps,
  ) {
    this.membership = initialMembership(cluster, saved.read());
  }

  get all(): ManagedNode[] {
    return this.membership.nodes.map((node) => ({
      node,
      provisioningSinceMs: this.provisioning.get(node.name)?.sinceMs,
    }));
  }

  /** The nodes that have a machine. */
  get provisioned(): NodeConfig[] {
    return this.membership.nodes.filter(({ name }) => !this.provisioning.has(name));
  }

  /** Saves the membership. Call it first once the cluster has started, so that a failed `up` changes nothing. */
  save(membership = this.membership): void {
    this.saved.write(membership);
    this.membership = membership;
  }

  /** Adds all the nodes or none, with no provisioning time, and resolves when they are usable. */
  async add(requests: readonly NodeRequest[]): Promise<NodeConfig[]> {
    const nodes = this.addMembers(requests);
    await Promise.all(nodes.map((node) => this.startNode(node)));
    return nodes;
  }

  /** Adds a node of the pool for each entry of `zones`. They start after the pool's provisioning time. */
  provision(pool: string, zones: readonly string[]): void {
    const delay = clusterSeconds(poolNamed(this.membership, pool).provisioningMs / 1000);
    const sinceMs = this.deps.clock.now().epochMs;
    const nodes = this.addMembers(zones.map((zone) => ({ pool, zone })));
    for (const node of nodes) this.startAfter(delay, node, sinceMs);
  }

  /** Throws the error that `remove` would. */
  checkRemoval(name: string): void {
    withoutNode(this.membership, name);
  }

  async remove(name: string): Promise<void> {
    const [membership, node] = withoutNode(this.membership, name);
    this.save(membership);
    const pending = this.provisioning.get(name);
    if (!pending) return this.runner.remove(node);
    pending.timer.cancel();
    this.provisioning.delete(name);
  }

  close(): void {
    for (const { timer } of this.provisioning.values()) timer.cancel();
  }

  private addMembers(requests: readonly NodeRequest[]): NodeConfig[] {
    let { membership } = this;
    const nodes: NodeConfig[] = [];
    for (const request of requests) {
      const [next, node] = withNode(membership, request);
      membership = next;
      nodes.push(node);
    }
    this.save(membership);
    return nodes;
  }

  private async startNode(node: NodeConfig): Promise<void> {
    const { ready } = await this.runner.start(node);
    await ready;
  }

  private startAfter(delay: Duration, node: NodeConfig, sinceMs: number): void {
    const { clock, log } = this.deps;
    const timer = clock.after(delay, () => {
      if (this.runner.zoneIsDown(node.zone)) return this.startAfter(ZONE_RETRY, node, sinceMs);
      this.provisioning.delete(node.name);
      this.startNode(node).catch((error: unknown) => log.warn({ node: node.name }, messageOf(error)));
    });
    this.provisioning.set(node.name, { sinceMs, timer });
  }
}
