// One component against the real store and API server, with its writes and its informers under a test's control.
import fc from "fast-check";
import { pino } from "pino";
import { expect, onTestFinished } from "vitest";
import { leases, nodes, pods } from "#kube/resources";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { SimulatedCluster } from "./cluster.ts";
import { Interceptor } from "./interceptor.ts";

const OPTIONAL_GROUPS = ["controllers", "scheduler", "hpa", "node-agent", "container-runtime"];
/** The time that a step takes: enough for the first retry after a conflict. */
const STEP_MS = 5;

export const pick = (items, choice) => items[choice % items.length];

/** A kind of step in a random script. `run` gets the cluster and a random number below 60. */
export const step = (weight, run) => ({
  weight,
  arbitrary: fc.noBias(fc.nat(59)).map((choice) => (cluster) => run(cluster, choice)),
});

/** The steps that let the component get on, in any order, and that replace it between any two writes. */
export const INTERLEAVING = [
  step(60, (cluster, choice) => cluster.takeHeldWrite(choice)?.send()),
  step(90, (cluster, choice) => cluster.deliver(choice)),
  step(1, (cluster) => cluster.replaceLeader()),
];

/** Random scripts of these steps. A failure prints only a script's length, since its seed and path repeat it. */
export const scripts = (steps) =>
  fc
    .array(fc.oneof(...steps), { minLength: 250, maxLength: 300 })
    .map((script) => Object.assign(script, { [fc.toStringMethod]: () => `${script.length} steps` }));

/** Checks a property on `runs` random inputs, or on ten times as many in the full tests. */
export const checkProperty = (runs, ...arbitrariesAndPredicate) =>
  fc.assert(fc.asyncProperty(...arbitrariesAndPredicate), {
    seed: 20260101,
    numRuns: process.env.KUBEDRILL_FULL_TESTS ? runs * 10 : runs,
    // A script cannot be shrunk within a test's time, and the seed repeats the failure.
    endOnFailure: true,
  });

/** Options for a test that calls `checkProperty`. */
export const PROPERTY = { timeout: 600_000 };

/**
 * A simulated cluster that runs only the store, the API server, the bus and one replica of one elected group.
 * The test plays every other part, such as the node agents, through the API.
 */
export class SteppedCluster {
  interceptor = new Interceptor();
  /** The writes that the component has made during a script, and that the server has not seen. */
  heldWrites = [];
  /** Called with each stored change to a watched resource, as `(after, before)`. It throws to fail the test. */
  afterWrite = () => {};
  /** The number of stored changes to watched resources. */
  changes = 0;
  #violations: Error[] = [];
  #errorsLogged = [];

  /** Starts all but the component. `start` replaces how that starts, and `alongside` names other groups to run. */
  async open({ group, watched, start, alongside = [], settings }) {
    const wrap = (usual) => this.interceptor.wrap(start ?? usual);
    this.group = group;
    this.simulator = await SimulatedCluster.start({
      settings: { nodes: 1, ...settings },
      without: OPTIONAL_GROUPS.filter((other) => !alongside.includes(other)),
      override: { [group]: wrap },
      log: pino({ level: "error" }, { write: (line) => this.#errorsLogged.push(line) }),
    });
    onTestFinished(() => this.stop());
    this.clock = this.simulator.clock;
    this.leader = this.simulator.component(`${group}/1`);
    const { informers } = this.simulator.client;
    for (const resource of watched) informers.of(resource).onChange((change) => this.#check(change));
    await this.simulator.run(informers.synced());
    return this;
  }

  startLeader() {
    return this.simulator.run(this.leader.start());
  }

  stop() {
    this.simulator.stop();
    expect(this.#errorsLogged).toEqual([]);
  }

  /** The stored objects of a watched resource. */
  list(resource) {
    return this.simulator.client.informers.of(resource).list();
  }

  get pods() {
    return this.list(pods);
  }

  /** Calls a method of the API client, and lets all the work finish that its result starts. */
  call(method, ...args) {
    return this.simulator.run(this.simulator.client.api[method](...args));
  }

  setStatus(resource, { metadata }, status) {
    return this.call("patch", resource, metadata, { status }, { subresource: "status" });
  }

  /** Creates or replaces a Node, with exactly these labels, taints and status. */
  async putNode({ metadata: { name, labels }, spec, status }) {
    const known = this.list(nodes).find(({ metadata }) => metadata.name === name);
    // Admission taints a new Node as not ready, and no node controller runs here to remove that.
    const { metadata } = known ?? (await this.call("create", nodes, { metadata: { name, labels }, status }));
    await this.call("update", nodes, {
      ...(known ?? { apiVersion: "v1", kind: "Node" }),
      metadata: { ...metadata, labels },
      spec,
    });
    if (known) await this.setStatus(nodes, known, status);
  }

  /** Removes a pod from the store, as its node agent does once it has stopped. */
  removePod({ metadata }) {
    return this.call("delete", pods, metadata, { gracePeriodSeconds: 0 });
  }

  /** Takes the newest write most of the time, so that one controller often stalls while another gets far ahead. */
  takeHeldWrite(choice) {
    if (choice >= 6) return this.heldWrites.pop();
    return this.heldWrites.splice(choice % this.heldWrites.length, 1)[0];
  }

  /** Lets one lagging informer catch up: by one message, or all the way. */
  deliver(choice) {
    const subject = pick(this.interceptor.laggingFeeds, choice);
    if (subject) this.interceptor.deliver(subject, choice < 30 ? 1 : Infinity);
  }

  /** Kills the leader with its writes unsent, and elects another, which knows only what is stored. */
  async replaceLeader() {
    this.leader.kill();
    this.heldWrites = [];
    // Deleting the Lease saves waiting for it to expire.
    await this.call("delete", leases, { namespace: "kube-system", name: LEASE_OF_GROUP[this.group] });
    await this.startLeader();
  }

  /** Runs a script. Meanwhile the component's writes and feeds move only when a step moves them. */
  async play(script) {
    this.interceptor.holdFeeds();
    this.interceptor.onRequest = (request) =>
      request.isWrite ? this.heldWrites.push(request) : request.send();
    for (const run of script) {
      await run(this);
      await this.advance(STEP_MS);
    }
    this.interceptor.onRequest = ({ send }) => send();
    this.interceptor.releaseFeeds();
    for (const { send } of this.heldWrites.splice(0)) send();
    await this.advance(0);
  }

  /** Passes time, and throws if `afterWrite` has. */
  async advance(ms) {
    await this.clock.advance(ms);
    if (this.#violations.length > 0) throw this.#violations[0];
  }

  #check({ before, after }) {
    this.changes += 1;
    try {
      this.afterWrite(after, before);
    } catch (error) {
      // An informer would only log it.
      this.#violations.push(error);
    }
  }
}
