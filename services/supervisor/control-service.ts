import { UserError } from "#base/errors";
import { LoadHistoryService, LoadService } from "#proto/load";
import { SupervisorService } from "#proto/supervisor";
import type { QuestionOf, Topic } from "#protocol/messages/questions";
import { MAX_SPEED } from "#protocol/settings/cluster-config";
import { RpcCode, RpcError } from "#transport/rpc";
import type { RpcServer } from "#transport/rpc-server";
import type { Cluster } from "./cluster.ts";
import type { NodeWish } from "./fleet/membership.ts";

/** Answers the command line, once the cluster has started. */
export function serveControl(server: RpcServer, started: Promise<Cluster>): void {
  const withCluster = async <T>(use: (cluster: Cluster) => T | Promise<T>): Promise<T> => {
    try {
      return await use(await started);
    } catch (error) {
      throw error instanceof UserError ? new RpcError(RpcCode.INVALID_ARGUMENT, error.message) : error;
    }
  };

  server.add(SupervisorService, {
    status: () => withCluster((cluster) => cluster.status()),
    fault: (request) => withCluster(async ({ faults }) => ({ components: await faults.apply(request) })),
    note: ({ verb, target }) =>
      withCluster(({ faults }) => {
        faults.record(verb, target);
        return {};
      }),
    ask: ({ component, topic, json }) =>
      withCluster(async ({ components }) => {
        const answer = await components
          .require(component)
          .ask(topic as Topic, JSON.parse(json) as QuestionOf<Topic>);
        return { json: JSON.stringify(answer ?? null) };
      }),
    addNodes: ({ json, count }) =>
      withCluster(async ({ fleet }) => ({
        nodes: await fleet.add(Array<NodeWish>(count).fill(JSON.parse(json) as NodeWish)),
      })),
    removeNode: ({ name, checkOnly }) =>
      withCluster(async ({ fleet }) => {
        if (checkOnly) fleet.checkRemoval(name);
        else await fleet.remove(name);
        return {};
      }),
    openStore: () => withCluster((cluster) => cluster.openStore()),
    setSpeed: ({ speed }) =>
      withCluster((cluster) => {
        if (!(speed >= 1 && speed <= MAX_SPEED))
          throw new UserError(`the speed must be from 1 to ${MAX_SPEED}`);
        cluster.setSpeed(speed);
        return {};
      }),
  });
  server.add(LoadHistoryService, {
    after: ({ cursor }) => withCluster(({ loads }) => loads.log.after(cursor)),
  });
  server.add(LoadService, {
    run: (plan, call) => withCluster(({ loads }) => loads.run(plan, call)),
    steer: (steering) => withCluster(({ loads }) => loads.steer(steering)),
  });
}
