import { realSeconds } from "#base/time";
import { connect } from "#component/connection";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { keyFor } from "#kube/meta";
import * as resources from "#kube/resources";
import type { Service } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import type { ProxyLaunch } from "#protocol/messages/launch";
import { CLUSTER_DNS_IP, DNS_PORT } from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { serveDns } from "./dns/server.ts";
import { DnsZone } from "./dns/zone.ts";
import { ExternalAccessController } from "./external-access/controller.ts";
import { followExistingNodes } from "./external-access/existing-nodes.ts";
import { startKernelRouting } from "./kernel/kernel-routing.ts";
import { RoutingTable } from "./routing/table.ts";
import type { ProxySockets } from "./sockets.ts";
import { serveGateway } from "./traffic/gateway.ts";
import { startSocketRouting } from "./traffic/socket-routing.ts";
import { tryBackends } from "./traffic/try-backends.ts";

/** How long to wait for fresh Services. If the API server is down, the cache answers instead. */
const REFRESH_TIMEOUT = realSeconds(2);

const APPLY_TIMEOUT = realSeconds(2);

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
  const { hasClusterDns } = capabilitiesOf(launch.cluster);
  const { api, informers } = connect(deps, "kube-proxy");
  const services = informers.of(resources.services);
  const caches = { services, slices: informers.of(resources.endpointSlices) };
  const resolve = podNetwork.endpointResolver(() => informers.of(resources.pods));
  await informers.synced();

  const externalAccess = new ExternalAccessController({ services, api, setHostPorts, podNetwork });
  const known = services.keys();
  await externalAccess.restore();

  const table = new RoutingTable(caches, launch.cluster.routingDelayMs, deps);
  const { netfilter } = launch.cluster;
  const routing = netfilter
    ? startKernelRouting(table, netfilter, informers, deps)
    : startSocketRouting(table, { services, podNetwork, resolve }, deps);
  deps.handle({
    listRoutedPods() {
      const pods = table.routedPods();
      const { whenApplied } = routing;
      // A drill's next step may depend on these routes, which nodes take a moment to apply.
      return whenApplied
        ? clock.within(APPLY_TIMEOUT, whenApplied).then(
            () => pods,
            () => pods,
          )
        : pods;
    },
    connectToBackends: ({ port, ...service }) =>
      tryBackends(table.route(keyFor(service), port, "TCP"), routing, clock),
  });

  const serviceQueue = new Mailbox(
    { name: "service-exposure", handle: (key) => externalAccess.reconcile(key) },
    deps,
  );
  services.onChange(({ key, storedAtMs }) => serviceQueue.add(key, storedAtMs));
  // A Service may have been deleted while its ports were being opened.
  for (const key of known) serviceQueue.add(key);
  followExistingNodes(deps, (nodes) => {
    for (const key of externalAccess.setNodes(nodes)) serviceQueue.add(key);
  });

  const findService = async (key: string): Promise<Service | undefined> => {
    await clock.within(REFRESH_TIMEOUT, () => services.refresh()).catch(() => {});
    return services.get(key);
  };
  await serveGateway(launch.gateway, { table, router: routing.router, findService }, deps);
  if (hasClusterDns) await serveDns({ host: CLUSTER_DNS_IP, port: DNS_PORT }, new DnsZone(caches), deps);
}
