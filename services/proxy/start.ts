import { realSeconds } from "#base/time";
import { connect } from "#component/connection";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { keyFor } from "#kube/meta";
import * as resources from "#kube/resources";
import type { Service } from "#kube/types";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import type { ProxyLaunch } from "#protocol/messages/launch";
import { CLUSTER_DNS_IP, CONTROL_PLANE_IP, LOOPBACK_IP, type Address } from "#protocol/names/network";
import { serveDns } from "./dns/server.ts";
import { Zone } from "./dns/zone.ts";
import { Exposer } from "./exposure/exposer.ts";
import type { Route } from "./routing/routes.ts";
import { RoutingTable } from "./routing/table.ts";
import { serveGateway } from "./traffic/gateway.ts";
import { Listeners } from "./traffic/listeners.ts";
import { atPodAddress, onLoopback } from "./traffic/pod-network.ts";
import { Switchboard } from "./traffic/switchboard.ts";

const DNS_PORT = 53;
/** With the API server down, what the cache holds is the answer. */
const REFRESH_LIMIT = realSeconds(2);

export async function start(deps: ClientDeps<ProxyLaunch>): Promise<void> {
  const { launch, clock, setHostPorts } = deps;
  const namespaced = launch.cluster.isolation === "namespaces";
  const { api, informers } = connect(deps, "kube-proxy");
  const services = informers.of(resources.services);
  const caches = { services, slices: informers.of(resources.endpointSlices) };
  const locate = namespaced ? atPodAddress : onLoopback(informers.of(resources.pods));
  const switchboard = new Switchboard(locate, deps);
  if (!namespaced) deps.onCutOffNodes((nodes) => switchboard.setCutOff(nodes));
  await informers.synced();

  const exposer = new Exposer({ services, api, setHostPorts, isolation: launch.cluster.isolation });
  const known = services.keys();
  await exposer.restore();

  const addressesOf = (key: string, { clusterIp, port, nodePort }: Route): Address[] => {
    if (namespaced) {
      return [{ host: clusterIp, port }, ...(nodePort ? [{ host: CONTROL_PLANE_IP, port: nodePort }] : [])];
    }
    const service = services.get(key);
    const loopback = service && loopbackPortsOf(service.metadata).get(port);
    return loopback ? [{ host: LOOPBACK_IP, port: loopback }] : [];
  };
  const table = new RoutingTable(caches, launch.cluster.routingDelayMs, deps);
  const listeners = new Listeners(table, addressesOf, switchboard, deps);
  const listening = new Mailbox(
    { name: "service-listeners", handle: (key) => listeners.reconcile(key) },
    deps,
  );
  deps.answer("routed", () => table.routedPods());
  deps.answer("connect", ({ port, ...service }) =>
    switchboard.tryBackends(table.route(keyFor(service), port, "TCP")),
  );
  table.onChange((key) => listening.add(key));

  const expose = async (key: string): Promise<undefined> => {
    listening.add(key);
    await exposer.expose(key);
  };
  const exposing = new Mailbox({ name: "service-exposure", handle: expose }, deps);
  services.onChange(({ key, storedAtMs }) => exposing.add(key, storedAtMs));
  // One may have been deleted while its ports were being opened.
  for (const key of known) exposing.add(key);

  const findService = async (key: string): Promise<Service | undefined> => {
    await clock.within(REFRESH_LIMIT, () => services.refresh()).catch(() => {});
    return services.get(key);
  };
  await serveGateway(launch.gateway, { table, switchboard, findService }, deps);
  if (namespaced) await serveDns({ host: CLUSTER_DNS_IP, port: DNS_PORT }, new Zone(caches), deps);
}
