import { setTimeout as sleep } from "node:timers/promises";
import * as resources from "#kube/resources";
import { pathOf } from "../../support/api.ts";
import { conditionOf, isFinished, isLive, isReady, nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { pluralOf } from "./client.ts";
import { timerLine } from "./compare.ts";
import { masker } from "./mask.ts";
import { Observer } from "./observer.ts";
import { show } from "./summaries.ts";

/** A namespace is at rest once nothing in it has changed for this long. Kubernetes batches some writes for 1 s. */
const QUIET_MS = 2000;
const TIMEOUT_MS = 240_000;

/**
 * The `s` that a scenario is given: it acts in one namespace, and writes the transcript. It has no access to
 * the recording, so a cluster that agrees with it is watched for as long as one that does not.
 */
export class ScenarioContext {
  lines = [];
  steps = 0;
  /** The requests that undo what the scenario did outside its namespace. */
  cleanUps = [];
  /** The count of steps, and the time of the last change, when the namespace was last found at rest. */
  #lastRest;

  /** `target` is `{ client, nodes, speed, setMetric, webhooks }`. */
  constructor(target, namespace, { follow = [], trace = follow }) {
    Object.assign(this, { target, namespace, follow, trace, client: target.client, nodes: target.nodes });
    this.mask = masker(namespace, target.nodes);
    this.observer = new Observer(this.mask);
  }

  path(plural, name) {
    return pathOf(plural, this.namespace, name);
  }

  addStep(text) {
    this.lines.push(this.mask(`${++this.steps}. ${text}`));
  }

  /** Sends a request and adds its answer to the transcript: the code, refusal and warnings, and what `pick` takes from an accepted body. */
  async send(method, path, content, { type, pick, headers: sent } = {}) {
    const { status, headers, body } = await this.client.send(method, path, content, type, sent);
    const refusal = status >= 300 ? [body.reason, body.message] : [pick && show(pick(body))];
    // kubedrill adds a warning of its own for what it stores without acting on.
    const warning = headers.warning
      ?.split(/, (?=299 - )/)
      .filter((text) => !/kubedrill (stores|ignores)/.test(text))
      .join(", ");
    const notices = Object.entries({ warning, "retry-after": headers["retry-after"] }).map(
      ([name, value]) => value && `${name}: ${value}`,
    );
    const what = path.replace(/^\/apis?\/(.*\/)?v\d\/(namespaces\/[^/]+\/)?/, "");
    this.addStep([`${method} ${what}:`, status, ...refusal, ...notices].filter(Boolean).join(" "));
    return body;
  }

  async create(object, { query = "", ...options } = {}) {
    const plural = pluralOf(object);
    if (!resources[plural].namespaced) this.cleanUpWith("DELETE", this.path(plural, nameOf(object)));
    return this.send("POST", this.path(plural) + query, object, options);
  }

  /** `name` may end with a subresource or a query. */
  patch(plural, name, patch, options) {
    return this.send("PATCH", this.path(plural, name), patch, options);
  }

  read(plural, name, pick) {
    return this.send("GET", this.path(plural, name), undefined, { pick });
  }

  remove(plural, name, options) {
    return this.send("DELETE", this.path(plural, name), options);
  }

  evict(name) {
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
    return this.send("POST", this.path("pods", `${name}/eviction`), eviction);
  }

  cleanUpWith(...request) {
    this.cleanUps.unshift(request);
  }

  all(plural) {
    return this.observer.live(plural).map(({ object }) => object);
  }

  get(plural, name) {
    return this.all(plural).find((object) => nameOf(object) === name);
  }

  /** Waits until `check` holds. */
  until(check) {
    return waitFor(String(check).replace(/\s+/g, " "), check, { timeoutMs: TIMEOUT_MS, intervalMs: 50 });
  }

  untilReady(count) {
    return this.until(() => this.all("pods").filter(isReady).length === count);
  }

  untilCondition(plural, name, type, status = "True") {
    return this.until(() => conditionOf(this.get(plural, name), type)?.status === status);
  }

  untilEvent(reason) {
    return this.until(() => [...this.observer.events.values()].some((event) => event.reason === reason));
  }

  /** Adds how long `check` takes to hold. `slack` is the period of any periodic sync that Kubernetes waits for. */
  async time(what, check, slack = 0) {
    const sinceMs = Date.now();
    await this.until(check);
    this.lines.push(timerLine(what, (Date.now() - sinceMs) / 1000, slack));
  }

  /** Lets cluster time pass, to show that something does not happen. */
  idle(clusterSeconds) {
    return sleep((clusterSeconds * 1000) / Math.min(this.target.speed, 10));
  }

  /** Adds the state of every object of these kinds, by default all that are followed, once they are at rest. */
  async snapshot(...plurals) {
    const step = ++this.steps;
    await this.#untilAtRest();
    const states = this.observer.states(plurals.length > 0 ? plurals : this.follow);
    this.lines.push(...states.map((line) => `${step}. sees ${line}`));
  }

  /** Ends the transcript with the histories of the traced kinds. */
  async finish() {
    if (this.trace.length === 0) return;
    const { steps, changedAtMs } = this.#lastRest ?? {};
    if (steps !== this.steps || changedAtMs !== this.observer.changedAtMs) await this.#untilAtRest();
    this.lines.push(...this.observer.histories(this.trace));
  }

  /**
   * On a busy host, quiet may only mean that the cluster has stalled. So the quiet time counts only after the
   * controllers have shown that they work, and they must show it again at its end.
   */
  async #untilAtRest() {
    const { observer, client } = this;
    const deadlineMs = Date.now() + TIMEOUT_MS;
    await client.roundTrip();
    const sinceMs = Date.now();
    while (Date.now() < deadlineMs) {
      const { changedAtMs } = observer;
      await sleep(Math.max(0, Math.max(sinceMs, changedAtMs) + QUIET_MS - Date.now()));
      if (observer.changedAtMs === changedAtMs) await client.roundTrip();
      if (observer.changedAtMs !== changedAtMs) continue;
      this.#lastRest = { steps: this.steps, changedAtMs };
      return;
    }
    throw new Error("timed out waiting for the namespace to stop changing");
  }

  // A pod that no scheduler takes has no kubelet, so the scenario writes its status, and decides when each step comes.

  /** The pods that have not ended, oldest first, once there are at least `count` that pass `check`. */
  async activePods(count, check = () => true) {
    const isActive = (pod) => isLive(pod) && !isFinished(pod);
    const found = () => this.all("pods").filter((pod) => isActive(pod) && check(pod));
    await this.until(() => found().length >= count);
    return found().slice(0, count);
  }

  async setPodStatus(pod, status) {
    const { metadata } = await this.client.sendOrThrow("PATCH", this.path("pods", `${nameOf(pod)}/status`), {
      status,
    });
    const entry = () => this.observer.entries.get(metadata.uid);
    await this.until(
      () => Number(entry()?.object.metadata.resourceVersion) >= Number(metadata.resourceVersion),
    );
  }

  /** Marks `count` more pods as ready, or as unready if `status` is "False". */
  async markReady(count, check = () => true, status = "True") {
    for (const pod of await this.activePods(
      count,
      (each) => isReady(each) !== (status === "True") && check(each),
    )) {
      const lastTransitionTime = new Date().toISOString();
      await this.setPodStatus(pod, {
        phase: "Running",
        conditions: [{ type: "Ready", status, lastTransitionTime }],
      });
    }
    this.addStep(`${count} pods turn Ready=${status}`);
  }

  /** Reports that the oldest active pod that passes `check` has exited. */
  async markExited(exitCode, check) {
    const [pod] = await this.activePods(1, check);
    const state = { terminated: { exitCode, finishedAt: new Date().toISOString() } };
    const { name, image } = pod.spec.containers[0];
    const containerStatuses = [{ name, image, imageID: "", ready: false, restartCount: 0, state }];
    await this.setPodStatus(pod, { phase: exitCode === 0 ? "Succeeded" : "Failed", containerStatuses });
    this.addStep(`a pod exits with ${exitCode}`);
  }
}
