import type { ComponentDeps } from "#base/component-deps";
import { RunState } from "#base/run-state";
import { ApiClient } from "#component/api-client";
import type { Index, ObjectCache } from "#component/object-cache";
import type { Pod } from "#kube/types";
import type { ComponentHandlers } from "#protocol/messages/component-api";
import { isRuntime } from "#protocol/names/component-names";
import { nodeIp } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import type { Bus } from "#transport/bus";
import { Link } from "#transport/link";
import { startAgent, type Agent } from "../agent.ts";
import type { ClusterObjects } from "../cluster-objects.ts";
import { StatusDeduplicator } from "../status/status-deduplicator.ts";
import { CPU_ANNOTATION } from "./behaviour.ts";
import { HollowImages } from "./images.ts";
import { NodePodCache } from "./node-pod-cache.ts";
import { PacedRuntimeClient } from "./paced-runtime-client.ts";
import { PodIntake } from "./pod-intake.ts";
import { HollowProber } from "./prober.ts";
import { agentRequestSender, type SharedRequestQueues } from "./request-queue.ts";
import { HollowRuntime, type HollowRuntimeDeps } from "./runtime.ts";
import type { HollowRuntimeClient } from "./runtime-client.ts";
import { HOLLOW_TRAITS } from "./traits.ts";

const KUBELET_PORT = 10250;

/** The dependencies that all hollow nodes share. The caches must have synced. */
export interface HollowComponentsDeps extends ComponentDeps {
  readonly cluster: ClusterConfig;
  readonly requestQueues: SharedRequestQueues;
  readonly bus: Pick<Bus, "publish">;
  readonly pods: ObjectCache<Pod>;
  readonly objects: ClusterObjects;
}

/** A hollow node's agent or runtime, from its start until it is killed. */
export interface HollowComponent {
  readonly runState: RunState;
  readonly link?: Link;
  readonly ready: Promise<unknown>;
  readonly handlers: ComponentHandlers;
  readonly kill: () => void;
}

/** Starts the agents and runtimes of hollow nodes, and connects each agent to its node's runtime. */
export class HollowComponents {
  /** The running agents and runtimes, by node. */
  private readonly agents = new Map<
    string,
    { readonly runtimeClient: HollowRuntimeClient; readonly pods: NodePodCache }
  >();
  private readonly runtimes = new Map<string, HollowRuntime>();
  private readonly statusDeduplicator = new StatusDeduplicator();
  private readonly podsOn: Index<Pod>;
  private readonly runtimeDeps: HollowRuntimeDeps;

  constructor(private readonly deps: HollowComponentsDeps) {
    const { pods, clock, cluster } = deps;
    this.podsOn = pods.index(({ spec }) => spec.nodeName);
    const cacheFor = (pod: Pod): NodePodCache | undefined => this.agents.get(pod.spec.nodeName ?? "")?.pods;
    const intake = new PodIntake(deps.requestQueues.rest, clock, (key, storedAtMs) => {
      const pod = pods.get(key);
      if (pod) cacheFor(pod)?.receive({ key, after: pod, object: pod, storedAtMs });
    });
    pods.onChange((change) => {
      const cache = cacheFor(change.object);
      if (cache?.get(change.key)) cache.receive(change);
      else if (cache && change.after) intake.add(change.key, change.storedAtMs);
    });
    const cpuOf: HollowRuntimeDeps["cpuOf"] = (key) => pods.get(key)?.metadata.annotations?.[CPU_ANNOTATION];
    this.runtimeDeps = { clock, random: deps.random, cluster, images: new HollowImages(cluster), cpuOf };
  }

  /** Starts `node-agent/NAME` or `container-runtime/NAME`. */
  start(name: string, node: NodeConfig): HollowComponent {
    const component = isRuntime(name) ? this.startRuntime(node) : this.startAgent(node);
    component.ready.catch((err: unknown) => {
      this.deps.log.error({ err, node: node.name }, "a hollow node could not start");
    });
    return component;
  }

  private startRuntime(node: NodeConfig): HollowComponent {
    const runtime = new HollowRuntime(node, this.runtimeDeps);
    this.runtimes.set(node.name, runtime);
    this.agents.get(node.name)?.runtimeClient.connect(runtime);
    return {
      runState: runtime.runState,
      ready: Promise.resolve(),
      handlers: {
        injectFault: (injection) => runtime.inject(injection),
        setPodsFrozen: (frozen) => runtime.freeze(frozen),
        // Scripted usage is not a measurement, so the readings have none.
        listContainers: () => runtime.injectedContainers(),
      },
      kill: () => {
        runtime.kill();
        this.runtimes.delete(node.name);
        this.agents.get(node.name)?.runtimeClient.connect(undefined);
      },
    };
  }

  private startAgent(node: NodeConfig): HollowComponent {
    const { deps } = this;
    const { cluster, objects, metrics } = deps;
    const runState = new RunState();
    const clock = deps.clock.controlledBy(runState);
    const link = new Link(clock, deps.random);
    const runtimeClient = new PacedRuntimeClient(runState, clock);
    const pods = new NodePodCache(() => this.podsOn(node.name), { runState, link, clock });
    runtimeClient.connect(this.runtimes.get(node.name));
    this.agents.set(node.name, { runtimeClient, pods });
    let agent: Agent | undefined;
    const started = startAgent({
      clock,
      random: deps.random,
      metrics,
      cluster,
      objects,
      pods,
      log: deps.log.child({ node: node.name }),
      config: node,
      address: { host: nodeIp(node.index), port: KUBELET_PORT },
      api: new ApiClient(
        runtimeClient.observe(agentRequestSender(deps.requestQueues, runState, link, clock)),
      ),
      bus: {
        publish: (subject, payload) => {
          if (!link.state.cut) deps.bus.publish(subject, payload);
        },
      },
      runtime: runtimeClient,
      prober: new HollowProber(runtimeClient, clock),
      traits: HOLLOW_TRAITS,
      statusDeduplicator: this.statusDeduplicator,
    });
    return {
      runState,
      link,
      ready: started.then((running) => {
        agent = running;
        return running.ready;
      }),
      handlers: {
        listProbeResults: (podUid) => agent?.probesOf(podUid) ?? [],
        shutDownNode: (noticeMs) => agent?.shutDown(noticeMs),
      },
      kill: () => {
        runState.kill();
        runtimeClient.connect(undefined);
        agent?.release();
        this.agents.delete(node.name);
      },
    };
  }
}
