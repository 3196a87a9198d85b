import type { ComponentDeps } from "#base/component-deps";
import { Mailbox } from "#component/mailbox";
import type { ObjectCache } from "#component/object-cache";
import { ZONE_LABEL } from "#kube/node-affinity";
import type { Node } from "#kube/types";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import type { NodeNetwork } from "#protocol/messages/node-network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { RoutingTable } from "../routing/table.ts";
import { dependsOnZones } from "../routing/topology.ts";
import type { CountedSite } from "./connection-counts.ts";
import { controlPlaneFrontends, nodeFrontends } from "./frontends.ts";
import { NamespaceRules } from "./namespace-rules.ts";
import type { TrackedSite } from "./tracked-calls.ts";

/** The mailbox's key for the control plane. Every other key is a node's name, which cannot have a space. */
const CONTROL_PLANE = "control plane";
const MAX_CONCURRENT_SYNCS = 8;

export interface ClusterRulesDeps extends ComponentDeps {
  /** Gives the network namespace of the process with this id or, with none, the proxy's own. */
  readonly namespaceOf: (pid?: number) => NetworkNamespace;
  /** Starts an informer, so it is called only once a Service has hints for zones. */
  readonly watchNodes: () => ObjectCache<Node>;
}

interface Site extends CountedSite, TrackedSite {
  readonly namespace: NetworkNamespace;
  readonly pid?: number;
  readonly rules: NamespaceRules;
}

/** Does for every node, and for the control plane, what its own kube-proxy would. */
export class ClusterRules {
  private readonly sites = new Map<string, Site>();
  private readonly mailbox: Mailbox;
  /** The sites that wait for a sync, and the number that are in one. */
  private readonly queued = new Set<string>();
  private running = 0;
  private readonly waiters: (() => void)[] = [];
  private cutOff: ReadonlySet<string> = new Set();
  private nodes: ObjectCache<Node> | undefined;

  constructor(
    private readonly table: RoutingTable,
    private readonly deps: ClusterRulesDeps,
  ) {
    const handle = (name: string): Promise<undefined> => this.sync(name);
    this.mailbox = new Mailbox({ name: "service-rules", workers: MAX_CONCURRENT_SYNCS, handle }, deps);
    const namespace = deps.namespaceOf();
    const rules = new NamespaceRules(namespace, {
      serviceKeys: () => table.serviceKeys(),
      frontendsOf: (key) => controlPlaneFrontends(table.routes(key)),
    });
    this.sites.set(CONTROL_PLANE, { namespace, rules, isControlPlane: true });
    this.enqueue(CONTROL_PLANE);
    for (const key of table.serviceKeys()) this.followZonesFor(key);
    table.onChange((key) => {
      this.followZonesFor(key);
      for (const name of this.sites.keys()) this.markChanged(name, key);
    });
  }

  /** Sets the booted nodes. One that has booted again has lost its rules. */
  setNodes(networks: readonly NodeNetwork[]): void {
    const booted = new Set([CONTROL_PLANE, ...networks.map(({ node }) => node.name)]);
    for (const name of this.sites.keys()) if (!booted.has(name)) this.sites.delete(name);
    for (const { node, pid } of networks) {
      if (this.sites.get(node.name)?.pid === pid) continue;
      const namespace = this.deps.namespaceOf(pid);
      this.sites.set(node.name, {
        pid,
        nodeIndex: node.index,
        namespace,
        rules: this.rulesFor(node, namespace),
        isControlPlane: false,
      });
      this.enqueue(node.name);
    }
  }

  /** Sets the nodes that cannot hear the API server. They keep the rules that they have until they can again. */
  setCutOff(names: readonly string[]): void {
    for (const name of this.cutOff) if (this.sites.has(name)) this.enqueue(name);
    this.cutOff = new Set(names);
  }

  /** Resolves once every site that can be reached has tried to apply the routes as they are now. */
  whenApplied(): Promise<void> {
    if (this.queued.size + this.running === 0) return Promise.resolve();
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  countedSites(): (CountedSite & TrackedSite)[] {
    return [...this.sites.values()];
  }

  private enqueue(name: string): void {
    this.queued.add(name);
    this.mailbox.add(name);
  }

  private async sync(name: string): Promise<undefined> {
    this.queued.delete(name);
    this.running++;
    try {
      if (!this.cutOff.has(name)) await this.sites.get(name)?.rules.sync();
    } finally {
      this.running--;
      if (this.queued.size + this.running === 0) for (const resolve of this.waiters.splice(0)) resolve();
    }
  }

  private rulesFor(node: NodeConfig, namespace: NetworkNamespace): NamespaceRules {
    const { table } = this;
    return new NamespaceRules(namespace, {
      nodeIndex: node.index,
      serviceKeys: () => table.serviceKeys(),
      frontendsOf: (key) =>
        nodeFrontends(table.routes(key), { name: node.name, index: node.index, zone: this.zoneOf(node) }),
    });
  }

  private zoneOf({ name, zone }: NodeConfig): string | undefined {
    const registered = this.nodes?.get(name);
    return registered ? zoneLabelOf(registered) : zone;
  }

  private markChanged(name: string, serviceKey: string): void {
    this.sites.get(name)?.rules.markChanged(serviceKey);
    this.enqueue(name);
  }

  private followZonesFor(serviceKey: string): void {
    if (this.nodes || !this.table.routes(serviceKey).some(dependsOnZones)) return;
    this.nodes = this.deps.watchNodes();
    this.nodes.onChange(({ key: name, before, after }) => {
      if (!this.sites.has(name) || (before && after && zoneLabelOf(before) === zoneLabelOf(after))) return;
      for (const key of this.table.serviceKeys()) this.markChanged(name, key);
    });
  }
}

const zoneLabelOf = ({ metadata }: Node): string | undefined => metadata.labels?.[ZONE_LABEL];
