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
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";
import type { Bus } from "#transport/bus";
import { Link } from "#transport/link";
import { SETTLE_MS, startAgent, type Agent } from "../agent.ts";
import type { ClusterObjects } from "../cluster-objects.ts";
import { apiLine, type Lanes } from "./api-line.ts";
import { RunState } from "#base/run-state";
import { HollowImages } from "./images.ts";
import { NodePods } from "./node-pods.ts";
import { HollowRuntime, type RuntimeParts } from "./runtime.ts";
import { RuntimeLine } from "./runtime-line.ts";
import { CPU_ANNOTATION } from "./script.ts";

const KUBELET_PORT = 10250;

/** What all hollow nodes share. The caches must have synced. */
export interface HostParts extends ComponentDeps {
  readonly cluster: ClusterConfig;
  readonly lanes: Lanes;
  readonly bus: Pick<Bus, "publish">;
  readonly pods: ObjectCache<Pod>;
  readonly objects: ClusterObjects;
  readonly tell: (message: FromGuest) => void;
}

/** One life of a hollow node's agent or runtime. */
interface Guest {
  readonly gate: RunState;
  readonly link?: Link;
  readonly ready: Promise<unknown>;
  /** By topic. */
  readonly answers: Readonly<Record<string, (question: never) => unknown>>;
  readonly kill: () => void;
}

/** Starts, strikes and questions the agents and runtimes of hollow nodes, as the supervisor says. */
export class Guests {
  private readonly byLife = new Map<number, Guest>();
  /** These two are by node, and hold the living. */
  private readonly agents = new Map<string, { readonly line: RuntimeLine; readonly pods: NodePods }>();
  private readonly runtimes = new Map<string, HollowRuntime>();
  private readonly podsOn: Index<Pod>;
  private readonly runtimeParts: RuntimeParts;

  constructor(private readonly parts: HostParts) {
    const { pods, clock, cluster } = parts;
    this.podsOn = pods.index(({ spec }) => spec.nodeName);
    pods.onChange((change) => this.agents.get(change.object.spec.nodeName ?? "")?.pods.receive(change));
    const cpuOf: RuntimeParts["cpuOf"] = (key) => pods.get(key)?.metadata.annotations?.[CPU_ANNOTATION];
    this.runtimeParts = { clock, random: parts.random, cluster, images: new HollowImages(cluster), cpuOf };
  }

  receive(message: ToGuest): void {
    const { life } = message;
    if (message.type === "start") return this.start(life, message.guest, message.node);
    const guest = this.byLife.get(life);
    if (!guest) return;
    if (message.type === "link" && guest.link) guest.link.state = message.state;
    if (message.type === "pause" || message.type === "resume") guest.gate[message.type]();
    if (message.type === "kill") this.end(life);
    if (message.type !== "ask") return;
    const { id, topic, question } = message;
    try {
      const answer = Object.hasOwn(guest.answers, topic) ? guest.answers[topic] : undefined;
      if (!answer) throw new UserError(`${message.guest} cannot answer that: it is hollow`);
      this.parts.tell({ life, type: "answer", id, answer: answer(question as never) });
    } catch (error) {
      this.parts.tell({ life, type: "answer", id, refusal: messageOf(error) });
    }
  }

  private start(life: number, name: string, node: NodeConfig): void {
    const { tell, log } = this.parts;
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

  private startRuntime(node: NodeConfig): Guest {
    const runtime = new HollowRuntime(node, this.runtimeParts);
    this.runtimes.set(node.name, runtime);
    this.agents.get(node.name)?.line.connect(runtime);
    return {
      gate: runtime.gate,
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
        this.agents.get(node.name)?.line.connect(undefined);
      },
    };
  }

  private startAgent(node: NodeConfig): Guest {
    const { parts } = this;
    const { cluster, objects, metrics } = parts;
    const gate = new RunState();
    const clock = parts.clock.controlledBy(gate);
    const link = new Link(clock, parts.random);
    const line = new RuntimeLine(gate, clock);
    const pods = new NodePods(() => this.podsOn(node.name), { gate, link, clock });
    line.connect(this.runtimes.get(node.name));
    this.agents.set(node.name, { line, pods });
    let agent: Agent | undefined;
    const started = startAgent({
      clock,
      random: parts.random,
      metrics,
      cluster,
      objects,
      pods,
      log: parts.log.child({ node: node.name }),
      identity: {
        config: node,
        address: { host: nodeIp(node.index), port: KUBELET_PORT },
        architecture: HOST_ARCHITECTURE,
        kernelVersion: "none",
      },
      api: new ApiClient(apiLine(parts.lanes, gate, link, clock)),
      bus: { publish: (subject, payload) => void (link.state.cut || parts.bus.publish(subject, payload)) },
      runtime: line,
      prober: line,
      settleMs: SETTLE_MS,
    });
    return {
      gate,
      link,
      ready: started.then((running) => (agent = running).ready),
      answers: { probes: ({ podUid }: QuestionOf<"probes">) => agent?.probesOf(podUid) ?? [] },
      kill: () => {
        gate.kill();
        line.connect(undefined);
        agent?.release();
        this.agents.delete(node.name);
      },
    };
  }
}
