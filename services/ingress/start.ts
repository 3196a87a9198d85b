import { connect } from "#component/connection";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { frontendsIn } from "#ingress/routing";
import { endpointSlices } from "#kube/resources";
import { CallTally } from "#pod-network/call-tally";
import { podNetworkOf } from "#pod-network/networks";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { handleEntryRoutes } from "./find-entry-route.ts";
import { EndpointTable } from "./serving/endpoint-table.ts";
import { FrontendServers } from "./serving/frontend-servers.ts";
import { PodConnections } from "./serving/pod-connections.ts";
import { StatusWriter } from "./status/status-writer.ts";
import { WatchedObjects } from "./watched-objects.ts";

/** Starts the built-in controller for Ingresses and Gateways. */
export async function start(deps: ClientDeps): Promise<void> {
  const { launch, clock } = deps;
  const { cluster } = launch;
  const { api, informers } = connect(deps, "kubedrill-ingress");
  const objects = new WatchedObjects(informers, cluster);
  const slices = informers.of(endpointSlices);
  await informers.synced();

  const { hasPrivateNetwork, canUnplugNodes } = capabilitiesOf(cluster);
  const resolve = podNetworkOf(cluster).endpointResolver(() => objects.pods);
  const endpoints = new EndpointTable(slices, cluster.ingress.endpointDelayMs, clock);
  const connections = new PodConnections(resolve, hasPrivateNetwork, cluster.ingress, clock);
  if (!canUnplugNodes) deps.onUnreachableNodes((nodes) => connections.setCutOff(nodes));
  const calls = new CallTally(clock);
  deps.handle({ takeCalls: () => calls.take() });
  const servers = new FrontendServers({
    ...deps,
    endpoints,
    connections,
    calls,
    secureContextOf: (key) => objects.secureContextOf(key),
    needsForwarding: hasPrivateNetwork,
    setHostPorts: deps.supervisor.setHostPorts,
  });
  const statuses = new StatusWriter(api, deps);

  const serve = async (): Promise<undefined> => {
    const plan = objects.plan();
    // The status comes last, as clients take it to mean that the ports are open.
    await servers.set(frontendsIn(plan.routing));
    statuses.update(plan);
  };
  await serve();
  const mailbox = new Mailbox({ name: "ingress-routing", handle: serve }, deps);
  objects.onChange((storedAtMs) => mailbox.add("all", storedAtMs));

  handleEntryRoutes({ objects, slices, endpoints, serve }, deps);
}
