import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { newToken } from "#base/tokens";
import { LoadService, type LoadPlan, type LoadProgressInit, type RateChange } from "#proto/load";
import type { RpcClient } from "#transport/rpc-client";
import type { StreamCall } from "#transport/rpc-server";
import type { RpcTransport } from "#transport/rpc-transport";
import type { LocalEndpoints } from "../components/component-runner.ts";
import type { ComponentSpecs } from "../components/component-specs.ts";
import type { IngressController } from "../components/ingress-controller.ts";
import { SupervisedProcess } from "../components/supervised-process.ts";
import { addEntryRoute } from "./entry-plan.ts";
import { LoadLog } from "./load-log.ts";

const MAX_RUNS = 8;
const START_TIMEOUT = realSeconds(30);

export interface LoadRunsDeps extends ComponentDeps {
  readonly rpc: RpcTransport;
  readonly localEndpoints: LocalEndpoints;
}

/** Starts a load generator inside the cluster's network for each run of load, and passes on its progress. */
export class LoadRuns {
  readonly log = new LoadLog();
  private readonly running = new Set<SupervisedProcess>();
  private readonly clientsById = new Map<string, RpcClient>();

  /** `specs` throws unless the cluster is running. */
  constructor(
    private readonly specs: () => ComponentSpecs,
    private readonly ingress: IngressController,
    private readonly deps: LoadRunsDeps,
  ) {}

  get generators(): SupervisedProcess[] {
    return [...this.running];
  }

  async run(plan: LoadPlan, call: StreamCall<LoadProgressInit>): Promise<void> {
    const { clock, rpc, localEndpoints } = this.deps;
    if (this.running.size >= MAX_RUNS) throw new UserError(`at most ${MAX_RUNS} loads can run at once`);
    // The dashboard needs an id to change the run's rate.
    plan.id ||= newToken();
    const endpoint = localEndpoints.allocate();
    const generator = new SupervisedProcess(this.specs().loadGenerator(endpoint), this.deps);
    const client = rpc.connect(endpoint);
    this.running.add(generator);
    try {
      generator.start();
      await addEntryRoute(plan, this.ingress);
      await clock.within(START_TIMEOUT, () => generator.ready());
      this.clientsById.set(plan.id, client);
      for await (const progress of client.stream(LoadService.run, plan, { signal: call.signal })) {
        this.log.note(plan, progress);
        progress.routeJson = plan.routeJson;
        await call.send(progress);
      }
    } finally {
      this.clientsById.delete(plan.id);
      this.log.end(plan.id);
      client.close();
      await generator.terminate();
      this.running.delete(generator);
      localEndpoints.release(endpoint);
    }
  }

  /** Changes a run's rate. A run that has ended is ignored. */
  async setRate(change: RateChange): Promise<void> {
    await this.clientsById.get(change.id)?.call(LoadService.setRate, change);
    this.log.noteRate(change.id, change.ratePerSecond);
  }
}
