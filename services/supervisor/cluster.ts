import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import type { ClusterStatusInit, ComponentStatusInit } from "#proto/supervisor";
import { capabilitiesOf } from "#protocol/settings/isolation";
import type { RpcServer } from "#transport/rpc-server";
import { chooseEndpoints } from "./components/cluster-endpoints.ts";
import { ComponentSpecs } from "./components/component-specs.ts";
import { Components } from "./components/components.ts";
import { IngressController } from "./components/ingress-controller.ts";
import type { SupervisedProcess } from "./components/supervised-process.ts";
import { ApiEnforcer } from "./faults/api-enforcer.ts";
import { Faults } from "./faults/faults.ts";
import type { RuleEnforcers } from "./faults/rules.ts";
import { TrafficEnforcer, type TrafficFaults } from "./faults/traffic/traffic-enforcer.ts";
import type { ExposedPorts } from "./host-access/host-access.ts";
import { LoadRuns } from "./load/load-runs.ts";
import { ClusterNodes } from "./nodes/cluster-nodes.ts";
import { NodeComponents } from "./nodes/node-components.ts";
import { ClusterSpeed } from "./speed.ts";
import { serveSupervision } from "./supervision-service.ts";
import type { SupervisorDeps } from "./supervisor-deps.ts";

/** A deferred component that is not ready within this time holds up nothing else. */
const DEFERRED_START_TIMEOUT = realSeconds(20);

/** Puts a cluster's components together, starts them and stops them. */
export class Cluster {
  readonly components: Components;
  readonly faults: Faults;
  readonly nodes: ClusterNodes;
  readonly loads: LoadRuns;
  readonly ingress: IngressController;
  private readonly nodeComponents: NodeComponents;
  private readonly speed: ClusterSpeed;
  private readonly traffic: TrafficFaults;
  /** The next three are set as the cluster starts. */
  private specs: ComponentSpecs | undefined;
  private exposed: ExposedPorts | undefined;
  private supervisionServer: RpcServer | undefined;
  /** The components that no pod needs, in the batches in which they start. */
  private deferred: readonly SupervisedProcess[][] = [];
  private deferredStart: Promise<void> | undefined;
  private isStopping = false;

  constructor(private readonly deps: SupervisorDeps) {
    const specs = (): ComponentSpecs => {
      if (!this.specs || this.isStopping) throw new UserError("the cluster is not running");
      return this.specs;
    };
    this.speed = new ClusterSpeed(deps.savedSpeedHistory);
    this.components = new Components(deps);
    const { createTrafficEnforcer = (own) => new TrafficEnforcer(own) } = deps;
    this.traffic = createTrafficEnforcer({
      ...deps,
      cluster: deps.launch.cluster,
      distDirectory: deps.launch.distDirectory,
      networks: deps.machines.networks,
      components: this.components,
      nodes: () => this.nodes.provisioned,
    });
    const enforcers: RuleEnforcers = { api: new ApiEnforcer(this.components), traffic: this.traffic };
    this.faults = new Faults(this.components, () => this.nodes.provisioned, deps.machines, deps, enforcers);
    this.nodeComponents = new NodeComponents({
      ...deps,
      components: this.components,
      faults: this.faults,
      specs,
    });
    this.nodes = new ClusterNodes(deps.launch.cluster, deps.savedMembership, this.nodeComponents, deps);
    this.ingress = new IngressController(this.components, specs);
    this.loads = new LoadRuns(specs, this.ingress, deps);
    const { networks } = deps.machines;
    networks?.onChange(() =>
      this.components.get("proxy")?.setNodeNetworks(networks.nodes.map(({ node, pid }) => ({ node, pid }))),
    );
  }

  get ports(): ExposedPorts {
    if (!this.exposed) throw new Error("the cluster has not started");
    return this.exposed;
  }

  /** The words that run a command on the cluster's own network. */
  commandPrefix(): Promise<readonly string[]> {
    const { machines, launch } = this.deps;
    if (!machines.controlPlane || !capabilitiesOf(launch.cluster).hasPrivateNetwork)
      throw new UserError(
        "your own command needs the cluster's own network, which it has only with namespaces; see `kubedrill doctor`",
      );
    return machines.controlPlane.commandPrefix();
  }

  /** The names of the components that `start` is waiting for. */
  get unready(): string[] {
    return this.components.all.filter(({ state }) => state === "starting").map(({ name }) => name);
  }

  /** Starts the components that pods need. They start at once, since each waits for what it needs. */
  async start(): Promise<void> {
    const { components, nodes, deps } = this;
    // The control plane's machine boots meanwhile. If it cannot, its first component says why.
    deps.machines.controlPlane?.commandPrefix().catch(() => {});
    await this.setSpeed(deps.launch.speed);
    const endpoints = await chooseEndpoints(deps.machines, await deps.hostAccess.prepareExternalServers());
    this.throwIfStopping();
    const supervisor = deps.localEndpoints.allocate();
    const specs = new ComponentSpecs({
      ...deps,
      endpoints,
      supervisor,
      speedHistory: () => this.speed.history,
    });
    this.specs = specs;

    const first = components.add([
      ...specs.controlPlane(),
      specs.replica("controllers", 1),
      specs.replica("scheduler", 1),
    ]);
    // A standby starts after its leader is ready, so that the first replica leads.
    this.deferred = [
      components.add([
        specs.replica("hpa", 1),
        specs.replica("controllers", 2),
        specs.replica("scheduler", 2),
      ]),
      components.add([specs.replica("hpa", 2)]),
    ];
    for (const node of nodes.provisioned) first.push(...(await this.nodeComponents.add(node)));
    const ports = await deps.hostAccess.expose({ components, specs, endpoints });
    this.exposed = ports;
    this.throwIfStopping();
    this.supervisionServer = deps.rpc.serve(supervisor);
    serveSupervision(this.supervisionServer, {
      components,
      images: deps.images,
      nodes,
      ports,
      ingress: this.ingress,
      traffic: this.traffic,
    });
    await this.supervisionServer.listen();

    await this.traffic.start();
    this.throwIfStopping();
    for (const component of first) component.start();
    await Promise.all(first.map((component) => component.ready()));
    nodes.save();
  }

  /**
   * Starts the pod autoscalers and the standbys, once `start` has resolved. It never rejects: one that fails is
   * restarted like any other component.
   */
  startDeferred(): Promise<void> {
    return (this.deferredStart ??= this.startInTurn(this.deferred));
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    this.nodes.close();
    const { all } = this.components;
    for (const component of all) component.markKilled();
    await this.traffic.close();
    await this.deps.machines.close();
    await Promise.all([...this.loads.generators, ...all].map((component) => component.terminate()));
    this.supervisionServer?.close();
  }

  /** Resolves once the components run at the new speed. */
  async setSpeed(speed: number): Promise<void> {
    const { clock } = this.deps;
    const hasChanged = this.speed.set(speed, clock.now().epochMs);
    clock.setSpeedHistory(this.speed.history);
    if (!hasChanged) return;
    const processes = [...this.components.processes, ...this.loads.generators];
    for (const process of processes) process.setSpeedHistory(this.speed.history);
    await this.components.flushed(processes);
  }

  status(): ClusterStatusInit {
    const { apiUrl, dashboardUrl, metricsUrl, servicePorts } = this.ports;
    const listed = this.components.all.filter((component) => this.isListed(component));
    return {
      isolation: this.deps.launch.cluster.isolation,
      hasProxiedServices: !capabilitiesOf(this.deps.launch.cluster).hasKernelRules,
      speed: this.speed.current,
      ingressSettingsJson: JSON.stringify(this.deps.launch.cluster.ingress),
      components: [
        { name: "supervisor", pid: this.deps.pid, state: "running" },
        ...listed.map((component) => this.statusOf(component)),
      ],
      nodes: this.nodes.all.map(({ node, provisioningSinceMs }) => ({
        ...node,
        provisioning: provisioningSinceMs !== undefined,
      })),
      faults: this.faults.log,
      rulesJson: JSON.stringify(this.faults.rules.all),
      hasUsedDelayLine: this.traffic.hasUsedDelayLine,
      loadGeneratorPids: this.loads.generators.flatMap(({ pid }) => pid ?? []),
      apiUrl,
      dashboardUrl,
      metricsUrl,
      ports: servicePorts(),
    };
  }

  /** A hollow node's component is listed only while something is wrong with it, since there can be thousands. */
  private isListed(component: SupervisedProcess): boolean {
    if (component.spec.kind !== "hollow") return true;
    return (
      component.state !== "running" || component.paused || this.faults.impairmentsOf(component).length > 0
    );
  }

  private statusOf(component: SupervisedProcess): ComponentStatusInit {
    return {
      name: component.name,
      pid: component.pid,
      state: component.paused ? "paused" : component.state,
      restarts: component.restarts,
      lostLeases: component.lostLeases,
      leader: this.components.leads(component.name),
      impairments: this.faults.impairmentsOf(component),
    };
  }

  private async startInTurn(batches: readonly SupervisedProcess[][]): Promise<void> {
    for (const batch of batches) {
      if (this.isStopping) return;
      for (const component of batch) component.start();
      const settled = Promise.allSettled(batch.map((component) => component.ready()));
      await this.deps.clock.atMost(DEFERRED_START_TIMEOUT, settled);
    }
  }

  private throwIfStopping(): void {
    if (this.isStopping) throw new Error("the cluster was stopped as it started");
  }
}
