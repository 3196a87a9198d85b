import { UserError } from "#base/errors";
import type { ComponentMethod } from "#component/supervision/component-client";
import type { FaultOptions } from "#faults/options";
import { ComponentService } from "#proto/component";
import { LoadHistoryService, LoadService } from "#proto/load";
import { SupervisorService } from "#proto/supervisor";
import { MAX_SPEED } from "#protocol/settings/cluster-config";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Handlers, RpcServer } from "#transport/rpc-server";
import type { Cluster } from "./cluster.ts";
import type { NodeRequest } from "./nodes/membership.ts";

/** Serves the calls of the command line and other clients. A call waits until the cluster has started. */
export function serveControl(server: RpcServer, whenStarted: () => Promise<Cluster>): void {
  async function withCluster<T>(use: (cluster: Cluster) => T | Promise<T>): Promise<T> {
    try {
      return await use(await whenStarted());
    } catch (error) {
      throw error instanceof UserError ? new RpcError(RpcCode.INVALID_ARGUMENT, error.message) : error;
    }
  }

  server.add(SupervisorService, {
    status: () =>
      withCluster(async (cluster) => {
        await cluster.faults.rules.readImpacts();
        return cluster.status();
      }),
    fault: ({ verb, target, namespace, forMs, amount, optionsJson }) =>
      withCluster(async ({ faults, components }) => {
        const options = JSON.parse(optionsJson || "{}") as FaultOptions;
        const request = { verb, target, namespace: namespace ?? undefined, forMs, amount, options };
        const changed = await faults.apply(request);
        // The caller's next step must meet the fault, or the remedy, already in force.
        await components.flushed();
        return { components: changed };
      }),
    note: ({ verb, target }) =>
      withCluster(({ faults }) => {
        faults.record(verb, target);
        return {};
      }),
    addNodes: ({ json, count }) =>
      withCluster(async ({ nodes }) => {
        const requests = Array<NodeRequest>(count).fill(JSON.parse(json) as NodeRequest);
        return { nodes: await nodes.add(requests) };
      }),
    removeNode: ({ name, checkOnly }) =>
      withCluster(async ({ nodes }) => {
        if (checkOnly) nodes.checkRemoval(name);
        else await nodes.remove(name);
        return {};
      }),
    openStore: () => withCluster(({ ports }) => ports.openStore()),
    getCommandPrefix: () => withCluster(async (cluster) => ({ words: [...(await cluster.commandPrefix())] })),
    setSpeed: ({ speed }) =>
      withCluster(async (cluster) => {
        const isInRange = speed >= 1 && speed <= MAX_SPEED;
        if (!isInRange) throw new UserError(`the speed must be from 1 to ${MAX_SPEED}`);
        await cluster.setSpeed(speed);
        return {};
      }),
  });

  server.add(LoadHistoryService, {
    after: ({ cursor }) => withCluster(({ loads }) => loads.log.after(cursor)),
  });
  server.add(LoadService, {
    run: (plan, call) => withCluster(({ loads }) => loads.run(plan, call)),
    setRate: (change) =>
      withCluster(async ({ loads }) => {
        await loads.setRate(change);
        return {};
      }),
  });

  /** Passes a call on to the component that it names, with `GROUP/leader` resolved. */
  const passOn = (method: ComponentMethod, request: { readonly component: string }): Promise<unknown> =>
    withCluster(({ components }) => {
      const component = components.require(request.component);
      return component.call(method, { ...request, component: component.name });
    });
  const passedOn = Object.entries(ComponentService).map(([name, method]) => [
    name,
    passOn.bind(null, method),
  ]);
  server.add(ComponentService, Object.fromEntries(passedOn) as Handlers<typeof ComponentService>);
}
