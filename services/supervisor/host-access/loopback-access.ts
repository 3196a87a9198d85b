import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import { LOOPBACK_IP } from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { isExternal } from "#protocol/settings/servers";
import { savedInFile } from "#state/saved-value";
import { writePrivateFile, type StateFolder } from "#state/state-folder";
import { claimStore } from "#state/store-claim";
import { forward as forwardDirectly } from "#transport/forward";
import type { PortPool } from "#transport/port-pool";
import type { ExternalServers } from "../components/cluster-endpoints.ts";
import { MetricsEndpoint } from "../metrics/metrics-endpoint.ts";
import { openDashboardPort } from "./dashboard-port.ts";
import { prepareExternalServers } from "./external-servers.ts";
import type { AssembledCluster, ExposedPorts, HostAccess } from "./host-access.ts";
import { chooseAddresses, type HostAddress, type HostAddresses } from "./kept-addresses.ts";
import { kubeconfigFor } from "./kubeconfig.ts";
import { natsConfigFor } from "./nats-config.ts";
import { PortForward, ServicePortForwards, type ForwardInward } from "./port-forward.ts";
import { PortReservations } from "./port-reservations.ts";
import { connectRelay } from "./relay-connection.ts";

/** The HostAccess of a live cluster: ports on the host's loopback, and files in the state folder. */
export class LoopbackAccess implements HostAccess {
  constructor(
    private readonly launch: SupervisorLaunch,
    private readonly folder: StateFolder,
    private readonly ports: PortPool,
    private readonly deps: ComponentDeps,
  ) {}

  async prepareExternalServers(): Promise<ExternalServers> {
    const { launch, folder, deps } = this;
    const servers = await prepareExternalServers(launch, deps.clock);
    await claimStore(folder, launch.store, deps.clock);
    return servers;
  }

  async expose(cluster: AssembledCluster): Promise<ExposedPorts> {
    const { launch, folder, deps } = this;
    const { components, endpoints } = cluster;
    if (!isExternal(endpoints.bus)) writePrivateFile(folder.natsConfig, natsConfigFor(endpoints.bus));
    const forwardInward = capabilitiesOf(launch.cluster).hasPrivateNetwork
      ? connectRelay(components.require("relay"), endpoints.routes)
      : forwardDirectly;
    const saved = savedInFile<HostAddresses>(folder.addresses);
    const { api, store, dashboard, metrics } = await chooseAddresses(
      this.ports,
      launch.throwaway ? { ...saved, write() {} } : saved,
    );
    const reservations = new PortReservations(this.ports);
    const services = new ServicePortForwards(forwardInward);
    return {
      reservePorts: (request) => reservations.reserve(request),
      setHostPorts: (ports) =>
        services.set(ports).catch((err: unknown) => deps.log.error({ err }, "cannot open a Service's port")),
      servicePorts: () => services.list(),
      openStore: this.exposeStore(cluster, store.port, forwardInward),
      dashboardUrl: await this.exposeDashboard(cluster, dashboard),
      apiUrl: this.exposeApi(cluster, api.port, forwardInward),
      metricsUrl: await new MetricsEndpoint(components, metrics.token, deps).listen(
        metrics.port,
        launch.cluster.name,
        folder.prometheusTargets,
      ),
    };
  }

  private exposeStore(
    { endpoints: { store } }: AssembledCluster,
    port: number,
    forwardInward: ForwardInward,
  ): ExposedPorts["openStore"] {
    if (isExternal(store)) {
      const message = "this cluster's store is your own etcd; give etcdctl its address and credentials";
      return () => Promise.reject(new UserError(message));
    }
    const { token, ...address } = store;
    const forward = new PortForward(port, address, forwardInward);
    return async () => {
      await forward.open();
      return { url: `http://${LOOPBACK_IP}:${forward.port}`, password: token };
    };
  }

  /** Writes the kubeconfig. The port is open only while the API server runs, so that a dead one refuses clients. */
  private exposeApi(
    { components, endpoints }: AssembledCluster,
    port: number,
    forwardInward: ForwardInward,
  ): string {
    const { token, ...address } = endpoints.https;
    const forward = new PortForward(port, address, forwardInward);
    components.require("api-server").on("state", (state) => {
      if (state !== "running") return forward.close();
      forward.open().catch((err: unknown) => this.deps.log.error({ err }, "cannot open the API's port"));
    });
    const url = `https://${LOOPBACK_IP}:${forward.port}`;
    const { cluster, pki } = this.launch;
    const kubeconfig = kubeconfigFor({
      clusterName: cluster.name,
      url,
      certificatePem: pki.caCertificatePem,
      token,
    });
    writePrivateFile(this.folder.kubeconfig, kubeconfig);
    return url;
  }

  private async exposeDashboard(
    { components, specs }: AssembledCluster,
    { port, token }: HostAddress,
  ): Promise<string> {
    await openDashboardPort(components.addOne(specs.dashboard(token)), port);
    return `http://${LOOPBACK_IP}:${port}/?token=${token}`;
  }
}
