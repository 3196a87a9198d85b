import { dirname, join } from "node:path";
import type { SpeedHistory } from "#base/time";
import { newToken } from "#base/tokens";
import type * as launches from "#protocol/messages/launch";
import { AGENT_SERVER_NAME } from "#protocol/messages/pki";
import {
  agentOf,
  DESCHEDULER,
  INGRESS,
  runtimeOf,
  type LEASE_OF_GROUP,
} from "#protocol/names/component-names";
import type { RpcEndpoint } from "#protocol/names/endpoint";
import { KUBELET_PORT, nodeIp } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { HOLLOW_HOST, isAutoscaled } from "#protocol/settings/node-pools";
import { isExternal } from "#protocol/settings/servers";
import type { StateFolder } from "#state/state-folder";
import { pinnedKeyPair } from "#transport/self-signed-certificate";
import type { Machines } from "../machines/machines.ts";
import type { ClusterEndpoints } from "./cluster-endpoints.ts";
import type { ComponentLocation, ComponentRunner } from "./component-runner.ts";
import type { ComponentSpec } from "./instance.ts";
import { startServiceInstance, type ServiceInstanceDeps } from "./service-instance.ts";

export interface ComponentSpecsDeps extends ServiceInstanceDeps {
  readonly launch: launches.SupervisorLaunch;
  readonly folder: Pick<StateFolder, "path" | "store" | "nodes" | "volumes" | "routes">;
  readonly runner: ComponentRunner;
  readonly machines: Machines;
  readonly endpoints: ClusterEndpoints;
  /** Read at each start of a component, since the history grows. */
  readonly speedHistory: () => SpeedHistory;
}

type OwnFields<L> = Omit<L, keyof launches.Launch>;

/** Decides which components make up a cluster, and what each is launched with. */
export class ComponentSpecs {
  private readonly agentToken = newToken();
  private readonly agentKeyPair = pinnedKeyPair(AGENT_SERVER_NAME);

  constructor(private readonly deps: ComponentSpecsDeps) {}

  /** Returns the control plane's components, apart from the elected ones. */
  controlPlane(): ComponentSpec[] {
    const { agentToken } = this;
    const { folder, launch, endpoints } = this.deps;
    const { store, bus, api, https, gateway, routes } = endpoints;
    const { cluster, pki } = launch;
    const specs: ComponentSpec[] = [];
    if (!isExternal(bus)) specs.push(this.thirdParty("nats"));
    if (!isExternal(store)) {
      specs.push(this.service<launches.StoreLaunch>("etcd-store", { store, directory: folder.store }));
    }
    specs.push(
      this.service<launches.ApiServerLaunch>("api-server", {
        api,
        bus,
        store,
        https,
        pki,
        clusterStartedAt: this.deps.clock.now().timestamp,
        agentToken,
        agentCertificatePem: this.agentKeyPair.certificatePem,
        volumesDirectory: folder.volumes,
      }),
    );
    if (capabilitiesOf(cluster).hasPrivateNetwork) {
      specs.push(this.service<launches.RelayLaunch>("relay", { routes }));
    }
    if (isAutoscaled(cluster))
      specs.push(this.service<launches.ClientLaunch>("node-autoscaler", { api, bus }));
    if (cluster.descheduler) specs.push(this.service<launches.ClientLaunch>(DESCHEDULER, { api, bus }));
    specs.push(this.service<launches.ProxyLaunch>("proxy", { api, bus, gateway, routesFile: folder.routes }));
    return specs;
  }

  /** Returns the first or the second replica of an elected component. */
  replica(group: keyof typeof LEASE_OF_GROUP, number: 1 | 2): ComponentSpec {
    const { api, bus } = this.deps.endpoints;
    const volumesDirectory = this.deps.folder.volumes;
    const { caCertificatePem } = this.deps.launch.pki;
    return this.service<launches.ElectedLaunch>(`${group}/${number}`, (instance) => ({
      api,
      bus,
      volumesDirectory,
      caCertificatePem,
      isFirstCandidate: number === 1 && instance === 1,
    }));
  }

  /** Returns the agent and the runtime of a node that is not hollow. */
  async node(node: NodeConfig): Promise<ComponentSpec[]> {
    const { folder, launch, machines, endpoints, localEndpoints } = this.deps;
    const { agentKeyPair } = this;
    const { api, bus } = endpoints;
    const agentAddress = await machines.addressFor({ host: nodeIp(node.index), port: KUBELET_PORT }, node);
    const agent = { ...agentAddress, token: this.agentToken };
    const runtime = localEndpoints.allocate();
    const files = {
      directory: join(folder.nodes, node.name),
      volumesDirectory: folder.volumes,
      imagesDirectory: join(launch.distDirectory, "images"),
      busybox: launch.busybox,
      crun: launch.crun,
      hidden: [dirname(folder.path), folder.path],
    };
    return [
      this.service<launches.AgentLaunch>(
        agentOf(node.name),
        { api, bus, node, agent, agentKeyPair, runtime },
        node,
      ),
      this.service<launches.RuntimeLaunch>(runtimeOf(node.name), { node, runtime, ...files }, node),
    ];
  }

  ingress(): ComponentSpec {
    const { api, bus } = this.deps.endpoints;
    return this.service<launches.ClientLaunch>(INGRESS, { api, bus });
  }

  hollowNodes(hollowNodes: RpcEndpoint): ComponentSpec {
    const { api, bus } = this.deps.endpoints;
    return this.service<launches.HollowNodesLaunch>(HOLLOW_HOST, { api, bus, hollowNodes });
  }

  loadGenerator(load: RpcEndpoint): ComponentSpec {
    const { api, bus, gateway } = this.deps.endpoints;
    const routesFile = this.deps.folder.routes;
    return this.service<launches.LoadLaunch>("load", { api, bus, gateway, routesFile, load });
  }

  dashboard(token: string): ComponentSpec {
    const { launch, folder } = this.deps;
    const assetsDirectory = join(launch.distDirectory, "browser");
    const fields = { token, stateDirectory: folder.path, assetsDirectory };
    return this.service<launches.DashboardLaunch>("dashboard", fields, "host");
  }

  private thirdParty(name: string): ComponentSpec {
    return {
      name,
      kind: "third-party",
      prepare: async () => {
        const startProcess = await this.deps.runner.prepare(name, "control-plane");
        return (options) => ({ process: startProcess(undefined, options) });
      },
    };
  }

  private service<L extends launches.Launch>(
    name: string,
    ownFields: OwnFields<L> | ((instance: number) => OwnFields<L>),
    location: ComponentLocation = "control-plane",
  ): ComponentSpec {
    const { deps } = this;
    return {
      name,
      kind: "service",
      async prepare() {
        const startProcess = await deps.runner.prepare(name, location);
        return (options) => {
          const launch = {
            name,
            cluster: deps.launch.cluster,
            speedHistory: deps.speedHistory(),
            ...(typeof ownFields === "function" ? ownFields(options.instance) : ownFields),
          };
          return startServiceInstance(startProcess, launch, options, deps);
        };
      },
    };
  }
}
