// Which processes make a cluster, and what each is told.
import { dirname, join } from "node:path";
import type { SpeedHistory } from "#base/time";
import { newToken } from "#base/tokens";
import { nodeArguments } from "#host/node-arguments";
import type * as launches from "#protocol/messages/launch";
import { agentOf, ELECTED, groupOf, runtimeOf } from "#protocol/names/component-names";
import { CONTROL_PLANE_IP, formatAddress, LOOPBACK_IP, nodeIp } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { HOLLOW_HOST, isAutoscaled } from "#protocol/settings/node-pools";
import type { Servers } from "#protocol/settings/servers";
import type { StateFolder } from "#state/state-folder";
import type { Outside } from "./boundary/outside.ts";
import type { ProcessSpec } from "./processes/supervised-process.ts";
import { host } from "./site/host-site.ts";
import type { Place, Site } from "./site/site.ts";

type Endpoint = launches.Endpoint;
type Details<L> = Omit<L, keyof launches.Launch>;

export type Endpoints = Readonly<
  Record<"api" | "https" | "gateway", Endpoint> &
    Record<"store" | "bus", Endpoint | Servers> &
    Pick<Outside, "routes">
>;

const endpointAt = async (site: Site, host: string, port: number, node?: NodeConfig): Promise<Endpoint> => ({
  ...(await site.addressFor({ host, port }, node)),
  token: newToken(),
});

/** What only the control plane uses stays on its loopback, where nodes and pods cannot reach it. */
export const chooseEndpoints = async (site: Site, { store, nats, routes }: Outside): Promise<Endpoints> => ({
  routes,
  store: store ?? (await endpointAt(site, LOOPBACK_IP, 2379)),
  https: await endpointAt(site, LOOPBACK_IP, 6443),
  gateway: await endpointAt(site, LOOPBACK_IP, 10249),
  bus: nats ?? (await endpointAt(site, CONTROL_PLANE_IP, 4222)),
  api: await endpointAt(site, CONTROL_PLANE_IP, 6444),
});

export const natsConfigFor = (bus: Endpoint): string =>
  `listen: "${formatAddress(bus)}"\nauthorization { token: "${bus.token}", timeout: 10 }\n`;

export class Roster {
  private readonly agentToken = newToken();

  constructor(
    private readonly launch: launches.SupervisorLaunch,
    private readonly folder: StateFolder,
    private readonly site: Site,
    private readonly endpoints: Endpoints,
    private readonly speedHistory: () => SpeedHistory,
  ) {}

  controlPlane(): ProcessSpec[] {
    const { store, bus, api, https, gateway } = this.endpoints;
    const { agentToken, folder, launch } = this;
    return [
      ...(launch.natsServer === undefined ? [] : [this.nats(launch.natsServer)]),
      ...("addresses" in store
        ? []
        : [this.ours<launches.StoreLaunch>("etcd-store", { store, directory: folder.store })]),
      this.ours<launches.ApiServerLaunch>("api-server", {
        api,
        bus,
        store,
        https,
        tls: launch.tls,
        agentToken,
      }),
      ...(capabilitiesOf(launch.cluster).hasPrivateNetwork
        ? [this.ours<launches.RelayLaunch>("relay", { routes: this.endpoints.routes })]
        : []),
      ...(isAutoscaled(launch.cluster)
        ? [this.ours<launches.ClientLaunch>("node-autoscaler", { api, bus })]
        : []),
      this.ours<launches.ProxyLaunch>("proxy", { api, bus, gateway }),
    ];
  }

  /** One replica of each elected component. */
  replicas(number: 1 | 2): ProcessSpec[] {
    const { api, bus } = this.endpoints;
    return ELECTED.map((name) =>
      this.ours<launches.ElectedLaunch>(`${name}/${number}`, {
        api,
        bus,
        volumesDirectory: this.folder.volumes,
      }),
    );
  }

  async node(node: NodeConfig): Promise<ProcessSpec[]> {
    const { api, bus } = this.endpoints;
    const agent = {
      ...(await endpointAt(this.site, nodeIp(node.index), 10250, node)),
      token: this.agentToken,
    };
    const runtime = await endpointAt(this.site, LOOPBACK_IP, 10010, node);
    const machine = this.site.machineOf(node);
    const files = {
      directory: join(this.folder.nodes, node.name),
      volumesDirectory: this.folder.volumes,
      imagesDirectory: join(this.launch.distDirectory, "images"),
      busybox: this.launch.busybox,
      hidden: [dirname(this.folder.path), this.folder.path],
    };
    return [
      this.ours<launches.AgentLaunch>(agentOf(node.name), { api, bus, node, agent, runtime }, machine),
      this.ours<launches.RuntimeLaunch>(runtimeOf(node.name), { node, runtime, ...files }, machine),
    ];
  }

  hollowHost(): ProcessSpec {
    const { api, bus } = this.endpoints;
    return this.ours<launches.ClientLaunch>(HOLLOW_HOST, { api, bus });
  }

  loadGenerator(load: Endpoint): ProcessSpec {
    const { api, bus, gateway } = this.endpoints;
    return this.ours<launches.LoadLaunch>("load", { api, bus, gateway, load });
  }

  dashboard(token: string): ProcessSpec {
    const assetsDirectory = join(this.launch.distDirectory, "browser");
    const details = { token, stateDirectory: this.folder.path, assetsDirectory };
    return this.ours<launches.DashboardLaunch>("dashboard", details, host);
  }

  private nats(program: string): ProcessSpec {
    return {
      name: "nats",
      place: this.site.controlPlane,
      command: [program, "--config", this.folder.natsConfig],
      logFile: this.folder.logOf("nats"),
      readyText: "Server is ready",
    };
  }

  private ours<L extends launches.Launch>(
    name: string,
    details: Details<L>,
    place: Place = this.site.controlPlane,
  ): ProcessSpec {
    const { nodes, pools } = this.launch.cluster;
    const isLarge =
      name === HOLLOW_HOST ||
      [...nodes, ...pools.map(({ shape }) => shape)].some((node) => nodeKindOf(node).scalesToThousands);
    return {
      name,
      place,
      // The name is there for people reading `ps`.
      command: [process.execPath, ...nodeArguments(this.launch.distDirectory, groupOf(name), isLarge), name],
      logFile: this.folder.logOf(name),
      launch: () => ({ name, cluster: this.launch.cluster, speedHistory: this.speedHistory(), ...details }),
    };
  }
}
