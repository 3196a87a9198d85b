import type { Clock } from "#base/clock";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { StateFolder } from "#state/state-folder";
import type { RpcTransport } from "#transport/rpc-transport";
import type { LocalEndpoints } from "../components/component-runner.ts";
import type { ComponentSpecs } from "../components/component-specs.ts";
import type { Components } from "../components/components.ts";
import type { SupervisedProcess } from "../components/supervised-process.ts";
import type { Faults } from "../faults/faults.ts";
import type { Machines } from "../machines/machines.ts";
import type { NodeRunner } from "./cluster-nodes.ts";
import { HollowNodes } from "./hollow-nodes.ts";

export interface NodeComponentsDeps {
  readonly clock: Clock;
  readonly rpc: RpcTransport;
  readonly localEndpoints: LocalEndpoints;
  readonly components: Components;
  readonly faults: Faults;
  readonly machines: Machines;
  readonly folder: Pick<StateFolder, "clearNode">;
  /** Throws unless the cluster runs. */
  readonly specs: () => ComponentSpecs;
}

/** Runs each node as two components, its agent and its runtime. */
export class NodeComponents implements NodeRunner {
  private readonly byNode = new Map<string, SupervisedProcess[]>();
  private hollowNodes: HollowNodes | undefined;

  constructor(private readonly deps: NodeComponentsDeps) {}

  /** Adds a node's components without starting them. */
  async add(node: NodeConfig): Promise<SupervisedProcess[]> {
    const specs = this.deps.specs();
    const own = node.hollow ? this.hollowNodesOf(specs).specsOf(node) : await specs.node(node);
    const added = this.deps.components.add(own);
    this.byNode.set(node.name, added);
    return added;
  }

  start(node: NodeConfig): ReturnType<NodeRunner["start"]> {
    const { faults } = this.deps;
    return faults.runExclusive(async () => {
      const added = await this.add(node);
      faults.extendTo(added);
      for (const component of added) component.start();
      faults.record("add", `node/${node.name}`, added);
      return { ready: Promise.all(added.map((component) => component.ready())) };
    });
  }

  remove(node: NodeConfig): Promise<void> {
    const { components, faults, folder, machines } = this.deps;
    return faults.runExclusive(async () => {
      const own = this.byNode.get(node.name) ?? [];
      await faults.killForRemoval(node, own);
      // A hollow agent that outlived this call could register its Node again after the caller has deleted it.
      await components.flushed(own);
      this.byNode.delete(node.name);
      components.forget(own);
      machines.forget(node);
      folder.clearNode(node.name);
      faults.record("remove", `node/${node.name}`, own);
    });
  }

  zoneIsDown(zone: string): boolean {
    return this.deps.faults.zoneIsDown(zone);
  }

  private hollowNodesOf(specs: ComponentSpecs): HollowNodes {
    if (!this.hollowNodes) {
      const endpoint = this.deps.localEndpoints.allocate();
      const host = this.deps.components.addOne(specs.hollowNodes(endpoint));
      this.hollowNodes = new HollowNodes(host, endpoint, this.deps);
    }
    return this.hollowNodes;
  }
}
