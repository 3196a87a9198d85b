import type { ComponentDeps } from "#base/component-deps";
import { messageOf, UserError } from "#base/errors";
import { ApiClient } from "#component/api-client";
import type { Index, ObjectCache } from "#component/object-cache";
import type { Pod } from "#kube/types";
import type { FromGuest, ToGuest } from "#protocol/messages/launch";
import type { QuestionOf } from "#protocol/messages/questions";
import { isRuntime } from "#protocol/names/component-names";
import { nodeIp } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import type { Bus } from "#transport/bus";
import { Link } from "#transport/link";
import { startAgent, type Agent } from "../agent.ts";
import type { ClusterObjects } from "../cluster-objects.ts";
import { StatusDeduplicator } from "../status/status-deduplicator.ts";
import { agentRequestSender, type SharedRequestQueues } from "./request-queue.ts";
import { RunState } from "#base/run-state";
import { HollowImages } from "./images.ts";
import { NodePodCache } from "./node-pod-cache.ts";
import { HollowProber } from "./prober.ts";
import { HollowRuntime, type HollowRuntimeDeps } from "./runtime.ts";
import { HollowRuntimeClient } from "./runtime-client.ts";
import { CPU_ANNOTATION } from "./behaviour.ts";
import { HOLLOW_TRAITS } from "./traits.ts";

const KUBELET_PORT = 10250;

/** What all hollow nodes share. The caches must have synced. */
export interface HollowComponentsDeps extends ComponentDeps {
  readonly cluster: ClusterConfig;
  readonly requestQueues: SharedRequestQueues;
  readonly bus: Pick<Bus, "publish">;
  readonly pods: ObjectCache<Pod>;
  readonly objects: ClusterObjects;
  readonly tell: (message: FromGuest) => void;
}

/** One life of a hollow node's agent or runtime. */
interface HollowComponent {
  readonly runState: RunState;
  readonly link?: Link;
  readonly ready: Promise<unknown>;
  /** By topic. */
  readonly answers: Readonly<Record<string, (question: never) => unknown>>;
  readonly kill: () => void;
}

/** Starts, strikes and questions the agents and runtimes of hollow nodes, as the supervisor says. */
export class HollowComponents {
  private readonly byLife = new Map<number, HollowComponent>();
  /** These two are by node, and hold the living. */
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
    pods.onChange((change) => this.agents.get(change.object.spec.nodeName ?? "")?.pods.receive(change));
    const cpuOf: HollowRuntimeDeps["cpuOf"] = (key) => pods.get(key)?.metadata.annotations?.[CPU_ANNOTATION];
    this.runtimeDeps = { clock, random: deps.random, cluster, images: new HollowImages(cluster), cpuOf };
  }

  receive(message: ToGuest): void {
    const { life } = message;
    if (message.type === "start") return this.start(life, message.guest, message.node);
    const guest = this.byLife.get(life);
    if (!guest) return;
    if (message.type === "link" && guest.link) guest.link.state = message.state;
    if (message.type === "pause" || message.type === "resume") guest.runState[message.type]();
    if (message.type === "kill") this.end(life);
    if (message.type !== "ask") return;
    const { id, topic, question } = message;
    try {
      const answer = Object.hasOwn(guest.answers, topic) ? guest.answers[topic] : undefined;
      if (!answer) throw new UserError(`${message.guest} cannot answer that: it is hollow`);
      this.deps.tell({ life, type: "answer", id, answer: answer(question as never) });
    } catch (error) {
      this.deps.tell({ life, type: "answer", id, refusal: messageOf(error) });
    }
  }

  private start(life: number, name: string, node: NodeConfig): void {
    const { tell, log } = this.deps;
    const guest = isRuntime(name) ? this.startRuntime(node) : this.startAgent(node);
    this.byLife.set(life, guest);
    guest.ready.then(
      () => tell({ life, type: "ready" }),
      (error: unknown) => {
        log.error({ err: error, node: node.name }, "a hollow node could not start");
        this.end(life);
        tell({ life, type: "failed", message: messageOf(error) });
      },
    );
  }

  private end(life: number): void {
    this.byLife.get(life)?.kill();
    this.byLife.delete(life);
  }

  private startRuntime(node: NodeConfig): HollowComponent {
    const runtime = new HollowRuntime(node, this.runtimeDeps);
    this.runtimes.set(node.name, runtime);
    this.agents.get(node.name)?.runtimeClient.connect(runtime);
    return {
      runState: runtime.runState,
      ready: Promise.resolve(),
      answers: {
        inject: (question: QuestionOf<"inject">) => runtime.inject(question),
        freeze: (frozen: boolean) => runtime.freeze(frozen),
        // Scripted usage is no measurement, so none goes into a drill's record.
        containers: () => [],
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
    const runtimeClient = new HollowRuntimeClient(runState);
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
      api: new ApiClient(agentRequestSender(deps.requestQueues, runState, link, clock)),
      bus: { publish: (subject, payload) => void (link.state.cut || deps.bus.publish(subject, payload)) },
      runtime: runtimeClient,
      prober: new HollowProber(runtimeClient, clock),
      traits: HOLLOW_TRAITS,
      statusDeduplicator: this.statusDeduplicator,
    });
    return {
      runState,
      link,
      ready: started.then((running) => (agent = running).ready),
      answers: { probes: ({ podUid }: QuestionOf<"probes">) => agent?.probesOf(podUid) ?? [] },
      kill: () => {
        runState.kill();
        runtimeClient.connect(undefined);
        agent?.release();
        this.agents.delete(node.name);
      },
    };
  }
}
