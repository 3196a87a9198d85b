import type { ComponentDeps } from "#base/component-deps";
import { formatGoDuration } from "#kube/go-duration";
import type { LinkState } from "#protocol/messages/faults";
import { agentOf, componentsOn, isRuntime, nodeOf } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { Components } from "../components.ts";
import type { SupervisedProcess } from "../processes/supervised-process.ts";
import type { Site } from "../site/site.ts";

/** Whole machines, and processes: those of the machines too. */
export interface Victims {
  readonly nodes: readonly NodeConfig[];
  readonly processes: readonly SupervisedProcess[];
}

type Outage = "off" | "paused" | "partitioned";

/** The test for a process of one of these nodes. There can be thousands of both. */
function onAnyOf(nodes: readonly NodeConfig[]): (process: SupervisedProcess) => boolean {
  const names = new Set(nodes.flatMap(({ name }) => componentsOn(name)));
  return ({ name }) => names.has(name);
}

const runtimesIn = (processes: readonly SupervisedProcess[]): SupervisedProcess[] =>
  processes.filter(({ name }) => isRuntime(name));

/**
 * What each verb does to processes and links. Each gives the processes that it changed. A fault that
 * changes a node counts as changing all of its processes, whatever had been done to them before.
 */
export class Effects {
  /** By node: why no packet may reach it. */
  private readonly outages = new Map<string, Set<Outage>>();

  constructor(
    private readonly components: Components,
    private readonly site: Site,
    private readonly log: ComponentDeps["log"],
  ) {}

  async kill({ nodes, processes }: Victims): Promise<SupervisedProcess[]> {
    const isPowered = onAnyOf(nodes.filter(({ name }) => !this.outages.get(name)?.has("off")));
    const living = processes.filter((victim) => victim.state !== "killed" || isPowered(victim));
    for (const victim of living) victim.giveUp();
    for (const { name } of nodes) this.outages.set(name, new Set(["off"]));
    this.tellProxy();
    await Promise.all(
      nodes.filter(({ hollow }) => !hollow).map((node) => this.site.machineOf(node).powerOff()),
    );
    await Promise.all(living.map((victim) => victim.kill()));
    for (const { name } of nodes) this.components.get(agentOf(name))?.impair({ cut: false });
    return living;
  }

  start({ processes }: Victims): SupervisedProcess[] {
    const dead = processes.filter(({ state }) => state === "killed");
    for (const component of dead) {
      this.outagesOf(component)?.delete("off");
      component.start();
    }
    this.tellProxy();
    return dead;
  }

  /** A paused node is a frozen machine: its pods stop too, and its kernel answers no packet. */
  async pause({ nodes, processes }: Victims): Promise<SupervisedProcess[]> {
    const isStopped = onAnyOf(await this.setOutage(nodes, "paused", true));
    const awake = processes.filter(
      (victim) => (victim.pid !== undefined && !victim.paused) || isStopped(victim),
    );
    for (const victim of awake) if (!isRuntime(victim.name)) victim.pause();
    await Promise.all(
      runtimesIn(awake).map(async (runtime) => {
        if (nodes.length > 0) await this.freezePods(runtime, true);
        runtime.pause();
      }),
    );
    return awake;
  }

  async resume({ nodes, processes }: Victims): Promise<SupervisedProcess[]> {
    const paused = processes.filter((victim) => victim.paused);
    await this.setOutage(nodes, "paused", false);
    // Pods first, or the agent would wake to find their probes failing.
    await Promise.all(runtimesIn(paused).map((runtime) => this.freezePods(runtime, false)));
    for (const victim of paused) victim.resume();
    return paused;
  }

  async partition({ nodes, processes }: Victims, partitioned: boolean): Promise<SupervisedProcess[]> {
    const changed = await this.setOutage(nodes, "partitioned", partitioned);
    return processes.filter(onAnyOf(changed));
  }

  impair({ processes }: Victims, change: Partial<LinkState>): SupervisedProcess[] {
    return processes.filter((victim) => victim.impair(change));
  }

  forget({ name }: NodeConfig): void {
    this.outages.delete(name);
    this.tellProxy();
  }

  impairmentsOf(component: SupervisedProcess): string[] {
    const { delayMs, dropShare } = component.link;
    const partitioned = this.outagesOf(component)?.has("partitioned");
    return [
      ...(partitioned ? ["partitioned"] : []),
      ...(delayMs > 0 ? [`delay ${formatGoDuration(delayMs)}`] : []),
      ...(dropShare > 0 ? [`drop ${Number((dropShare * 100).toFixed(2))}%`] : []),
    ];
  }

  /** Without namespaces a dead node's ports would refuse, so the proxy drops its traffic instead. */
  tellProxy(): void {
    const nodes = [...this.outages].filter(([, reasons]) => reasons.size > 0).map(([name]) => name);
    this.components.get("proxy")?.send({ type: "cut-off-nodes", nodes });
  }

  private outagesOf({ name }: SupervisedProcess): Set<Outage> | undefined {
    return this.outages.get(nodeOf(name) ?? "");
  }

  /** Leaves the runtime awake. It never fails: a fault or a remedy that stopped halfway would last for good. */
  private async freezePods(runtime: SupervisedProcess, frozen: boolean): Promise<void> {
    runtime.resume();
    // One that is starting has no pods yet, and one that dies takes them along.
    if (runtime.state !== "running") return;
    await runtime.ask("freeze", frozen).catch((err: unknown) => {
      this.log.warn({ err, process: runtime.name, frozen }, "a runtime did not confirm its pods' state");
    });
  }

  /** Gives the nodes that changed. One that is off can be no more cut off than it is. */
  private async setOutage(nodes: readonly NodeConfig[], outage: Outage, on: boolean): Promise<NodeConfig[]> {
    const changed: NodeConfig[] = [];
    for (const node of nodes) {
      const reasons = this.outages.get(node.name) ?? new Set();
      if (reasons.has("off") || reasons.has(outage) === on) continue;
      this.outages.set(node.name, reasons);
      reasons[on ? "add" : "delete"](outage);
      changed.push(node);
      // No traffic goes to a hollow node at any time.
      if (!node.hollow) this.tellProxy();
      const cut = reasons.size > 0;
      const uplink = node.hollow ? undefined : this.site.machineOf(node).uplink;
      if (uplink) await uplink.setPlugged(!cut);
      else this.components.get(agentOf(node.name))?.impair({ cut });
    }
    return changed;
  }
}
