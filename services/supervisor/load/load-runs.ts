import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { newToken } from "#base/tokens";
import { LoadService, type LoadPlan, type LoadProgressInit, type Steering } from "#proto/load";
import type { ToComponent } from "#protocol/messages/launch";
import { LOOPBACK_IP } from "#protocol/names/network";
import { GrpcClient } from "#transport/grpc-client";
import type { PortPool } from "#transport/port-pool";
import type { RpcClient } from "#transport/rpc-client";
import type { StreamCall } from "#transport/rpc-server";
import { Door, type CarryInward } from "../boundary/doors.ts";
import { SupervisedProcess } from "../processes/supervised-process.ts";
import type { Roster } from "../roster.ts";
import { LoadLog } from "./load-log.ts";

const MAX_RUNS = 8;
const START_LIMIT = realSeconds(30);

/** Gives each run of load a generator of its own, inside the cluster's network. */
export class LoadRuns {
  readonly log = new LoadLog();
  private readonly generators = new Set<SupervisedProcess>();
  private readonly clientsById = new Map<string, RpcClient>();

  constructor(
    private readonly roster: Roster,
    private readonly pool: PortPool,
    private readonly carry: CarryInward,
    private readonly deps: ComponentDeps,
  ) {}

  async run(plan: LoadPlan, call: StreamCall<LoadProgressInit>): Promise<void> {
    // With an id, the page can steer it.
    plan.id ||= newToken();
    const inside = { host: LOOPBACK_IP, port: await this.pool.take(), token: newToken() };
    const door = new Door(await this.pool.take(), { host: inside.host, port: inside.port }, this.carry);
    const generator = new SupervisedProcess(this.roster.loadGenerator(inside), this.deps);
    const client = new GrpcClient({ ...inside, port: door.port });
    this.generators.add(generator);
    try {
      if (this.generators.size > MAX_RUNS) throw new UserError(`at most ${MAX_RUNS} loads can run at once`);
      generator.start();
      await this.deps.clock.within(START_LIMIT, () => Promise.all([generator.ready(), door.open()]));
      this.clientsById.set(plan.id, client);
      for await (const progress of client.stream(LoadService.run, plan, call)) {
        this.log.note(plan, progress);
        await call.send(progress);
      }
    } finally {
      this.clientsById.delete(plan.id);
      this.log.end(plan.id);
      client.close();
      door.close();
      await generator.terminate();
      this.generators.delete(generator);
      for (const { port } of [inside, door]) this.pool.release(port);
    }
  }

  async steer(steering: Steering): Promise<object> {
    return (await this.clientsById.get(steering.id)?.call(LoadService.steer, steering)) ?? {};
  }

  tell(message: ToComponent): void {
    for (const generator of this.generators) generator.send(message);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.generators].map((generator) => generator.terminate()));
  }
}
