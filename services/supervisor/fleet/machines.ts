import type { ComponentDeps } from "#base/component-deps";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { StateFolder } from "#state/state-folder";
import type { Components } from "../components.ts";
import type { Faults } from "../faults/faults.ts";
import type { SupervisedProcess } from "../processes/supervised-process.ts";
import type { Roster } from "../roster.ts";
import type { Site } from "../site/site.ts";
import type { Machines } from "./fleet.ts";
import { HollowHost } from "./hollow-host.ts";

export interface MachineParts {
  readonly components: Components;
  readonly faults: Faults;
  readonly folder: StateFolder;
  readonly site: Site;
  readonly deps: ComponentDeps;
  /** Throws unless the cluster runs. */
  readonly roster: () => Roster;
}

/** Each node as the processes that the roster gives it, or as guests of the hollow nodes' process. */
export class ProcessMachines implements Machines {
  private readonly processes = new Map<string, SupervisedProcess[]>();
  private hollowHost: HollowHost | undefined;

  constructor(private readonly parts: MachineParts) {}

  /** They are not started yet. */
  async assemble(node: NodeConfig): Promise<SupervisedProcess[]> {
    const { components, deps } = this.parts;
    const roster = this.parts.roster();
    if (node.hollow) this.hollowHost ??= new HollowHost(components.addOne(roster.hollowHost()), deps.clock);
    const processes = components.add(
      (node.hollow && this.hollowHost?.partsOf(node)) || (await roster.node(node)),
    );
    this.processes.set(node.name, processes);
    return processes;
  }

  start(node: NodeConfig): ReturnType<Machines["start"]> {
    const { faults } = this.parts;
    return faults.runExclusive(async () => {
      const processes = await this.assemble(node);
      faults.extendTo(processes);
      for (const component of processes) component.start();
      faults.record("add", `node/${node.name}`, processes);
      return { ready: Promise.all(processes.map((component) => component.ready())) };
    });
  }

  discard(node: NodeConfig): Promise<void> {
    const { components, faults, folder, site } = this.parts;
    return faults.runExclusive(async () => {
      const processes = this.processes.get(node.name) ?? [];
      await faults.killForRemoval(node, processes);
      this.processes.delete(node.name);
      components.forget(processes);
      site.forget(node);
      folder.clearNode(node.name);
      faults.record("remove", `node/${node.name}`, processes);
    });
  }

  zoneIsDown(zone: string): boolean {
    return this.parts.faults.zoneIsDown(zone);
  }
}
