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
import { usageSubject } from "#protocol/names/subjects";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { metricsResolution } from "#protocol/settings/timings";
import { readOnScrape } from "#telemetry/metrics";
import type { Bus } from "#transport/bus";
import { encode } from "#transport/rpc";
import type { ClusterObjects } from "./cluster-objects.ts";
import type { NodeIdentity } from "./node/node-object.ts";
import { NodeReporter, registerNode } from "./node/node-reporter.ts";
import type { NodeContext } from "./pods/pod-context.ts";
import { PodManager } from "./pods/pod-manager.ts";
import { EvictionManager } from "./pressure/eviction-manager.ts";
import type { Pressure } from "./pressure/thresholds.ts";
import type { Prober } from "./probes/prober.ts";
import type { Runtime } from "./runtime/runtime.ts";

/** How long a runtime that starts along with its agent has, before the node reports it down. */
const RUNTIME_START_ALLOWANCE = realSeconds(5);
const REWATCH_DELAY = realMs(100);

/**
 * A kubelet looks at its containers once a second, so a command that fails at once is hardly ever seen
 * Ready, and its rollout stalls. This is long enough to see the same.
 */
export const SETTLE_MS = 25;

/** All that one agent uses. It keeps no state elsewhere, so a process can hold many. */
export interface AgentParts extends ComponentDeps {
  readonly identity: NodeIdentity;
  readonly cluster: Pick<ClusterConfig, "isolation" | "metricsResolutionMs">;
  /** Its writes must not wait for informers. */
  readonly api: ApiClient;
  readonly bus: Pick<Bus, "publish">;
  /** The node's pods. Like `objects`, it must have synced. */
  readonly pods: ObjectCache<Pod>;
  readonly objects: ClusterObjects;
  readonly runtime: Runtime;
  readonly prober: Prober;
  readonly settleMs: NodeContext["settleMs"];
}

export interface Agent {
  /** Resolves once its Node is Ready. */
  readonly ready: Promise<void>;
  readonly probesOf: PodManager["probesOf"];
  readonly statusOf: (pod: ObjectName) => PodStatus | undefined;
  /** Lets go of `objects`, which other agents share. Its clock, API and runtime are the caller's to stop. */
  readonly release: () => void;
}

/** Resolves once the node is registered. */
export async function startAgent(parts: AgentParts): Promise<Agent> {
  const { identity, cluster, api, pods } = parts;
  const events = new EventRecorder(api, { component: "kubelet", host: identity.config.name }, parts);
  const context = { ...parts, events };
  const reporter = new NodeReporter(identity, await registerNode(identity, context), context);
  const shared: NodeContext = {
    ...context,
    capabilities: capabilitiesOf(cluster),
    podNetwork: podNetworkOf(cluster),
    hollow: identity.config.hollow ?? false,
    hostIp: identity.address.host,
    node: () => reporter.node,
    images: new Map(),
  };
  const manager = new PodManager(pods, api, shared);
  if (!shared.hollow) registerNodeMetrics(parts, manager);
  const onPressures = (pressures: readonly Pressure[]): void => {
    manager.setPressures(pressures);
    reporter.setPressures(pressures);
  };
  void new EvictionManager(identity.config, manager, onPressures, shared).run();
  void followRuntime(parts, manager, reporter);
  void keepPublishingUsage(parts);
  const release = (): void => {
    reporter.release();
    manager.release();
  };
  return {
    ready: reporter.ready,
    release,
    probesOf: (podUid) => manager.probesOf(podUid),
    statusOf: (pod) => manager.statusOf(pod),
  };
}

/** The kubelet's series on its node. Hollow nodes share one page, where these could not be told apart. */
function registerNodeMetrics({ metrics, identity }: AgentParts, manager: PodManager): void {
  readOnScrape(
    metrics,
    "kubelet_node_name",
    "1, with the node's name.",
    { node: identity.config.name },
    () => 1,
  );
  readOnScrape(
    metrics,
    "kubelet_running_pods",
    "Pods whose sandbox runs.",
    {},
    () => manager.runningPodCount,
  );
}

async function followRuntime(parts: AgentParts, manager: PodManager, reporter: NodeReporter): Promise<never> {
  const { runtime, clock, log } = parts;
  const allowance = clock.after(RUNTIME_START_ALLOWANCE, () => reporter.setRuntimeUp(false));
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
        void publishUsage(parts);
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

/** One question at a time, so that none pile up behind a runtime that is frozen. */
async function keepPublishingUsage(parts: AgentParts): Promise<never> {
  for (;;) {
    await parts.clock.sleep(metricsResolution(parts.cluster));
    await publishUsage(parts);
  }
}

async function publishUsage({ identity, runtime, bus, log }: AgentParts): Promise<void> {
  const { name } = identity.config;
  try {
    bus.publish(usageSubject(name), encode(NodeUsage, { ...(await runtime.usage()), node: name }));
  } catch (error) {
    log.debug({ reason: messageOf(error) }, "no usage to publish");
  }
}
