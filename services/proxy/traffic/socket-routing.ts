import { Mailbox } from "#component/mailbox";
import type { ObjectCache } from "#component/object-cache";
import type { ClientDeps } from "#component/service-deps";
import type { Service } from "#kube/types";
import type { EndpointResolver, PodNetwork } from "#pod-network/pod-network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import type { RoutingTable } from "../routing/table.ts";
import type { SocketDeps } from "../sockets.ts";
import { ConnectionRouter } from "./connection-router.ts";
import { ServiceListeners } from "./listeners.ts";
import type { ServiceRouting } from "./service-routing.ts";

interface ServiceAddresses {
  readonly services: ObjectCache<Service>;
  readonly podNetwork: PodNetwork;
  readonly resolve: EndpointResolver;
}

/** Routes Services where there are no kernel rules: the proxy accepts each connection, and makes one to a pod. */
export function startSocketRouting(
  table: RoutingTable,
  { services, podNetwork, resolve }: ServiceAddresses,
  deps: ClientDeps & SocketDeps,
): ServiceRouting {
  const router = new ConnectionRouter(resolve, deps);
  if (!capabilitiesOf(deps.launch.cluster).canUnplugNodes)
    deps.onUnreachableNodes((nodes) => router.setCutOff(nodes));
  const listeners = new ServiceListeners(
    table,
    (key, route) => podNetwork.proxyAddresses(route, services.get(key)),
    router,
    deps,
  );
  deps.handle({ takeCalls: () => listeners.takeCalls() });
  const mailbox = new Mailbox({ name: "service-listeners", handle: (key) => listeners.reconcile(key) }, deps);
  table.onChange((key) => mailbox.add(key));
  // A Service's loopback ports are in its annotations, which the table does not follow.
  services.onChange(({ key }) => mailbox.add(key));
  return { router, dialBackend: (backend) => router.dialBackend(backend) };
}
