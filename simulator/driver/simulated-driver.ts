// The driver whose clusters run in this process, on virtual time: see docs/simulation.md.
import { pino, type Logger } from "pino";
import { Clock } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import type { Random } from "#base/random";
import { realMs } from "#base/time";
import { configOf } from "#cluster-file/schema";
import { Informers } from "#component/informers";
import type { Capability } from "#driver/capabilities";
import type {
  ClusterDriver,
  ClusterRequest,
  DriverDescription,
  StartedCluster,
} from "#driver/cluster-driver";
import { SIMULATED_LIMITS } from "#driver/limits";
import { nodesTakePods } from "#driver/readiness";
import { FAULT_VERBS } from "#faults/verbs";
import { NODE_HEARTBEAT_PERIOD } from "#protocol/settings/timings";
import { Cluster } from "../../services/supervisor/cluster.ts";
import { COMPONENTS_API, PKI } from "../endpoints.ts";
import { whyLoadIsRefused } from "../model/load/loads.ts";
import { createModel, MODEL_CAPABILITIES, refusedTrafficFaults } from "../model/model.ts";
import { MemoryBroker } from "../transport/memory-bus.ts";
import { MemoryHttp } from "../transport/memory-http.ts";
import { MemoryNetwork } from "../transport/memory-network.ts";
import { SimulatedProcess } from "../transport/process.ts";
import { VirtualTime } from "../virtual-time.ts";
import { ChangeHooks } from "./change-hooks.ts";
import { HeldStatuses } from "./held-statuses.ts";
import { Idleness } from "./idleness.ts";
import { MemoryRunner } from "./memory-runner.ts";
import { withoutHost } from "./no-host.ts";
import { NoMetrics } from "./no-metrics.ts";
import { randomFor } from "./randomness.ts";
import { simulatedServices } from "./services.ts";
import { SimulatedApi } from "./simulated-api.ts";
import { SimulatedControl } from "./simulated-control.ts";

/** A cluster is ready just after this time, a Monday's first moment, so that a run's hours are those of its CronJobs. */
const READY_AT_MS = Date.parse("2026-01-05T00:00:00Z");
/** The time before that in which it starts. */
const BOOT_MS = 15_000;
/** The seed moves a run's start by up to this, against the timers that tick on the clock's own seconds. */
const MAX_PHASE_MS = 2000;
/** The model stands for these programs, and nothing runs them. */
const MODELLED_NETFILTER = { nft: "", conntrack: "" };

export interface SimulationOptions {
  /** Decides every timing and tie of the run. */
  readonly seed?: number;
  /** Fires every heartbeat and sends every probe. The record is the same, and takes far longer to get. */
  readonly skipsNothing?: boolean;
  /** Receives the components' logs. */
  readonly log?: Logger;
}

export interface SimulatedRunCluster extends StartedCluster {
  /** Stops the clock, which runs from the start. From then on, time passes only in `runUntil`. */
  stopClock(): void;
  /** Lets time pass until the work is done. */
  runUntil<T>(work: Promise<T>): Promise<T>;
}

/** One driver has one clock, so a run repeats exactly only if it has a driver of its own: see `withSeed`. */
export class SimulatedDriver implements ClusterDriver<SimulatedRunCluster> {
  readonly name = "simulated";
  readonly capabilities: ReadonlySet<Capability> = new Set([
    ...FAULT_VERBS,
    "speed",
    "addNodes",
    "externalMetrics",
    "readings",
    ...MODEL_CAPABILITIES,
  ] as const);
  readonly limits = SIMULATED_LIMITS;
  readonly whyLoadIsRefused = whyLoadIsRefused;
  readonly description: DriverDescription;
  readonly clock: Clock;
  readonly random: Random;
  private readonly seed: number;
  private readonly time = new VirtualTime(READY_AT_MS - BOOT_MS);

  constructor(private readonly options: SimulationOptions = {}) {
    this.seed = options.seed ?? 1;
    this.description = { name: this.name, seed: this.seed };
    this.clock = new Clock(this.time);
    this.random = randomFor(this.seed, "drill");
  }

  withSeed(seed: number): SimulatedDriver {
    return new SimulatedDriver({ ...this.options, seed });
  }

  refusedTrafficFaults(verbs: ReadonlySet<string>): Promise<ReadonlyMap<string, string>> {
    return Promise.resolve(refusedTrafficFaults(verbs));
  }

  async start({ namePrefix, settings }: ClusterRequest): Promise<SimulatedRunCluster> {
    if (settings.prometheus)
      throw new UserError(
        "the cluster's `prometheus` is refused: a simulated run cannot query a real server",
      );
    const { clock, time, seed } = this;
    const { log = pino({ level: "silent" }), skipsNothing = false } = this.options;
    const name = `${namePrefix}-${this.random.hex(8)}`;
    const config = configOf(name, settings, "namespaces");
    const [network, broker, http] = [new MemoryNetwork(), new MemoryBroker(), new MemoryHttp(clock)];
    // The supervisor and the model run in this one, which only the cluster's end kills.
    const process = new SimulatedProcess(clock);
    const rpc = network.transportFor(process, log);
    const depsOf = (part: string): ComponentDeps => ({
      clock: process.clock,
      random: randomFor(seed, part),
      log,
      metrics: new NoMetrics(),
    });

    const informers = new Informers(rpc.connect(COMPONENTS_API), broker.busFor(process), depsOf("informers"));
    const model = createModel({
      ...depsOf("model"),
      cluster: config,
      informers,
      nodes: () => cluster.nodes.provisioned,
      isReachable: (node) => cluster.faults.outages.isReachable(node),
    });
    const hooks = new ChangeHooks(broker);
    const statuses = new HeldStatuses(() => time.skipsRoutines && !hooks.isAwaited);
    let isBooting = true;
    const runner = new MemoryRunner({
      clock,
      log,
      seed,
      network,
      broker,
      services: simulatedServices(model, broker, http, statuses, !skipsNothing),
      // The nodes of a real cluster did not start together, so their heartbeats and samples are out of step.
      staggerMsOf: (component) =>
        isBooting && component.startsWith("node-agent/") ? NODE_HEARTBEAT_PERIOD.ms : 0,
    });
    const idleness = new Idleness(time, clock, () => cluster.components.all, !skipsNothing);
    const api = new SimulatedApi(http, clock, idleness.end, statuses);
    const cluster: Cluster = new Cluster({
      ...depsOf("supervisor"),
      ...withoutHost(network),
      launch: {
        cluster: { ...config, netfilter: model.hasKernelRules ? MODELLED_NETFILTER : undefined },
        speed: 1,
        distDirectory: "/",
        pki: PKI,
      },
      rpc,
      controlServer: rpc.serve({ path: "control", token: "" }),
      runner,
      openApi: () => api,
      createTrafficEnforcer: model.createTrafficEnforcer,
      beforeChange: async () => {
        await hooks.beforeFault();
        await statuses.release();
        await idleness.end();
      },
    });

    cluster.faults.outages.onChange = model.updateReachability;

    const stopClock = time.keepRunning();
    const dispose = (): Promise<void> => {
      stopClock();
      idleness.stop();
      process.kill();
      runner.killAll();
      return Promise.resolve();
    };
    try {
      await idleness.end();
      await cluster.start();
      await cluster.startDeferred();
      isBooting = false;
      await nodesTakePods(
        api,
        config.nodes.map((node) => node.name),
        clock,
      );
      await clock.sleep(realMs(Math.max(0, READY_AT_MS - time.epochMs()) + this.random.below(MAX_PHASE_MS)));
    } catch (error) {
      await dispose();
      throw error;
    }
    const control = new SimulatedControl(cluster, model, clock);
    return {
      name,
      api,
      control,
      clock,
      virtualTime: hooks,
      dispose,
      stopClock,
      runUntil: (work) => time.runUntil(work),
    };
  }
}
