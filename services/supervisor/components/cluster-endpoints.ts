import { newToken } from "#base/tokens";
import type { OutwardRoute } from "#protocol/messages/launch";
import type { Endpoint } from "#protocol/names/endpoint";
import { CONTROL_PLANE_IP, IN_CLUSTER_API_ADDRESS, LOOPBACK_IP } from "#protocol/names/network";
import type { Servers } from "#protocol/settings/servers";
import type { Machines } from "../machines/machines.ts";

/** The user's own etcd and NATS, as components reach them, and every route out of the cluster's network. */
export interface ExternalServers {
  readonly store?: Servers;
  readonly nats?: Servers;
  readonly routes: readonly OutwardRoute[];
}

/** The control plane's servers. The store and the bus are `Servers` if they are the user's own. */
export interface ClusterEndpoints {
  /** The API server's gRPC API, for components. */
  readonly api: Endpoint;
  /** The API server's Kubernetes API. */
  readonly https: Endpoint;
  readonly gateway: Endpoint;
  readonly store: Endpoint | Servers;
  readonly bus: Endpoint | Servers;
  readonly routes: readonly OutwardRoute[];
}

/** Chooses addresses and tokens. A server that only the control plane uses is on its loopback, out of pods' reach. */
export async function chooseEndpoints(
  machines: Machines,
  { store, nats, routes }: ExternalServers,
): Promise<ClusterEndpoints> {
  const endpointAt = async (host: string, port: number): Promise<Endpoint> => ({
    ...(await machines.addressFor({ host, port })),
    token: newToken(),
  });
  return {
    routes,
    store: store ?? (await endpointAt(LOOPBACK_IP, 2379)),
    https: await endpointAt(IN_CLUSTER_API_ADDRESS.host, IN_CLUSTER_API_ADDRESS.port),
    gateway: await endpointAt(LOOPBACK_IP, 10249),
    bus: nats ?? (await endpointAt(CONTROL_PLANE_IP, 4222)),
    api: await endpointAt(CONTROL_PLANE_IP, 6444),
  };
}
