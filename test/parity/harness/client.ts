import { createInterface } from "node:readline";
import * as resources from "#kube/resources";
import { apiClient, pathOf } from "../../support/api.ts";
import { waitFor } from "../../support/wait.ts";
import { workload } from "../scenarios/objects.ts";

export const pluralOf = ({ kind }) => Object.keys(resources).find((key) => resources[key].kind === kind);

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};

/** A client of the Kubernetes API, which is all that a comparison may know of a cluster. */
export class Client {
  #lastRoundTrip = Promise.resolve();
  #nextRoundTrip;

  constructor(kubeconfig) {
    this.kubeconfig = kubeconfig;
    this.api = apiClient(kubeconfig);
  }

  /** Returns `{ status, headers, body }` whatever the status. `type` is a kind of patch, or a media type. */
  async send(method, path, content, type = method === "PATCH" ? "merge" : "application/json", more = {}) {
    const body = typeof content === "string" ? content : (JSON.stringify(content) ?? "");
    const headers = { "content-type": PATCH_TYPES[type] ?? type, "content-length": Buffer.byteLength(body) };
    const answer = await this.api.send(path, { method, body, headers: { ...headers, ...more } });
    const isJson = answer.headers["content-type"]?.startsWith("application/json");
    return { ...answer, body: isJson ? JSON.parse(answer.body) : { message: answer.body.trim() } };
  }

  /** Returns the body, and throws if the request is refused. */
  async sendOrThrow(method, path, content, type) {
    const { status, body } = await this.send(method, path, content, type);
    if (status >= 300) throw new Error(`${method} ${path} answered ${status}: ${body.message}`);
    return body;
  }

  /**
   * Resolves once a write made after this call has passed through the store, a watch and a controller.
   * Callers that come while one such write is under way share the next.
   */
  roundTrip() {
    this.#nextRoundTrip ??= this.#lastRoundTrip.then(() => {
      this.#nextRoundTrip = undefined;
      return this.#writeThroughControllers();
    });
    this.#lastRoundTrip = this.#nextRoundTrip.catch(() => {});
    return this.#nextRoundTrip;
  }

  async #writeThroughControllers() {
    const { spec } = workload("replicaSets", { replicas: 0 });
    const made = await this.sendOrThrow("POST", pathOf("replicaSets", "default"), {
      metadata: { generateName: "parity-" },
      spec,
    });
    const path = pathOf("replicaSets", "default", made.metadata.name);
    const isObserved = async () => (await this.sendOrThrow("GET", path)).status.observedGeneration;
    await waitFor("the controllers", isObserved, { intervalMs: 20 });
    await this.sendOrThrow("DELETE", path);
  }

  /** Calls back with each object and then each change, in order. Returns a function that stops the watch. */
  async watch(plural, namespace, onChange) {
    const path = pathOf(plural, namespace);
    const { items, metadata } = await this.sendOrThrow("GET", path);
    for (const item of items) onChange("ADDED", item);
    let version = metadata.resourceVersion;
    let stopped = false;
    let response;
    const connect = async () => {
      response = await this.api.open(`${path}?watch=true&resourceVersion=${version}`);
      if (response.statusCode !== 200) throw new Error(`watching ${path} answered ${response.statusCode}`);
      createInterface({ input: response })
        .on("error", () => {})
        .on("line", (line) => {
          if (stopped) return;
          const { type, object } = JSON.parse(line);
          if (type === "ERROR") throw new Error(`watching ${path}: ${object.message}`);
          version = object.metadata.resourceVersion;
          onChange(type, object);
        })
        // Kubernetes ends a watch that falls behind.
        .on("close", () => {
          if (!stopped) void connect();
        });
    };
    await connect();
    return () => {
      stopped = true;
      response.destroy();
    };
  }
}
