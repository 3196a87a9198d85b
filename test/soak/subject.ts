// The cluster under soak, across its ups and downs.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "#base/system-clock";
import { SupervisorClient } from "#client/supervisor-client";
import { KubeClient } from "#client/kube-client";
import * as resources from "#kube/resources";
import { StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";
import { TestCluster } from "../support/cluster.ts";
import { waitFor } from "../support/wait.ts";
import { descriptorsOf, diskMibOf, Family, memoryMibOf } from "./host.ts";
import { NAMESPACE, NODES, WORKLOADS } from "./workloads.ts";

const SPEED = 20;
export const TIMEOUT = { timeoutMs: 240_000, intervalMs: 300 };

export class Subject {
  cluster = new TestCluster();
  folder = new StateFolder(join(this.cluster.home, "default"));

  constructor({ isolation, seed }) {
    const nodes = NODES.map((name) => ({ name, cpu: "1", memory: "1Gi" }));
    this.settings = { isolation, seed, nodes, speed: SPEED, allowHostCommands: isolation === "none" };
  }

  async up() {
    await this.cluster.up(this.settings);
    this.api = new KubeClient(this.folder);
    this.control = new SupervisorClient({ name: "default", folder: this.folder }, systemClock());
    this.supervisorPid = liveContact(this.folder).pid;
    this.family = new Family(this.supervisorPid);
  }

  /** Tries until the API server answers. An answer with one of the `settled` codes counts as success. */
  insist(what, call, ...settled) {
    const attempt = () =>
      call(this.api).then(
        () => true,
        (error) => settled.includes(error.code) || Promise.reject(error),
      );
    return waitFor(what, attempt, TIMEOUT);
  }

  create(resource, object) {
    const { apiVersion, kind, namespaced } = resource;
    const metadata = { ...object.metadata, ...(namespaced && { namespace: NAMESPACE }) };
    return this.insist(
      `a new ${kind}`,
      (api) => api.create(resource, { apiVersion, kind, ...object, metadata }),
      409,
    );
  }

  /** The components as the supervisor sees them, and the containers as the kernel does. */
  async processes() {
    const { components } = await this.control.status();
    const runtimes = components.filter(({ name }) => name.startsWith("container-runtime/"));
    this.family.refresh(new Map(runtimes.map(({ pid, name }) => [pid, name.split("/")[1]])));
    return { components, containers: this.family.containers() };
  }

  /** What `gapsOf` judges. */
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

  /** What `trendsOf` judges. A component's series has its process id, so that it ends with that process. */
  async sample() {
    const { components } = await this.control.status();
    const all = [
      { name: "supervisor", pid: this.supervisorPid },
      ...components.filter(({ pid }) => pid && pid !== this.supervisorPid),
    ];
    const sample = {};
    for (const [unit, measure] of Object.entries({ memory: memoryMibOf, descriptors: descriptorsOf })) {
      sample[`${unit} of all components`] = 0;
      for (const { name, pid } of all)
        sample[`${unit} of all components`] += sample[`${unit} of ${name} (${pid})`] = measure(pid);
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
    return readdirSync(this.cluster.home).filter((name) => name !== "cluster.yaml");
  }
}
