import { realSeconds } from "#base/time";
import { connect } from "#component/connection";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { keyFor } from "#kube/meta";
import * as resources from "#kube/resources";
import type { Service } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import type { ProxyLaunch } from "#protocol/messages/launch";
import { CLUSTER_DNS_IP, type Address } from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { serveDns } from "./dns/server.ts";
import { DnsZone } from "./dns/zone.ts";
import { ExternalAccessController } from "./external-access/controller.ts";
import type { Route } from "./routing/routes.ts";
import { RoutingTable } from "./routing/table.ts";
import type { ProxySockets } from "./sockets.ts";
import { serveGateway } from "./traffic/gateway.ts";
import { ServiceListeners } from "./traffic/listeners.ts";
import { ConnectionRouter } from "./traffic/connection-router.ts";

const DNS_PORT = 53;
/** How long to wait for fresh Services. If the API server is down, the cache answers instead. */
const REFRESH_TIMEOUT = realSeconds(2);

export interface ProxyDeps extends ClientDeps<ProxyLaunch> {
  readonly sockets: ProxySockets;
}

/**
 * Starts the proxy: kube-proxy's routing, cluster DNS, the load generator's gateway, and access to Services from
 * the host.
 */
export async function start(deps: ProxyDeps): Promise<void> {
  const { launch, clock } = deps;
  const { setHostPorts } = deps.supervisor;
  const podNetwork = podNetworkOf(launch.cluster);
  const { canUnplugNodes, hasClusterDns } = capabilitiesOf(launch.cluster);
  const { api, informers } = connect(deps, "kube-proxy");
  const services = informers.of(resources.services);
  const caches = { services, slices: informers.of(resources.endpointSlices) };
  const resolve = podNetwork.endpointResolver(() => informers.of(resources.pods));
  const router = new ConnectionRouter(resolve, deps);
  if (!canUnplugNodes) deps.onUnreachableNodes((nodes) => router.setCutOff(nodes));
  await informers.synced();

  const externalAccess = new ExternalAccessController({ services, api, setHostPorts, podNetwork });
  const known = services.keys();
  await externalAccess.restore();

  const addressesOf = (key: string, route: Route): Address[] =>
    podNetwork.proxyAddresses(route, services.get(key));
  const table = new RoutingTable(caches, launch.cluster.routingDelayMs, deps);
  const listeners = new ServiceListeners(table, addressesOf, router, deps);
  const listenerQueue = new Mailbox(
    { name: "service-listeners", handle: (key) => listeners.reconcile(key) },
    deps,
  );
  deps.handle({
    listRoutedPods: () => table.routedPods(),
    connectToBackends: ({ port, ...service }) =>
      router.tryBackends(table.route(keyFor(service), port, "TCP")),
  });
  table.onChange((key) => listenerQueue.add(key));

  const reconcileService = async (key: string): Promise<undefined> => {
    listenerQueue.add(key);
    await externalAccess.reconcile(key);
  };
  const serviceQueue = new Mailbox({ name: "service-exposure", handle: reconcileService }, deps);
  services.onChange(({ key, storedAtMs }) => serviceQueue.add(key, storedAtMs));
  // A Service may have been deleted while its ports were being opened.
  for (const key of known) serviceQueue.add(key);

  const findService = async (key: string): Promise<Service | undefined> => {
    await clock.within(REFRESH_TIMEOUT, () => services.refresh()).catch(() => {});
    return services.get(key);
  };
  await serveGateway(launch.gateway, { table, router, findService }, deps);
  if (hasClusterDns) await serveDns({ host: CLUSTER_DNS_IP, port: DNS_PORT }, new DnsZone(caches), deps);
}
