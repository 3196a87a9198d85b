// What a cluster may reach beyond its own network: the host's ports, Prometheus, etcd and NATS that the user named.
import type { Clock } from "#base/clock";
import { newToken } from "#base/tokens";
import type { OutwardRoute, SupervisorLaunch } from "#protocol/messages/launch";
import {
  CONTROL_PLANE_IP,
  HOST_IP,
  LOOPBACK_IP,
  PROMETHEUS_DOOR,
  type Address,
} from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { readServers, type ServerKind, type Servers } from "#protocol/settings/servers";
import { checkBus } from "#transport/bus-check";

/** Where the relay listens for each member, from this port up. Only the control plane reaches the store. */
const RELAYED: Record<ServerKind, Address> = {
  store: { host: LOOPBACK_IP, port: 2379 },
  nats: { host: CONTROL_PLANE_IP, port: 4222 },
};

export interface Outside {
  /** As components reach them. */
  readonly store?: Servers;
  readonly nats?: Servers;
  readonly routes: readonly OutwardRoute[];
}

const addressOf = ({ protocol, hostname, port }: URL): Address => ({
  host: hostname.replace(/^\[|\]$/g, ""),
  port: Number(port) || (protocol === "https:" ? 443 : 80),
});

export async function reachOutside(launch: SupervisorLaunch, clock: Clock): Promise<Outside> {
  const routes = launch.cluster.hostPorts.map((port): OutwardRoute => ({
    listen: { host: HOST_IP, port },
    target: { host: LOOPBACK_IP, port },
  }));
  const { prometheus } = launch.cluster;
  if (prometheus) routes.push({ listen: PROMETHEUS_DOOR, target: addressOf(new URL(prometheus.url)) });
  const { hasPrivateNetwork } = capabilitiesOf(launch.cluster);
  const fromInside = (kind: ServerKind, servers: Servers): Servers => {
    if (!hasPrivateNetwork) return servers;
    const { host, port } = RELAYED[kind];
    const own = servers.addresses.map((target, position) => ({
      listen: { host, port: port + position },
      target,
    }));
    routes.push(...own);
    return { ...servers, addresses: own.map(({ listen }) => listen) };
  };
  const subjectPrefix = `kubedrill.${newToken().slice(0, 12)}.`;
  const nats = launch.nats && { ...readServers("nats", launch.nats), subjectPrefix };
  if (nats) await checkBus(nats, clock);
  return {
    store: launch.store && fromInside("store", readServers("store", launch.store)),
    nats: nats && fromInside("nats", nats),
    routes,
  };
}
