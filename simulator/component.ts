import type { Logger } from "pino";
import { Registry } from "prom-client";
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import type { Random } from "#base/random";
import { realMs } from "#base/time";
import type { ClientDeps } from "#component/service-deps";
import { HEALTHY_LINK, type LinkState } from "#protocol/messages/faults";
import type { Supervision } from "#protocol/messages/supervision";
import type { ClientLaunch } from "#protocol/messages/launch";
import type { ComponentHandlers } from "#protocol/messages/component-api";
import type { MemoryBroker } from "./transport/memory-bus.ts";
import type { MemoryNetwork } from "./transport/memory-network.ts";
import { SimulatedProcess } from "./transport/process.ts";

const RESTART_DELAY = realMs(50);

/** The dependencies that the components of one simulated cluster share. */
export interface Environment {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Logger;
  readonly network: MemoryNetwork;
  readonly broker: MemoryBroker;
  /** The fields that every launch message has. */
  readonly launch: Omit<ClientLaunch, "name">;
}

/** Calls a service's `start`, adding what only that service is given. */
export type StartService = (deps: ClientDeps, process: SimulatedProcess) => Promise<void>;

/** A component of a simulated cluster. Like a real one, it is restarted when it exits, but not after `kill`. */
export class SimulatedComponent {
  restarts = 0;
  isLeading = false;
  /** The metrics of its current run. */
  metrics = new Registry();
  private process: SimulatedProcess | undefined;
  private link = HEALTHY_LINK;
  private linkListeners: ((state: LinkState) => void)[] = [];
  private handlers: ComponentHandlers = {};

  constructor(
    readonly name: string,
    private readonly startService: StartService,
    private readonly environment: Environment,
  ) {}

  /** Resolves once the component is usable, which may take time on the cluster's clock. */
  start(): Promise<void> {
    if (this.process) return Promise.resolve();
    const process = new SimulatedProcess(this.environment.clock);
    this.process = process;
    return this.startService(this.depsFor(process), process);
  }

  kill(): void {
    this.process?.kill();
    this.process = undefined;
    this.isLeading = false;
    this.linkListeners = [];
    this.handlers = {};
  }

  pause(): void {
    this.process?.state.pause();
  }

  resume(): void {
    this.process?.state.resume();
  }

  /** Changes its link to the API server and the bus. The change outlasts restarts. */
  impair(change: Partial<LinkState>): void {
    this.link = { ...this.link, ...change };
    for (const listener of this.linkListeners) listener(this.link);
  }

  /** Returns the component's handler of a method that the supervisor can call. */
  handlerOf<Method extends keyof ComponentHandlers>(method: Method): NonNullable<ComponentHandlers[Method]> {
    const handler = this.handlers[method];
    if (!handler || !this.process?.state.isRunning)
      throw new UserError(`${this.name} cannot answer that now`);
    return handler;
  }

  private restart(): void {
    const { clock, log } = this.environment;
    this.kill();
    this.restarts += 1;
    clock.after(RESTART_DELAY, () => {
      this.start().catch((err: unknown) => log.error({ err, component: this.name }, "could not start"));
    });
  }

  private depsFor(process: SimulatedProcess): ClientDeps {
    const { random, network, broker, launch } = this.environment;
    const log = this.environment.log.child({ component: this.name });
    this.metrics = new Registry();
    return {
      launch: { ...launch, name: this.name },
      clock: process.clock,
      random,
      log,
      metrics: this.metrics,
      rpc: network.transportFor(process, log),
      bus: broker.busFor(process),
      exit: () => {
        if (this.process === process) this.restart();
      },
      handle: (handlers) => {
        this.handlers = { ...this.handlers, ...handlers };
      },
      onLink: (listener) => {
        this.linkListeners.push(listener);
        listener(this.link);
      },
      onUnreachableNodes: () => {},
      onNodeNetworks: () => {},
      supervisor: this.supervision(),
    };
  }

  private supervision(): Supervision {
    const { network, launch } = this.environment;
    const refuse = (): Promise<never> =>
      Promise.reject(new UserError("a simulated cluster's nodes are fixed"));
    return {
      announceLeading: () => {
        this.isLeading = true;
        return Promise.resolve();
      },
      reportIdle: () => Promise.resolve(),
      setHostPorts: () => Promise.resolve(),
      setIngressWanted: () => Promise.resolve(),
      reservePorts: ({ count }) =>
        Promise.resolve({ fresh: Array.from({ length: count }, () => network.freePort()), lost: [] }),
      provideImage: () => Promise.resolve(undefined),
      announcePod: () => Promise.resolve(),
      listNodes: () => Promise.resolve(launch.cluster.nodes.map((node) => ({ node }))),
      provisionNodes: refuse,
      removeNode: refuse,
    };
  }
}
