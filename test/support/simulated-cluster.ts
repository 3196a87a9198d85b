import { request } from "node:http";
import { pino } from "pino";
import { afterEach, beforeEach, expect } from "vitest";
import { componentsOn, groupOf } from "#protocol/names/component-names";
import { SimulatedCluster } from "../../simulator/cluster.ts";
import { KUBERNETES_API } from "../../simulator/endpoints.ts";
import { apiClientOver, type ApiClient } from "./api.ts";
import { applyObjects } from "./apply.ts";
import { KubectlBridge } from "./kubectl-bridge.ts";
import { waitOnClock } from "./wait.ts";

/** How each fault, and each remedy, is done to one simulated component. */
const ACTIONS = {
  kill: (component) => component.kill(),
  start: (component) => component.start(),
  pause: (component) => component.pause(),
  resume: (component) => component.resume(),
  partition: (component) => component.impair({ cut: true }),
  heal: (component) => component.impair({ cut: false }),
};

/**
 * The simulator behind the interface of `TestCluster`, so that the helpers of wait.ts and `Space` serve both.
 * Its time runs at Kubernetes' own speed, and passes only while the test waits. Containers are hollow.
 */
export class SimulatedTestCluster {
  /** See `apiClient`. */
  api: ApiClient;
  simulator: SimulatedCluster;
  /** The errors that its components have logged. */
  errors = [];
  #bridge;

  /** `settings` is the cluster file, and `options` are the simulator's. */
  async up(settings = {}, options = {}) {
    this.errors = [];
    const log = pino({ level: "error" }, { write: (line) => this.errors.push(JSON.parse(line)) });
    const simulator = await SimulatedCluster.start({ settings, log, ...options });
    const createConnection = () => simulator.http.connect();
    this.simulator = simulator;
    this.#bridge = new KubectlBridge(simulator);
    this.api = apiClientOver(
      (path, requestOptions, onResponse) =>
        request({ ...requestOptions, path, createConnection }, onResponse),
      { authorization: `Bearer ${KUBERNETES_API.token}` },
    );
    waitOnClock(simulator.clock);
  }

  async dispose() {
    waitOnClock(undefined);
    await this.#bridge.close();
    this.simulator.stop();
  }

  get nowMs() {
    return this.simulator.clock.now().epochMs;
  }

  passSeconds(seconds) {
    return this.simulator.clock.advance(seconds * 1000);
  }

  /** The real kubectl. A last argument that is an object holds options, such as `{ input }`. */
  async kubectl(...args) {
    const { code, stdout, stderr } = await this.tryKubectl(...args);
    if (code !== 0) throw new Error(`kubectl ${args.join(" ")} ended with ${code}:\n${stderr}${stdout}`);
    return stdout;
  }

  tryKubectl(...args) {
    const options = typeof args.at(-1) === "object" ? args.pop() : {};
    return this.#bridge.run(args, options);
  }

  /** See `applyObjects`. */
  apply(namespace, ...objects) {
    return applyObjects(this.api, namespace, objects);
  }

  /** Does a fault or its remedy to a component, a group, `GROUP/leader` or `node/NAME`. */
  async fault(verb, target) {
    await this.simulator.run(Promise.all(this.#componentsOf(target).map(ACTIONS[verb])));
  }

  /** The name of the replica that leads, if one does. */
  leaderOf(group) {
    return this.#componentsOf(group).find(({ isLeading }) => isLeading)?.name;
  }

  #componentsOf(target) {
    const [group, member] = target.split("/");
    if (group === "node") return componentsOn(member).map((name) => this.simulator.component(name));
    if (member) return [this.simulator.component(member === "leader" ? this.leaderOf(group) : target)];
    const components = [...this.simulator.components.values()].filter(({ name }) => groupOf(name) === group);
    if (components.length === 0) throw new Error(`the simulated cluster has no ${group}`);
    return components;
  }
}

/** A new simulated cluster for each test of a file or a `describe`. A component that logs an error fails the test. */
export function useSimulatedCluster(settings, options) {
  const cluster = new SimulatedTestCluster();
  beforeEach(() => cluster.up(settings, options));
  afterEach(async () => {
    await cluster.dispose();
    expect(cluster.errors).toEqual([]);
  });
  return cluster;
}
