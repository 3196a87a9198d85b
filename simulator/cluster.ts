import { pino, type Logger } from "pino";
import { FakeClock } from "#base/fake-clock";
import { seededRandom } from "#base/random";
import { connect, type Connection } from "#component/connection";
import { pods } from "#kube/resources";
import { clusterFile, configOf } from "#cluster-file/schema";
import { agentOf, groupOf, isElected, runtimeOf } from "#protocol/names/component-names";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { SimulatedComponent, type Environment, type StartService } from "./component.ts";
import { controlPlaneServices } from "./control-plane.ts";
import { BUS, COMPONENTS_API } from "./endpoints.ts";
import { SimulatedNode, type AdaptAgentDeps } from "./node.ts";
import { MemoryBroker } from "./transport/memory-bus.ts";
import { MemoryHttp } from "./transport/memory-http.ts";
import { MemoryNetwork } from "./transport/memory-network.ts";

/** How far time moves between two looks at whether some work is done. */
const STEP_MS = 50;
const DEFAULT_LIMIT_MS = 600_000;

export interface SimulatorOptions {
  /** The keys of a cluster file. Its `seed` decides all of the run's randomness. */
  readonly settings?: object;
  /** Groups or components that are not started with the rest, such as `scheduler` or `controllers/2`. */
  readonly without?: readonly string[];
  /** Wraps or replaces how a group of components starts, to give it other dependencies. */
  readonly override?: Readonly<Record<string, (start: StartService) => StartService>>;
  /** Changes what each node agent is started with, such as to wrap its runtime client or its prober. */
  readonly agentDeps?: AdaptAgentDeps;
  readonly log?: Logger;
}

/**
 * A cluster of the real components in one process, with transports in memory and hollow container runtimes.
 * Its time moves only when `clock.advance` or `run` moves it, so one seed gives one run.
 */
export class SimulatedCluster {
  readonly clock = new FakeClock();
  readonly config: ClusterConfig;
  /** The Kubernetes API, as kubectl uses it. */
  readonly http = new MemoryHttp(this.clock);
  readonly components = new Map<string, SimulatedComponent>();
  readonly nodes = new Map<string, SimulatedNode>();
  private readonly environment: Environment;
  private ownConnection: Connection | undefined;

  private constructor(private readonly options: SimulatorOptions) {
    const settings = clusterFile.parse(options.settings ?? {});
    this.config = configOf("simulated", settings, settings.isolation ?? "namespaces");
    this.environment = {
      clock: this.clock,
      random: seededRandom(settings.seed ?? 0),
      log: options.log ?? pino({ level: "silent" }),
      network: new MemoryNetwork(),
      broker: new MemoryBroker(),
      launch: { cluster: this.config, speedHistory: [], api: COMPONENTS_API, bus: BUS },
    };
  }

  /** Resolves once every component is usable. The first replica of each elected group leads. */
  static async start(options: SimulatorOptions = {}): Promise<SimulatedCluster> {
    const cluster = new SimulatedCluster(options);
    await cluster.addComponents();
    const names = [...cluster.components.keys()];
    const isStandby = (name: string): boolean => isElected(name) && name.endsWith("/2");
    await cluster.startAll(names.filter((name) => !isStandby(name)));
    await cluster.startAll(names.filter(isStandby));
    return cluster;
  }

  /** A typed client and informers, as a component has. No fault is ever done to them. */
  get client(): Connection {
    if (!this.ownConnection) throw new Error("the simulated cluster has not started");
    return this.ownConnection;
  }

  component(name: string): SimulatedComponent {
    const component = this.components.get(name);
    if (!component) throw new Error(`the simulated cluster has no component ${name}`);
    return component;
  }

  /** Moves time on until the work is done, and gives its result. Rejects if it takes longer than the limit. */
  async run<T>(work: Promise<T>, limitMs = DEFAULT_LIMIT_MS): Promise<T> {
    let isDone = false;
    const markDone = (): boolean => (isDone = true);
    work.then(markDone, markDone);
    await this.clock.advance(0);
    for (let elapsedMs = 0; !isDone; elapsedMs += STEP_MS) {
      if (elapsedMs >= limitMs) throw new Error(`not done after ${limitMs / 1000} s of simulated time`);
      await this.clock.advance(STEP_MS);
    }
    return work;
  }

  stop(): void {
    for (const component of this.components.values()) component.kill();
  }

  private async addComponents(): Promise<void> {
    for (const [group, start] of Object.entries(controlPlaneServices(this.environment.broker, this.http))) {
      const names = isElected(group) ? [`${group}/1`, `${group}/2`] : [group];
      for (const name of names) this.add(name, start);
    }
    const connectClient: StartService = (deps) => {
      this.ownConnection = connect(deps, "simulator");
      return Promise.resolve();
    };
    await new SimulatedComponent("client", connectClient, this.environment).start();
    for (const config of this.config.nodes) {
      const node = new SimulatedNode(config, this.client.informers.of(pods), this.options.agentDeps);
      this.nodes.set(config.name, node);
      this.add(runtimeOf(config.name), node.startRuntime);
      this.add(agentOf(config.name), node.startAgent);
    }
  }

  private add(name: string, start: StartService): void {
    const chosen = this.options.override?.[groupOf(name)]?.(start) ?? start;
    this.components.set(name, new SimulatedComponent(name, chosen, this.environment));
  }

  private async startAll(names: readonly string[]): Promise<void> {
    const { without = [] } = this.options;
    const wanted = names.filter((name) => !without.includes(name) && !without.includes(groupOf(name)));
    await this.run(Promise.all(wanted.map((name) => this.component(name).start())));
  }
}
