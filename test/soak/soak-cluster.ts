// The cluster that the soak tests. One object serves across restarts of the cluster.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "#base/system-clock";
import { KubeClient } from "#client/kube-client";
import { SupervisorClient } from "#client/supervisor-client";
import { rulesIn } from "#faults/rules";
import * as resources from "#kube/resources";
import { StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";
import { TestCluster } from "../support/cluster.ts";
import { waitFor } from "../support/wait.ts";
import { descriptorsOf, diskMibOf, ProcessTree, memoryMibOf } from "./host.ts";
import { NAMESPACE, NODES, WORKLOADS } from "./workloads.ts";

const SPEED = 20;
export const TIMEOUT = { timeoutMs: 240_000, intervalMs: 300 };

export class SoakCluster {
  testCluster = new TestCluster();
  folder = new StateFolder(join(this.testCluster.home, "default"));

  constructor({ isolation, seed }) {
    const nodes = NODES.map((name) => ({ name, cpu: "1", memory: "1Gi" }));
    this.settings = { isolation, seed, nodes, speed: SPEED, allowHostCommands: isolation === "none" };
  }

  async up() {
    await this.testCluster.up(this.settings);
    this.api = new KubeClient(this.folder);
    this.control = new SupervisorClient({ name: "default", folder: this.folder }, systemClock());
    this.supervisorPid = liveContact(this.folder).pid;
    this.processTree = new ProcessTree(this.supervisorPid);
  }

  /** Tries until the API server answers. An answer with one of the `acceptedCodes` codes counts as success. */
  retry(what, call, ...acceptedCodes) {
    const attempt = () =>
      call(this.api).then(
        () => true,
        (error) => acceptedCodes.includes(error.code) || Promise.reject(error),
      );
    return waitFor(what, attempt, TIMEOUT);
  }

  create(resource, object) {
    const { apiVersion, kind, namespaced } = resource;
    const metadata = { ...object.metadata, ...(namespaced && { namespace: NAMESPACE }) };
    return this.retry(
      `a new ${kind}`,
      (api) => api.create(resource, { apiVersion, kind, ...object, metadata }),
      409,
    );
  }

  /** The components as the supervisor sees them, and the containers as the kernel does. */
  async processes() {
    const status = await this.control.status();
    const { components } = status;
    const runtimes = components.filter(({ name }) => name.startsWith("container-runtime/"));
    this.processTree.refresh(new Map(runtimes.map(({ pid, name }) => [pid, name.split("/")[1]])));
    return { components, rules: rulesIn(status), containers: this.processTree.containers() };
  }

  /** Reads the state that `convergenceProblems` checks. */
  async state() {
    const { api } = this;
    const read = async ([name, { resource }]) => api.get(resource, { namespace: NAMESPACE, name });
    return {
      nodes: await api.list(resources.nodes),
      workloads: await Promise.all(Object.entries(WORKLOADS).map(read)),
      jobs: await api.list(resources.jobs),
      pods: await api.list(resources.pods),
      ...(await this.processes()),
    };
  }

  /** Takes a sample for `trendsOf`. A component's series is named with its process id, so that it ends with the process. */
  async sample() {
    const { components } = await this.control.status();
    const all = [
      { name: "supervisor", pid: this.supervisorPid },
      ...components.filter(({ pid }) => pid && pid !== this.supervisorPid),
    ];
    const sample = {};
    for (const [unit, measure] of Object.entries({ memory: memoryMibOf, descriptors: descriptorsOf })) {
      sample[`${unit} of all components`] = 0;
      for (const { name, pid } of all) {
        const value = measure(pid);
        sample[`${unit} of ${name} (${pid})`] = value;
        sample[`${unit} of all components`] += value;
      }
    }
    sample["disk of the store"] = diskMibOf(this.folder.store);
    sample["disk of the nodes"] = diskMibOf(this.folder.nodes);
    return sample;
  }

  /** The structured lines of a log. */
  logEntries(component) {
    const lines = readFileSync(this.folder.logOf(component), "utf8").split("\n").slice(0, -1);
    return lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  }

  filesLeft() {
    return readdirSync(this.testCluster.home).filter((name) => name !== "cluster.yaml");
  }
}
