import type { ComponentService } from "#proto/component";
import type { ComponentHandlers } from "#protocol/messages/component-api";
import { fromJsonPayload, toJsonPayload } from "#transport/json-payload";
import { refusingUserErrors, type Handlers } from "#transport/rpc-server";

/** Finds a component's handler of a method. Throws a UserError if it has none. */
export type FindHandler = <Method extends keyof ComponentHandlers>(
  component: string,
  method: Method,
) => NonNullable<ComponentHandlers[Method]>;

/** Implements the Component service by decoding each request for its typed handler, and encoding the result. */
export const componentService = (find: FindHandler): Handlers<typeof ComponentService> =>
  refusingUserErrors<typeof ComponentService>({
    async ping({ component }) {
      await find(component, "ping")();
      return {};
    },
    getMetrics: async ({ component }) => ({ text: await find(component, "getMetrics")() }),
    getObjectMetrics: async ({ component }) => ({ text: await find(component, "getObjectMetrics")() }),
    listRefusals: async ({ component }) => toJsonPayload(await find(component, "listRefusals")()),
    listServiceAccounts: async ({ component, namespace }) => ({
      names: await find(component, "listServiceAccounts")(namespace),
    }),
    takeApiFaultHits: async ({ component }) => toJsonPayload(await find(component, "takeApiFaultHits")()),
    async listHpaDecisions({ component, namespace, name, sinceMs, last }) {
      const filter = {
        namespace: namespace ?? undefined,
        name: name ?? undefined,
        sinceMs: sinceMs ?? undefined,
        last: last ?? undefined,
      };
      return toJsonPayload(await find(component, "listHpaDecisions")(filter));
    },
    async listDeschedulerPasses({ component, sinceMs, last }) {
      const filter = { sinceMs: sinceMs ?? undefined, last: last ?? undefined };
      return toJsonPayload(await find(component, "listDeschedulerPasses")(filter));
    },
    getPlacement: async ({ component, podUid }) =>
      toJsonPayload(await find(component, "getPlacement")(podUid)),
    listProbeResults: async ({ component, podUid }) =>
      toJsonPayload(await find(component, "listProbeResults")(podUid)),
    async shutDownNode({ component, noticeMs }) {
      await find(component, "shutDownNode")(noticeMs);
      return {};
    },
    listContainers: async ({ component }) => toJsonPayload(await find(component, "listContainers")()),
    async injectFault({ component, podUid, container, fault }) {
      const inject = find(component, "injectFault");
      return {
        names: await inject({ podUid, container: container ?? undefined, fault: fromJsonPayload(fault) }),
      };
    },
    async setPodsFrozen({ component, frozen }) {
      await find(component, "setPodsFrozen")(frozen);
      return {};
    },
    findEntryRoute: async ({ component, query }) =>
      toJsonPayload(await find(component, "findEntryRoute")(fromJsonPayload(query))),
    takeCalls: async ({ component }) => toJsonPayload(await find(component, "takeCalls")()),
    listRoutedPods: async ({ component }) => ({ names: await find(component, "listRoutedPods")() }),
    connectToBackends: async ({ component, namespace, name, port }) =>
      toJsonPayload(await find(component, "connectToBackends")({ namespace, name, port })),
  });
