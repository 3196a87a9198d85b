import { setTimeout as pause } from "node:timers/promises";
import * as resources from "#kube/resources";
import { pathOf } from "../../support/api.ts";
import { conditionOf, isFinished, isLive, isReady, nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { pluralOf } from "./client.ts";
import { differences, timerLine } from "./compare.ts";
import { masker } from "./mask.ts";
import { Observer } from "./observer.ts";
import { show } from "./summaries.ts";

/** How long nothing must change: with no recording, once it agrees, and before giving up on agreeing. */
const QUIET_MS = { unguided: 2000, agreeing: 300, disagreeing: 10_000 };
const TIMEOUT_MS = 240_000;

/** What a scenario acts through: one namespace, and the transcript of what was done and seen in it. */
export class Stage {
  lines = [];
  steps = 0;
  undo = [];

  /** `target` is `{ client, nodes, speed, setMetric }`. `guide` is `{ lines, excuses }`, if there is a recording. */
  constructor(target, namespace, { follow = [], trace = follow }, guide) {
    Object.assign(this, {
      target,
      namespace,
      follow,
      trace,
      guide,
      client: target.client,
      nodes: target.nodes,
    });
    this.mask = masker(namespace, target.nodes);
    this.observer = new Observer(this.mask);
  }

  path(plural, name) {
    return pathOf(plural, this.namespace, name);
  }

  note(text) {
    this.lines.push(this.mask(`${++this.steps}. ${text}`));
  }

  /** Notes the answer: its code, refusal and warnings, and what `pick` takes from an accepted body. */
  async send(method, path, content, { type, pick } = {}) {
    const { status, headers, body } = await this.client.send(method, path, content, type);
    const refusal = status >= 300 ? [body.reason, body.message] : [pick && show(pick(body))];
    const notices = ["warning", "retry-after"].map((name) => headers[name] && `${name}: ${headers[name]}`);
    const what = path.replace(/^\/apis?\/(.*\/)?v\d\/(namespaces\/[^/]+\/)?/, "");
    this.note([`${method} ${what}:`, status, ...refusal, ...notices].filter(Boolean).join(" "));
    return body;
  }

  async create(object, { query = "", ...options } = {}) {
    const plural = pluralOf(object);
    if (!resources[plural].namespaced) this.afterwards("DELETE", this.path(plural, nameOf(object)));
    return this.send("POST", this.path(plural) + query, object, options);
  }

  /** `name` may go on with a subresource or a query. */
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

  afterwards(...request) {
    this.undo.unshift(request);
  }

  all(plural) {
    return this.observer.live(plural).map(({ object }) => object);
  }

  get(plural, name) {
    return this.all(plural).find((object) => nameOf(object) === name);
  }

  /** A check that throws counts as "not yet". */
  until(check) {
    return waitFor(String(check).replace(/\s+/g, " "), check, { timeoutMs: TIMEOUT_MS, intervalMs: 50 });
  }

  untilReady(count) {
    return this.until(() => this.all("pods").filter(isReady).length === count);
  }

  untilCondition(plural, name, type, status = "True") {
    return this.until(() => conditionOf(this.get(plural, name), type).status === status);
  }

  untilEvent(reason) {
    return this.until(() => [...this.observer.events.values()].some((event) => event.reason === reason));
  }

  /** Notes how long `check` takes to hold. `slack` is the period of any sweep that Kubernetes waits for. */
  async time(what, check, slack = 0) {
    const sinceMs = Date.now();
    await this.until(check);
    this.lines.push(timerLine(what, (Date.now() - sinceMs) / 1000, slack));
  }

  /** Lets cluster time pass, to show that something does not happen. */
  idle(clusterSeconds) {
    return pause((clusterSeconds * 1000) / Math.min(this.target.speed, 10));
  }

  /** Notes the state of every object of these kinds, by default all that are followed, once it is at rest. */
  async see(...plurals) {
    const prefix = `${++this.steps}. sees `;
    const states = () => this.observer.states(plurals.length > 0 ? plurals : this.follow);
    await this.settle(
      () => states().map((line) => prefix + line),
      (line) => line.startsWith(prefix),
    );
  }

  /** A recording tells only how long to wait: what is noted is always what the cluster showed. */
  async settle(read, isWanted) {
    const sinceMs = Date.now();
    const agrees = () => differences(this.guide.lines.filter(isWanted), read()).every(this.guide.excuses);
    const neededMs = () => QUIET_MS[!this.guide ? "unguided" : agrees() ? "agreeing" : "disagreeing"];
    const isQuiet = () => Date.now() - Math.max(sinceMs, this.observer.changedAtMs) >= neededMs();
    await this.until(async () => {
      if (!isQuiet()) return false;
      if (this.guide && agrees()) return true;
      // On a busy host, quiet may only mean that the cluster has stalled.
      const { changedAtMs } = this.observer;
      await this.client.roundTrip();
      await pause(500);
      await this.client.roundTrip();
      return this.observer.changedAtMs === changedAtMs;
    });
    if (this.guide && !agrees()) this.guide = undefined;
    this.lines.push(...read());
  }

  async finish() {
    if (this.trace.length === 0) return;
    await this.settle(
      () => this.observer.histories(this.trace),
      (line) => /^[A-Z]/.test(line),
    );
  }

  // No scheduler takes a puppet pod, so a scenario plays its kubelet, and decides when each step comes.

  /** The pods that have not ended, oldest first, once there are at least `count` that pass `check`. */
  async puppets(count, check = () => true) {
    const isActive = (pod) => isLive(pod) && !isFinished(pod);
    const found = () => this.all("pods").filter((pod) => isActive(pod) && check(pod));
    await this.until(() => found().length >= count);
    return found().slice(0, count);
  }

  async report(pod, status) {
    const { metadata } = await this.client.must("PATCH", this.path("pods", `${nameOf(pod)}/status`), {
      status,
    });
    const entry = () => this.observer.entries.get(metadata.uid);
    await this.until(
      () => Number(entry().object.metadata.resourceVersion) >= Number(metadata.resourceVersion),
    );
  }

  /** Turns `count` more pods ready, or with "False" unready. */
  async turnReady(count, check = () => true, status = "True") {
    for (const pod of await this.puppets(
      count,
      (each) => isReady(each) !== (status === "True") && check(each),
    )) {
      const lastTransitionTime = new Date().toISOString();
      await this.report(pod, {
        phase: "Running",
        conditions: [{ type: "Ready", status, lastTransitionTime }],
      });
    }
    this.note(`${count} pods turn Ready=${status}`);
  }

  async exit(exitCode, check) {
    const [pod] = await this.puppets(1, check);
    const state = { terminated: { exitCode, finishedAt: new Date().toISOString() } };
    const { name, image } = pod.spec.containers[0];
    const containerStatuses = [{ name, image, imageID: "", ready: false, restartCount: 0, state }];
    await this.report(pod, { phase: exitCode === 0 ? "Succeeded" : "Failed", containerStatuses });
    this.note(`a pod exits with ${exitCode}`);
  }
}
