import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { stringify } from "yaml";
import { removeTree } from "#host/remove-tree";
import { samplesNamed } from "#telemetry/exposition";
import { provideTool } from "#toolbox/provide";
import { apiClient, type ApiClient } from "./api.ts";
import { applyObjects } from "./apply.ts";
import { ociArchive } from "./images/archives.ts";
import { attempt, KUBEDRILL, run, startProgram } from "./programs.ts";
import { SPARINGLY, waitFor } from "./wait.ts";

export const ISOLATIONS = ["namespaces", "none"];
/** For long tests that hardly depend on the isolation. `make test-full` runs them with both. */
export const LONG_TEST_ISOLATIONS = process.env.KUBEDRILL_FULL_TESTS ? ISOLATIONS : ["namespaces"];

/** A cluster in a folder of its own, driven as a user drives one: by the command line and kubectl. */
export class TestCluster {
  home = mkdtempSync(join(tmpdir(), "kubedrill-test-"));
  kubeconfig = join(this.home, "default", "kubeconfig");
  env = {
    KUBEDRILL_HOME: this.home,
    KUBEDRILL_NAME: "",
    KUBECACHEDIR: join(this.home, "kubectl"),
    KUBEDRILL_IMAGE_STORE: join(this.home, ".images"),
    DOCKER_CONFIG: join(this.home, ".docker"),
  };
  /** See `apiClient`. Set by `up`. */
  api: ApiClient;

  /** `settings` is the cluster file. */
  async up(settings = {}, ...flags) {
    const file = join(this.home, "cluster.yaml");
    writeFileSync(file, stringify({ isolation: "namespaces", ...settings }));
    await this.kubedrill("up", "-f", file, ...flags);
    this.api = apiClient(this.kubeconfig);
  }

  async dispose() {
    await this.kubedrill("down", "--erase");
    removeTree(this.home);
  }

  kubedrill(...args) {
    return run(KUBEDRILL, args, { env: this.env });
  }

  tryKubedrill(...args) {
    return attempt(KUBEDRILL, args, { env: this.env });
  }

  /** Adds images to this cluster's own store. See `TestImage`. */
  async loadImages(...images) {
    const file = join(this.home, `${randomUUID()}.tar`);
    writeFileSync(file, ociArchive(...images));
    return this.kubedrill("image", "load", file);
  }

  /** See `startProgram`. */
  startKubedrill(...args) {
    return startProgram(KUBEDRILL, args, this.env);
  }

  /** A last argument that is an object holds options, such as `{ input }`. */
  async kubectl(...args) {
    return run(...(await this.kubectlCall(args)));
  }

  async tryKubectl(...args) {
    return attempt(...(await this.kubectlCall(args)));
  }

  async kubectlCall(args) {
    const options = typeof args.at(-1) === "object" ? args.pop() : {};
    return [
      await provideTool("kubectl"),
      ["--kubeconfig", this.kubeconfig, ...args],
      { env: this.env, ...options },
    ];
  }

  /** See `applyObjects`. */
  apply(namespace, ...objects) {
    return applyObjects(this.api, namespace, objects);
  }

  async status() {
    return JSON.parse(await this.kubedrill("status", "-o", "json"));
  }

  async component(name) {
    return (await this.status()).components.find((each) => each.name === name);
  }

  /** The name of the replica that leads, if one does. */
  async leaderOf(group) {
    return (await this.status()).components.find(({ name, leader }) => leader && name.startsWith(group))
      ?.name;
  }

  /** Where the host reaches `NAMESPACE/SERVICE:PORT`, once it does. */
  hostPortOf(service) {
    const port = async () => (await this.status()).ports.find((each) => each.service === service)?.port;
    return waitFor(`a port on the host for ${service}`, port, SPARINGLY);
  }

  /** The samples of one metric, as `{ labels, value }`. */
  async metric(name) {
    this.metricsUrl ??= (await this.status()).urls.metrics;
    const page = await (await fetch(this.metricsUrl)).text();
    return samplesNamed(page, name).map(({ labels, value }) => ({ labels, value }));
  }

  async load(namespace, target, { rate, duration }, ...flags) {
    const args = ["load", target, "-n", namespace, "--rate", rate, "--duration", duration, ...flags];
    return JSON.parse(await this.kubedrill(...args, "-o", "json"));
  }
}

/** Starts a cluster that is shared by all the tests of a file or a `describe`. */
export function useCluster(settings, ...flags) {
  const cluster = new TestCluster();
  beforeAll(() => cluster.up(settings, ...flags));
  afterAll(() => cluster.dispose());
  return cluster;
}
