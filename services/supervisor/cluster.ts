import type { ComponentDeps } from "#base/component-deps";
import { messageOf, UserError } from "#base/errors";
import { newToken } from "#base/tokens";
import type { ClusterStatusInit, StoreAccessInit } from "#proto/supervisor";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import { LOOPBACK_IP } from "#protocol/names/network";
import { writePrivateFile, type StateFolder } from "#state/state-folder";
import { claimStore } from "#state/store-claim";
import { PortPool } from "#transport/port-pool";
import { openDashboardDoor } from "./boundary/dashboard-door.ts";
import { Door, ServiceDoors, type CarryInward } from "./boundary/doors.ts";
import { reachOutside } from "./boundary/outside.ts";
import { connectRelay } from "./boundary/relay.ts";
import { ServicePortReservations } from "./boundary/service-ports.ts";
import { Components } from "./components.ts";
import { Faults } from "./faults/faults.ts";
import { Fleet } from "./fleet/fleet.ts";
import { ProcessMachines } from "./fleet/machines.ts";
import { kubeconfigFor } from "./kubeconfig.ts";
import { LoadRuns } from "./load/load-runs.ts";
import { MetricsServer } from "./metrics/metrics-server.ts";
import type { SupervisedProcess } from "./processes/supervised-process.ts";
import { chooseEndpoints, natsConfigFor, Roster, type Endpoints } from "./roster.ts";
import type { Site } from "./site/site.ts";
import { createSite } from "./site/sites.ts";
import { SpeedRecord } from "./speed.ts";

/** What exists once the cluster has been laid out. */
interface Wiring {
  readonly loads: LoadRuns;
  readonly serviceDoors: ServiceDoors;
  readonly apiUrl: string;
  readonly storeDoor?: { readonly door: Door; readonly password: string };
  readonly metricsUrl: string;
  readonly dashboardUrl: string;
}

/** One cluster: puts its parts together, starts them and stops them. */
export class Cluster {
  readonly faults: Faults;
  readonly components: Components;
  readonly fleet: Fleet;
  private readonly machines: ProcessMachines;
  private readonly pool = new PortPool();
  private readonly site: Site;
  private readonly speed: SpeedRecord;
  private wiring: Wiring | undefined;
  private roster: Roster | undefined;
  private stopping = false;

  constructor(
    private readonly launch: SupervisorLaunch,
    private readonly folder: StateFolder,
    private readonly deps: ComponentDeps,
  ) {
    this.site = createSite(launch.cluster, this.pool);
    this.speed = new SpeedRecord(folder.speedHistory);
    this.components = new Components(deps);
    this.faults = new Faults(this.components, () => this.fleet.nodes, this.site, deps);
    const { components, faults, site } = this;
    const roster = (): Roster => {
      if (!this.roster || this.stopping) throw new UserError("the cluster is not running");
      return this.roster;
    };
    this.machines = new ProcessMachines({ components, faults, folder, site, roster, deps });
    this.fleet = new Fleet(launch.cluster, folder, this.machines, deps);
  }

  get loads(): LoadRuns {
    if (!this.wiring) throw new Error("the cluster has not started");
    return this.wiring.loads;
  }

  /** The components that `start` is waiting for. */
  get unready(): string[] {
    return this.components.all.filter(({ state }) => state === "starting").map(({ name }) => name);
  }

  /** Components wait for what they need, so all start at once. */
  async start(): Promise<void> {
    const { launch, folder, site, components, deps } = this;
    this.setSpeed(launch.speed);
    const endpoints = await chooseEndpoints(site, await reachOutside(launch, deps.clock));
    await claimStore(folder, launch.store, deps.clock);
    if (!("addresses" in endpoints.bus)) writePrivateFile(folder.natsConfig, natsConfigFor(endpoints.bus));
    const roster = new Roster(launch, folder, site, endpoints, () => this.speed.history);
    this.roster = roster;

    const first = components.add([...roster.controlPlane(), ...roster.replicas(1)]);
    const standbys = components.add(roster.replicas(2));
    for (const node of this.fleet.nodes) first.push(...(await this.machines.assemble(node)));
    this.serveAutoscaler();
    this.serveApiServer();

    const carry = connectRelay(components.get("relay"), endpoints.routes);
    const { store } = endpoints;
    this.wiring = {
      loads: new LoadRuns(roster, this.pool, carry, deps),
      serviceDoors: this.serveProxy(carry),
      storeDoor:
        "addresses" in store
          ? undefined
          : {
              door: new Door(await this.pool.take(), { host: store.host, port: store.port }, carry),
              password: store.token,
            },
      dashboardUrl: await this.exposeDashboard(roster),
      apiUrl: await this.exposeApi(endpoints, carry),
      metricsUrl: await new MetricsServer(components, deps).listen(
        launch.cluster.name,
        folder.prometheusTargets,
      ),
    };
    await this.startAll(first);
    await this.startAll(standbys);
    this.fleet.save();
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.fleet.close();
    const { all } = this.components;
    for (const component of all) component.giveUp();
    await this.site.close();
    await Promise.all([this.wiring?.loads.stop(), ...all.map((component) => component.terminate())]);
  }

  setSpeed(speed: number): void {
    this.speed.set(speed, this.deps.clock.now().epochMs);
    const message = { type: "speed", history: this.speed.history } as const;
    this.deps.clock.setSpeedHistory(message.history);
    for (const component of this.components.processes) component.send(message);
    this.wiring?.loads.tell(message);
  }

  /** The port opens only once it is asked for. */
  async openStore(): Promise<StoreAccessInit> {
    const { door, password } = this.wiring?.storeDoor ?? {};
    if (!door)
      throw new UserError("this cluster's store is your own etcd; give etcdctl its address and credentials");
    await door.open();
    return { url: `http://${LOOPBACK_IP}:${door.port}`, password };
  }

  status(): ClusterStatusInit {
    const isNotable = (component: SupervisedProcess): boolean =>
      !component.spec.asGuest ||
      component.state !== "running" ||
      component.paused ||
      this.faults.impairmentsOf(component).length > 0;
    const others = this.components.all.filter(isNotable).map((component) => ({
      name: component.name,
      pid: component.pid,
      state: component.paused ? "paused" : component.state,
      restarts: component.restarts,
      leader: this.components.leads(component.name),
      impairments: this.faults.impairmentsOf(component),
    }));
    return {
      isolation: this.launch.cluster.isolation,
      speed: this.speed.speed,
      components: [{ name: "supervisor", pid: process.pid, state: "running" }, ...others],
      nodes: this.fleet.members.map(({ node, provisioningSinceMs }) => ({
        ...node,
        provisioning: provisioningSinceMs !== undefined,
      })),
      faults: this.faults.log,
      apiUrl: this.wiring?.apiUrl,
      dashboardUrl: this.wiring?.dashboardUrl,
      metricsUrl: this.wiring?.metricsUrl,
      ports: Object.entries(this.wiring?.serviceDoors.ports ?? {}).map(([service, port]) => ({
        service,
        port,
      })),
    };
  }

  private async startAll(group: readonly SupervisedProcess[]): Promise<void> {
    if (this.stopping) throw new Error("the cluster was stopped as it started");
    for (const component of group) component.start();
    await Promise.all(group.map((component) => component.ready()));
  }

  /** The port is open only while the API server runs, so that clients of a dead one are refused. */
  private async exposeApi({ https }: Endpoints, carry: CarryInward): Promise<string> {
    const door = new Door(await this.pool.take(), { host: https.host, port: https.port }, carry);
    this.components.get("api-server")?.on("state", (state) => {
      if (state !== "running") return door.close();
      door.open().catch((err: unknown) => this.deps.log.error({ err }, "cannot open the API's port"));
    });
    const url = `https://${LOOPBACK_IP}:${door.port}`;
    const { cluster, tls } = this.launch;
    const access = { clusterName: cluster.name, url, certificatePem: tls.certificatePem, token: https.token };
    writePrivateFile(this.folder.kubeconfig, kubeconfigFor(access));
    return url;
  }

  private async exposeDashboard(roster: Roster): Promise<string> {
    const token = newToken();
    this.components.add([roster.dashboard(token)]);
    const port = await openDashboardDoor(this.components.require("dashboard"));
    return `http://${LOOPBACK_IP}:${port}/?token=${token}`;
  }

  private serveAutoscaler(): void {
    const autoscaler = this.components.get("node-autoscaler");
    autoscaler?.on("message", (message) => {
      if (message.type !== "fleet") return;
      const reply = (refusal?: string): boolean =>
        autoscaler.send({ type: "fleet", id: message.id, members: this.fleet.members, refusal });
      this.fleet.carryOut(message.order).then(
        () => reply(),
        (error: unknown) => reply(messageOf(error)),
      );
    });
  }

  private serveApiServer(): void {
    const reservations = new ServicePortReservations(this.pool);
    const server = this.components.require("api-server");
    server.on("message", (message) => reservations.handle(message, (answer) => server.send(answer)));
  }

  private serveProxy(carry: CarryInward): ServiceDoors {
    const doors = new ServiceDoors(carry);
    const proxy = this.components.get("proxy");
    proxy?.on("state", (state) => state === "running" && this.faults.outages.tellProxy());
    proxy?.on("message", (message) => {
      if (message.type !== "host-ports") return;
      void doors
        .set(message.wanted)
        .catch((err: unknown) => this.deps.log.error({ err }, "cannot open a Service's port"))
        .then(() => proxy.send({ type: "host-ports", id: message.id }));
    });
    return doors;
  }
}
