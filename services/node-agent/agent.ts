// The node agent, which is kubedrill's kubelet (`pkg/kubelet/kubelet.go`): this file wires its parts together.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { EventRecorder } from "#component/event-recorder";
import type { ObjectCache } from "#component/object-cache";
import type { ObjectName } from "#kube/meta";
import type { Pod, PodStatus } from "#kube/types";
import { podNetworkOf } from "#pod-network/networks";
import { NodeUsage } from "#proto/node";
import type { Address } from "#protocol/names/network";
import { usageSubject } from "#protocol/names/subjects";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { shutdownGroupsOf, shutdownSecondsOf, syncFrequencyOf } from "#protocol/settings/kubelet";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import { metricsResolution } from "#protocol/settings/timings";
import { readOnScrape } from "#telemetry/metrics";
import type { Bus } from "#transport/bus";
import { encode } from "#transport/rpc";
import type { ClusterObjects } from "./cluster-objects.ts";
import { EvictionManager } from "./eviction/eviction-manager.ts";
import type { PressureCondition } from "./eviction/thresholds.ts";
import { NodeImages } from "./node/node-images.ts";
import { NodeReporter, registerNode } from "./node/node-reporter.ts";
import type { PodIsolation } from "./network-policy/enforcer.ts";
import type { NodeContext } from "./pods/pod-context.ts";
import { PodManager } from "./pods/pod-manager.ts";
import type { Prober } from "./probes/prober.ts";
import type { RuntimeClient } from "./runtime/runtime-client.ts";
import type { RuntimeTraits } from "./runtime/traits.ts";
import { shutDownGracefully } from "./shutdown/shutdown-manager.ts";
import { handleReclaimNotice, setReclaimTaint } from "./shutdown/termination-handler.ts";
import type { StatusDeduplicator } from "./status/status-deduplicator.ts";

/** How long a runtime that starts along with its agent may take to answer, before the node reports it as down. */
const RUNTIME_START_TIMEOUT = realSeconds(5);
const REWATCH_DELAY = realMs(100);

/** The dependencies of one agent. An agent keeps no state elsewhere, so a process can hold many. */
export interface AgentDeps extends ComponentDeps {
  readonly config: NodeConfig;
  /** Where the agent serves logs and streams. */
  readonly address: Address;
  readonly cluster: Pick<ClusterConfig, "isolation" | "metricsResolutionMs">;
  /** A client whose writes do not wait for informers. */
  readonly api: ApiClient;
  readonly bus: Pick<Bus, "publish">;
  /** The pods that are bound to this node. This cache and `objects` must have synced. */
  readonly pods: ObjectCache<Pod>;
  readonly objects: ClusterObjects;
  /** Absent on a node that cannot enforce NetworkPolicies. */
  readonly isolation?: PodIsolation;
  readonly runtime: RuntimeClient;
  readonly prober: Prober;
  readonly announcePod?: NodeContext["announcePod"];
  readonly traits: RuntimeTraits;
  readonly statusDeduplicator: StatusDeduplicator;
}

export interface Agent {
  /** Resolves once the Node is Ready. */
  readonly ready: Promise<void>;
  readonly probesOf: PodManager["probesOf"];
  readonly statusOf: (pod: ObjectName) => PodStatus | undefined;
  /**
   * Ends the pods gracefully, and resolves when the node may power off. With a notice, the node is drained until only
   * its shutdown grace period is left.
   */
  readonly shutDown: (noticeMs: number) => Promise<void>;
  /** Lets go of `objects` and `metrics`, which other agents share. The caller stops the clock, API client and runtime. */
  readonly release: () => void;
}

/** Starts an agent, and resolves once its Node is registered. */
export async function startAgent(deps: AgentDeps): Promise<Agent> {
  const { config, address, traits, cluster, api, pods } = deps;
  const identity = { config, address, traits, architecture: HOST_ARCHITECTURE };
  const events = new EventRecorder(api, { component: "kubelet", host: config.name }, deps);
  const context = { ...deps, events };
  const reporter = new NodeReporter(identity, await registerNode(identity, context), context);
  const shared: NodeContext = {
    ...context,
    capabilities: capabilitiesOf(cluster),
    podNetwork: podNetworkOf(cluster),
    hostIp: address.host,
    syncFrequency: syncFrequencyOf(config),
    node: () => reporter.node,
    images: new NodeImages((images) => reporter.setImages(images)),
  };
  const manager = new PodManager(pods, api, shared);
  if (traits.hasNodeMetrics) registerNodeMetrics(deps, manager);
  const onPressures = (pressures: readonly PressureCondition[]): void => {
    manager.setPressures(pressures);
    reporter.setPressures(pressures);
  };
  void new EvictionManager(config, manager, onPressures, shared).run();
  void watchRuntime(deps, manager, reporter);
  void keepPublishingUsage(deps);
  const handlerDeps = { ...context, node: shared.node };
  void setReclaimTaint(false, handlerDeps);
  const shutDown = async (noticeMs: number): Promise<void> => {
    const drainMs = noticeMs - shutdownSecondsOf(config) * 1000;
    if (noticeMs > 0)
      void handleReclaimNotice(noticeMs, () => (drainMs > 0 ? manager.activePods() : []), handlerDeps);
    if (drainMs > 0) await deps.clock.sleep(realMs(drainMs));
    await shutDownGracefully(shutdownGroupsOf(config), manager, reporter, shared);
  };
  const release = (): void => {
    reporter.release();
    manager.release();
  };
  return {
    ready: reporter.ready,
    release,
    shutDown,
    probesOf: (podUid) => manager.probesOf(podUid),
    statusOf: (pod) => manager.statusOf(pod),
  };
}

/** Registers the kubelet's metrics about its node. */
function registerNodeMetrics({ metrics, config }: AgentDeps, manager: PodManager): void {
  readOnScrape(metrics, "kubelet_node_name", "1, with the node's name.", { node: config.name }, () => 1);
  readOnScrape(
    metrics,
    "kubelet_running_pods",
    "Pods whose sandbox runs.",
    {},
    () => manager.runningPodCount,
  );
}

/** Passes the runtime's changes to the pods, and its outages to the Node. Watches again whenever the watch ends. */
async function watchRuntime(deps: AgentDeps, manager: PodManager, reporter: NodeReporter): Promise<never> {
  const { runtime, clock, log } = deps;
  const allowance = clock.after(RUNTIME_START_TIMEOUT, () => reporter.setRuntimeUp(false));
  for (;;) {
    let up = false;
    try {
      for await (const change of runtime.watch()) {
        if (up) {
          manager.onRuntimeChange(change);
          continue;
        }
        up = true;
        allowance.cancel();
        manager.onRuntimeUp(change);
        reporter.setRuntimeUp(true);
        void publishUsage(deps);
      }
    } catch (error) {
      log[up ? "warn" : "debug"]({ reason: messageOf(error) }, "lost the container runtime");
    }
    if (up) {
      manager.onRuntimeDown();
      reporter.setRuntimeUp(false);
    }
    await clock.sleep(REWATCH_DELAY);
  }
}

/** Publishes usage with one request at a time, so that none pile up behind a frozen runtime. */
async function keepPublishingUsage(deps: AgentDeps): Promise<never> {
  for (;;) {
    await deps.clock.sleep(metricsResolution(deps.cluster));
    await publishUsage(deps);
  }
}

async function publishUsage({ config, runtime, bus, log }: AgentDeps): Promise<void> {
  const { name } = config;
  try {
    bus.publish(usageSubject(name), encode(NodeUsage, { ...(await runtime.usage()), node: name }));
  } catch (error) {
    log.debug({ reason: messageOf(error) }, "no usage to publish");
  }
}
