import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { newToken } from "#base/tokens";
import { MAX_RUNNING_LOADS } from "#load/limits";
import { LoadService, type LoadPlan, type LoadProgressInit, type RateChange } from "#proto/load";
import type { RpcClient } from "#transport/rpc-client";
import type { StreamCall } from "#transport/rpc-server";
import type { RpcTransport } from "#transport/rpc-transport";
import type { LocalEndpoints } from "../components/component-runner.ts";
import type { ComponentSpecs } from "../components/component-specs.ts";
import type { IngressController } from "../components/ingress-controller.ts";
import { SupervisedProcess } from "../components/supervised-process.ts";
import { addEntryRoute } from "./entry-plan.ts";
import { GeneratorPool, type Generator, type Placement } from "./generator-pool.ts";
import { LoadLog } from "./load-log.ts";

const START_TIMEOUT = realSeconds(30);

export interface LoadRunsDeps extends ComponentDeps {
  readonly rpc: RpcTransport;
  readonly localEndpoints: LocalEndpoints;
}

interface LoadGenerator extends Generator {
  readonly process: SupervisedProcess;
  readonly client: RpcClient;
}

/** Has each run of load sent by a generator inside the cluster's network, and passes on its progress. */
export class LoadRuns {
  readonly log = new LoadLog();
  private readonly pool: GeneratorPool<LoadGenerator>;
  private readonly placementsById = new Map<string, Placement<LoadGenerator>>();

  /** `specs` throws unless the cluster is running. */
  constructor(
    private readonly specs: () => ComponentSpecs,
    private readonly ingress: IngressController,
    private readonly deps: LoadRunsDeps,
  ) {
    this.pool = new GeneratorPool(() => this.startGenerator(), deps.clock);
  }

  get generators(): SupervisedProcess[] {
    return [...this.pool.generators].map(({ process }) => process);
  }

  async run(plan: LoadPlan, call: StreamCall<LoadProgressInit>): Promise<void> {
    const { placementsById } = this;
    if (placementsById.size >= MAX_RUNNING_LOADS)
      throw new UserError(`at most ${MAX_RUNNING_LOADS} loads can run at once`);
    // The dashboard needs an id to change the run's rate.
    plan.id ||= newToken();
    if (placementsById.has(plan.id)) throw new UserError(`a load with the id ${plan.id} is already running`);
    const placement = this.pool.place(
      plan.rates.reduce((peak, { ratePerSecond }) => Math.max(peak, ratePerSecond ?? 0), 0),
    );
    const { process, client } = placement.generator;
    placementsById.set(plan.id, placement);
    try {
      await addEntryRoute(plan, this.ingress);
      await this.deps.clock.within(START_TIMEOUT, () => process.ready());
      for await (const progress of client.stream(LoadService.run, plan, { signal: call.signal })) {
        this.log.note(plan, progress);
        progress.routeJson = plan.routeJson;
        await call.send(progress);
      }
    } finally {
      placementsById.delete(plan.id);
      this.log.end(plan.id);
      placement.release();
    }
  }

  /** Changes a run's rate. A run that has ended is ignored. */
  async setRate(change: RateChange): Promise<void> {
    const placement = this.placementsById.get(change.id);
    if (placement?.generator.process.state !== "running") return;
    await placement.generator.client.call(LoadService.setRate, change);
    placement.peakRate = change.ratePerSecond;
    this.log.noteRate(change.id, change.ratePerSecond);
  }

  private startGenerator(): LoadGenerator {
    const { rpc, localEndpoints } = this.deps;
    const specs = this.specs();
    const endpoint = localEndpoints.allocate();
    const process = new SupervisedProcess(specs.loadGenerator(endpoint), this.deps);
    const client = rpc.connect(endpoint);
    // Every run that is placed in it waits for it to be ready.
    process.setMaxListeners(0);
    // A new process would have none of its runs.
    process.on(
      "state",
      (state) => state === "restarting" && this.deps.clock.nextTurn(() => void process.kill()),
    );
    process.start();
    return {
      process,
      client,
      get isUsable() {
        return process.state === "starting" || process.state === "running";
      },
      async close() {
        client.close();
        await process.terminate();
        localEndpoints.release(endpoint);
      },
    };
  }
}
