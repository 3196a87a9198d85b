import { ComponentService } from "#proto/component";
import type { ComponentApi } from "#protocol/messages/component-api";
import { fromJsonPayload, toJsonPayload } from "#transport/json-payload";
import type { Incoming, Outgoing } from "#transport/rpc";

export type ComponentMethod = (typeof ComponentService)[keyof typeof ComponentService];

/** Makes one call of the Component service, with whatever timeout and error handling the caller needs. */
export type ComponentCall = <M extends ComponentMethod>(
  method: M,
  request: Outgoing<M["request"]>,
) => Promise<Incoming<M["response"]>>;

/** Returns a typed client of one component, which `call` reaches directly or through the supervisor. */
export const componentClient = (component: string, call: ComponentCall): ComponentApi => ({
  async ping() {
    await call(ComponentService.ping, { component });
  },
  getMetrics: async () => (await call(ComponentService.getMetrics, { component })).text,
  getObjectMetrics: async () => (await call(ComponentService.getObjectMetrics, { component })).text,
  listRefusals: async () => fromJsonPayload(await call(ComponentService.listRefusals, { component })),
  listServiceAccounts: async (namespace) =>
    (await call(ComponentService.listServiceAccounts, { component, namespace })).names,
  takeApiFaultHits: async () => fromJsonPayload(await call(ComponentService.takeApiFaultHits, { component })),
  listHpaDecisions: async (filter) =>
    fromJsonPayload(await call(ComponentService.listHpaDecisions, { component, ...filter })),
  listDeschedulerPasses: async (filter) =>
    fromJsonPayload(await call(ComponentService.listDeschedulerPasses, { component, ...filter })),
  getPlacement: async (podUid) =>
    fromJsonPayload(await call(ComponentService.getPlacement, { component, podUid })),
  listProbeResults: async (podUid) =>
    fromJsonPayload(await call(ComponentService.listProbeResults, { component, podUid })),
  async shutDownNode(noticeMs) {
    await call(ComponentService.shutDownNode, { component, noticeMs });
  },
  listContainers: async () => fromJsonPayload(await call(ComponentService.listContainers, { component })),
  async injectFault({ podUid, container, fault }) {
    const request = { component, podUid, container, fault: toJsonPayload(fault) };
    return (await call(ComponentService.injectFault, request)).names;
  },
  async setPodsFrozen(frozen) {
    await call(ComponentService.setPodsFrozen, { component, frozen });
  },
  findEntryRoute: async (query) =>
    fromJsonPayload(await call(ComponentService.findEntryRoute, { component, query: toJsonPayload(query) })),
  takeCalls: async () => fromJsonPayload(await call(ComponentService.takeCalls, { component })),
  listRoutedPods: async () => (await call(ComponentService.listRoutedPods, { component })).names,
  connectToBackends: async (port) =>
    fromJsonPayload(await call(ComponentService.connectToBackends, { component, ...port })),
});
