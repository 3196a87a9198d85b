// A cluster reaches beyond its own network only to the host ports, Prometheus, etcd and NATS that the user named.
import type { Clock } from "#base/clock";
import { newToken } from "#base/tokens";
import type { OutwardRoute, SupervisorLaunch } from "#protocol/messages/launch";
import {
  CONTROL_PLANE_IP,
  HOST_IP,
  LOOPBACK_IP,
  PROMETHEUS_RELAY_ADDRESS,
  portOfUrl,
  type Address,
} from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { readServers, type ServerKind, type Servers } from "#protocol/settings/servers";
import type { ExternalServers } from "../components/cluster-endpoints.ts";

/** The address on which the relay listens for the first server of each kind. Only the control plane reaches the store's. */
const RELAY_ADDRESSES: Record<ServerKind, Address> = {
  store: { host: LOOPBACK_IP, port: 2379 },
  nats: { host: CONTROL_PLANE_IP, port: 4222 },
};

const addressOf = (url: URL): Address => ({
  host: url.hostname.replace(/^\[|\]$/g, ""),
  port: portOfUrl(url),
});

/** Checks that the user's NATS can be used, and plans every route out of the cluster's network. */
export async function prepareExternalServers(
  launch: SupervisorLaunch,
  clock: Clock,
): Promise<ExternalServers> {
  const routes = launch.cluster.hostPorts.map((port): OutwardRoute => ({
    listen: { host: HOST_IP, port },
    target: { host: LOOPBACK_IP, port },
  }));
  const { prometheus } = launch.cluster;
  if (prometheus)
    routes.push({ listen: PROMETHEUS_RELAY_ADDRESS, target: addressOf(new URL(prometheus.url)) });
  const { hasPrivateNetwork } = capabilitiesOf(launch.cluster);
  const throughRelay = (kind: ServerKind, servers: Servers): Servers => {
    if (!hasPrivateNetwork) return servers;
    const { host, port } = RELAY_ADDRESSES[kind];
    const relayed = servers.addresses.map((target, position) => ({
      listen: { host, port: port + position },
      target,
    }));
    routes.push(...relayed);
    return { ...servers, addresses: relayed.map(({ listen }) => listen) };
  };
  const subjectPrefix = `kubedrill.${newToken().slice(0, 12)}.`;
  const nats = launch.nats && { ...readServers("nats", launch.nats), subjectPrefix };
  if (nats) {
    const { checkBus } = await import("#transport/bus-check");
    await checkBus(nats, clock);
  }
  return {
    store: launch.store && throughRelay("store", readServers("store", launch.store)),
    nats: nats && throughRelay("nats", nats),
    routes,
  };
}
