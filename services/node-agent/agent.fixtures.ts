import { testDeps } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { findCondition } from "#kube/conditions";
import { aPod } from "#kube/objects.fixtures";
import {
  configMaps,
  events,
  nodes,
  pods,
  secrets,
  services,
  persistentVolumeClaims,
  persistentVolumes,
  volumeAttachments,
} from "#kube/resources";
import { startAgent } from "./agent.ts";
import { MemoryApi } from "./api.fixtures.ts";
import { ClusterObjects } from "./cluster-objects.ts";
import { processRuntimeTraits } from "./runtime/process-traits.ts";
import { MemoryRuntime } from "./runtime/runtime.fixtures.ts";
import { StatusDeduplicator } from "./status/status-deduplicator.ts";

const IDENTITY = {
  config: {
    name: "node-1",
    index: 1,
    zone: "zone-a",
    cpuMillis: 2000,
    memoryBytes: 4 * 2 ** 30,
    maxPods: 110,
    labels: { disk: "ssd" },
    taints: [],
  },
  address: { host: "10.200.0.11", port: 10250 },
  architecture: "amd64",
  kernelVersion: "6.1.0",
};

export const KEY = "default/web";
export const container = (name, fields = {}) => ({ name, image: "app", ...fields });
export const probe = (timing = {}) => ({ tcpSocket: { port: 80 }, ...timing });

/** An agent between an API and a runtime that are both in memory. Its one pod is `default/web`. */
export class TestNode {
  /** By kind of probe; success where unset. */
  outcomes = {};
  settleMs = 0;
  published = [];
  /** Every state of the pod that was stored. */
  seen = [];

  constructor({
    isolation = "namespaces",
    resources = undefined,
    clock = new FakeClock(),
    runtime = new MemoryRuntime(clock),
  } = {}) {
    Object.assign(this, testDeps(clock), { isolation, resources, runtime, api: new MemoryApi() });
    this.api.cacheOf(pods).onChange(({ key, object }) => key === KEY && this.seen.push(object));
  }

  static async running(spec, options) {
    const node = await new TestNode(options).start();
    await node.add(spec);
    return node;
  }

  async start() {
    const { api, clock, log, metrics, runtime, isolation } = this;
    const caches = Object.entries({
      configMaps,
      secrets,
      services,
      nodes,
      claims: persistentVolumeClaims,
      volumes: persistentVolumes,
      attachments: volumeAttachments,
    }).map(([k, r]) => [k, api.cacheOf(r)]);
    this.agent = await startAgent({
      api,
      clock,
      log,
      random: this.random,
      metrics,
      runtime,
      address: IDENTITY.address,
      config: { ...IDENTITY.config, resources: this.resources },
      traits: { ...processRuntimeTraits("6.1.0"), readyDelayMs: this.settleMs },
      statusDeduplicator: new StatusDeduplicator(),
      cluster: { isolation, metricsResolutionMs: 15_000 },
      bus: { publish: (subject, payload) => this.published.push({ subject, payload }) },
      pods: api.cacheOf(pods),
      objects: new ClusterObjects({ ...Object.fromEntries(caches), refreshConfig: async () => {} }),
      prober: {
        probe: async (kind) => this.outcomes[kind] ?? { result: "success" },
        callHook: async ({ path }) => void runtime.history.push(`get ${path}`),
      },
    });
    await this.wait(0);
    return this;
  }

  /** Another agent, which finds this one's pods in its API. This one gets no more time. */
  successor({ keepRuntime }) {
    const clock = new FakeClock(this.clock.now().timestamp);
    const next = new TestNode({ clock });
    if (keepRuntime)
      Object.assign(next.runtime, { sandboxes: this.runtime.sandboxes, containers: this.runtime.containers });
    for (const resource of [nodes, pods]) {
      for (const object of this.api.cacheOf(resource).list()) next.api.put(resource, object);
    }
    return next;
  }

  wait(seconds) {
    return this.clock.advance(seconds * 1000);
  }

  add(spec, name = "web") {
    this.api.put(pods, aPod(name, { spec: { containers: [container("app")], ...spec } }));
    return this.wait(0);
  }

  change(patch) {
    this.api.change(pods, KEY, patch);
    return this.wait(0);
  }

  delete(graceSeconds = 30) {
    const deletionTimestamp = this.clock.now().timestamp;
    return this.change({ metadata: { deletionTimestamp, deletionGracePeriodSeconds: graceSeconds } });
  }

  fail(kind) {
    this.outcomes[kind] = { result: "failure", message: "sick" };
  }

  get pod() {
    return this.api.cacheOf(pods).get(KEY);
  }

  get app() {
    return this.pod.status.containerStatuses[0];
  }

  condition(type) {
    return findCondition(this.pod.status.conditions, type);
  }

  /** The pod's events, as `reason: message`. */
  get events() {
    const all = this.api.cacheOf(events).list();
    return all
      .filter((e) => e.involvedObject.name === "web")
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  async metric(name) {
    return (await this.metrics.getSingleMetric(name).get()).values;
  }
}
