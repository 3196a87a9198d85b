import type { NodeConfig } from "#cluster/config";
import type { Surroundings } from "#kit/component";
import { UserError } from "#kit/errors";
import { workloadSeconds } from "#kit/time";
import type { Components } from "./components.ts";
import type { SupervisedProcess } from "./processes/supervised-process.ts";
import type { Site } from "./site/site.ts";
import { resolveTarget, type TargetView } from "./targets.ts";

const START_PATIENCE = workloadSeconds(10);

/** Breaks and mends parts of the cluster. Each verb gives the names of the components that it changed. */
export class Faults {
  private lastChange: Promise<unknown> = Promise.resolve();
  private readonly deadNodes = new Set<string>();

  constructor(
    private readonly components: Components,
    private readonly nodes: readonly NodeConfig[],
    private readonly site: Site,
    private readonly surroundings: Surroundings,
  ) {}

  kill(text: string): Promise<string[]> {
    return this.inTurn(async () => {
      const { nodes, processes } = this.resolve(text, (group) => {
        const leader = this.components.leaderOf(group);
        if (!leader) throw new UserError(`${group} has no leader at the moment`);
        return [leader];
      });
      const victims = processes.filter(({ state }) => state !== "killed");
      for (const victim of victims) victim.giveUp();
      for (const { name } of nodes) this.deadNodes.add(name);
      this.tellProxy();
      await Promise.all(nodes.map((node) => this.site.machineOf(node).powerOff()));
      await Promise.all(victims.map((victim) => victim.kill()));
      return this.record("killed", text, victims);
    });
  }

  async start(text: string): Promise<string[]> {
    const started = await this.inTurn(() => {
      // The leader that was killed leads no longer, so this means whichever replica is down.
      const { nodes, processes } = this.resolve(text, (group) =>
        this.components.replicasOf(group).map(({ name }) => name),
      );
      const dead = processes.filter(({ state }) => state === "killed");
      for (const component of dead) component.start();
      for (const { name } of nodes) this.deadNodes.delete(name);
      this.tellProxy();
      return Promise.resolve(dead);
    });
    const names = this.record("started", text, started);
    // One that needs another which is down cannot get ready, and goes on starting by itself.
    const othersDown = ["api-server", "etcd-store"].some(
      (name) => !names.includes(name) && this.components.get(name)?.state !== "running",
    );
    if (othersDown) return names;
    const patience = new AbortController();
    await Promise.race([
      Promise.all(started.map((component) => component.ready())),
      this.surroundings.clock.sleep(START_PATIENCE, patience.signal),
    ]).finally(() => patience.abort());
    return names;
  }

  /** Without namespaces a dead node's ports would refuse, so the proxy drops its traffic instead. */
  tellProxy(): void {
    this.components.get("proxy")?.send({ type: "cut-off-nodes", nodes: [...this.deadNodes] });
  }

  private resolve(
    text: string,
    leaderOf: TargetView["leaderOf"],
  ): { nodes: readonly NodeConfig[]; processes: SupervisedProcess[] } {
    const { all } = this.components;
    const target = resolveTarget(text, {
      nodes: this.nodes,
      components: all.map(({ name }) => name),
      leaderOf,
    });
    return { nodes: target.nodes, processes: all.filter(({ name }) => target.components.includes(name)) };
  }

  private record(what: string, target: string, changed: readonly SupervisedProcess[]): string[] {
    const names = changed.map(({ name }) => name);
    this.surroundings.log.info({ target, components: names }, what);
    return names;
  }

  /** A start must not overtake the kill before it. */
  private inTurn<T>(change: () => Promise<T>): Promise<T> {
    const result = this.lastChange.then(change);
    this.lastChange = result.catch(() => {});
    return result;
  }
}
