import { onTestFinished } from "vitest";
import { findCondition } from "#kube/conditions";
import { events, nodes, pods, serviceAccounts } from "#kube/resources";
import { agentOf, runtimeOf } from "#protocol/names/component-names";
import { samplesNamed } from "#telemetry/exposition";
import { SimulatedCluster } from "../../simulator/cluster.ts";
import { RuntimeSpy } from "./runtime-spy.fixtures.ts";

const NODE = "node-1";
const IMAGES = [
  { match: "missing", missing: true },
  { match: "ignores-sigterm", standIn: { onSigterm: "ignore" } },
];

export const named = (name) => ({ namespace: "default", name });
export const container = (name, fields = {}) => ({ name, image: "app", ...fields });
export const probe = (timing = {}) => ({ tcpSocket: { port: 80 }, ...timing });

/** Gives the fields of a container that exits with this code, after running for so many seconds. */
export const exiting = (code, afterSeconds = 0) => ({
  env: [
    { name: "KUBEDRILL_EXIT_CODE", value: String(code) },
    { name: "KUBEDRILL_RUN_TIME", value: `${afterSeconds}s` },
  ],
});

/** Starts a node with the pod `web`, whose one container has these fields. */
export const runningContainer = (fields, spec = {}) =>
  TestNode.running({ containers: [container("app", fields)], ...spec });

/**
 * A simulated cluster of one node, with no controllers or scheduler, so that only the agent acts on pods.
 * Methods that name no pod work on `default/web`.
 */
export class TestNode {
  runtime = new RuntimeSpy();
  /** The outcomes that replace the prober's own, by kind of probe. */
  outcomes = {};
  /** Every version of the pod that was stored. */
  seen = [];
  cluster;
  /** The dependencies that the running agent was started with. */
  agentDeps;

  /** `settings` are the node's keys in a cluster file. With no ready delay, times stay whole seconds. */
  static async start({ isolation = "namespaces", readyDelayMs = 0, ...settings } = {}) {
    const node = new TestNode();
    node.cluster = await SimulatedCluster.start({
      settings: { isolation, images: IMAGES, nodes: [{ labels: { disk: "ssd" }, ...settings }] },
      without: ["controllers", "scheduler", "hpa", "node-agent"],
      agentDeps: (deps) => node.#adapt(deps, readyDelayMs),
    });
    onTestFinished(() => node.cluster.stop());
    const { informers } = node.cluster.client;
    informers.of(pods).onChange(({ object }) => object.metadata.name === "web" && node.seen.push(object));
    for (const resource of [nodes, events]) informers.of(resource);
    await node.create(serviceAccounts, { metadata: named("default"), automountServiceAccountToken: false });
    await node.clock.advance(Date.parse("2026-01-01T00:01:00Z") - node.clock.now().epochMs);
    await node.startAgent();
    return node;
  }

  static async running(spec, options) {
    const node = await TestNode.start(options);
    await node.add(spec);
    return node;
  }

  get clock() {
    return this.cluster.clock;
  }

  get api() {
    return this.cluster.client.api;
  }

  get agentComponent() {
    return this.cluster.component(agentOf(NODE));
  }

  get runtimeComponent() {
    return this.cluster.component(runtimeOf(NODE));
  }

  /** Starts the agent. The runtime's history begins again, and counts its times from now. */
  async startAgent() {
    this.runtime.attach(this.cluster.nodes.get(NODE), this.clock);
    await this.cluster.run(this.agentComponent.start());
  }

  /** Kills the agent and starts another. A reboot also ends the runtime's containers. */
  async restartAgent({ reboot = false } = {}) {
    this.agentComponent.kill();
    if (reboot) {
      this.runtimeComponent.kill();
      await this.runtimeComponent.start();
    }
    this.seen = [];
    await this.startAgent();
  }

  wait(seconds) {
    return this.clock.advance(seconds * 1000);
  }

  create(resource, object) {
    return this.cluster.run(this.api.create(resource, object));
  }

  add(spec, name = "web") {
    return this.create(pods, {
      metadata: named(name),
      spec: { nodeName: NODE, containers: [container("app")], ...spec },
    });
  }

  /** Applies a strategic merge patch to the pod. */
  change(patch, subresource = undefined) {
    return this.cluster.run(this.api.patch(pods, named("web"), patch, { type: "strategic", subresource }));
  }

  delete(gracePeriodSeconds = 30, name = "web") {
    return this.cluster.run(this.api.delete(pods, named(name), { gracePeriodSeconds }));
  }

  fail(kind) {
    this.outcomes[kind] = { result: "failure", message: "sick" };
  }

  /** The stored Node. */
  get object() {
    return this.cluster.client.informers.of(nodes).get(NODE);
  }

  podNamed(name) {
    return this.cluster.client.informers.of(pods).get(named(name));
  }

  get pod() {
    return this.podNamed("web");
  }

  get app() {
    return this.pod.status.containerStatuses[0];
  }

  condition(type) {
    return findCondition(this.pod.status.conditions, type);
  }

  nodeCondition(type) {
    return findCondition(this.object.status.conditions, type);
  }

  get allEvents() {
    return this.cluster.client.informers.of(events).list();
  }

  /** The pod's events, as `reason: message`. */
  get events() {
    return this.allEvents
      .filter(({ involvedObject }) => involvedObject.name === "web")
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  async metric(name) {
    return (await this.agentComponent.metrics.getSingleMetric(name).get()).values;
  }

  /** Counts the status updates that the API server has been sent, including any that changed nothing. */
  async statusWrites() {
    const page = await this.cluster.component("api-server").metrics.metrics();
    return samplesNamed(page, "apiserver_request_total")
      .filter(({ labels }) => labels.subresource === "status")
      .reduce((total, { value }) => total + value, 0);
  }

  #adapt(deps, readyDelayMs) {
    const { runtime, prober, traits } = deps;
    this.agentDeps = {
      ...deps,
      runtime: this.runtime.wrap(runtime),
      prober: {
        probe: async (kind, ...rest) => this.outcomes[kind] ?? prober.probe(kind, ...rest),
        callHook: (...args) => prober.callHook(...args),
      },
      traits: { ...traits, readyDelayMs },
    };
    return this.agentDeps;
  }
}
