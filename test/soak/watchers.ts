// Watches the cluster as a client does, through every outage, and checks each change as it comes.
import { setTimeout as sleep } from "node:timers/promises";
import * as resources from "#kube/resources";
import { wrongOutcome } from "./checks/convergence.ts";
import { violationsInEvent, violationsInList, revisionOf } from "./checks/history.ts";
import { writerOf } from "./checks/leaders.ts";
import { overcommitted } from "./checks/placement.ts";

const WATCHED = [
  "pods",
  "nodes",
  "configMaps",
  "deployments",
  "replicaSets",
  "statefulSets",
  "daemonSets",
  "jobs",
  "horizontalPodAutoscalers",
];
const RETRY_MS = 200;

export class Watchers {
  /** The changes that only a leader makes. Each round checks and empties the list. */
  leadersWrites = [];
  #views = new Map(WATCHED.map((plural) => [plural, { revision: 0, objects: new Map() }]));

  constructor(cluster, findings, signal) {
    Object.assign(this, { cluster, findings, signal });
    this.ended = Promise.all(WATCHED.map((plural) => this.#follow(plural)));
  }

  objectsOf(plural) {
    return [...this.#views.get(plural).objects.values()];
  }

  async #follow(plural) {
    const view = this.#views.get(plural);
    let mustList = true;
    while (!this.signal.aborted) {
      const { api } = this.cluster;
      const orUndefined = (promise) =>
        promise.catch((error) => {
          mustList ||= error.code === 410;
        });
      if (mustList) {
        const list = await orUndefined(api.listing(resources[plural]));
        if (list) this.#onList(plural, list);
        mustList = !list;
      }
      if (!mustList) {
        const events = api.watch(resources[plural], view.revision, this.signal);
        for (;;) {
          const next = await orUndefined(events.next());
          if (!next?.value) break;
          this.#onEvent(plural, next.value);
        }
      }
      await sleep(RETRY_MS);
    }
  }

  #onList(plural, list) {
    const view = this.#views.get(plural);
    this.findings.add(`the watcher of ${plural}`, violationsInList(view, list));
    view.revision = revisionOf(list);
    view.objects = new Map(list.items.map((item) => [item.metadata.uid, item]));
    this.#checkState(plural);
  }

  #onEvent(plural, event) {
    const view = this.#views.get(plural);
    const { type, object } = event;
    const { uid, name } = object.metadata;
    this.findings.count("watch events");
    this.findings.add(`the watcher of ${plural}`, violationsInEvent(view, event));
    view.revision = revisionOf(object);
    const writer = type !== "DELETED" && writerOf(object.kind, view.objects.get(uid), object);
    if (writer) this.leadersWrites.push({ writer, revision: view.revision, what: `${object.kind} ${name}` });
    if (type === "DELETED") view.objects.delete(uid);
    else view.objects.set(uid, object);
    if (type === "ADDED" && plural === "pods") this.findings.count("pods");
    this.#checkState(plural);
  }

  #checkState(plural) {
    if (plural === "pods")
      this.findings.add("capacity", overcommitted(this.objectsOf("nodes"), this.objectsOf("pods")));
    if (plural === "jobs") this.findings.add("convergence", this.objectsOf("jobs").flatMap(wrongOutcome));
  }
}
