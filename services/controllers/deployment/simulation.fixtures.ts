// The two planners over a store whose changes reach them late, one write at a time.
import { controllerOf, isTerminating, sameJson } from "#kube/meta";
import { isPodActive, isPodReady } from "#kube/pods";
import { planReplicas, REPLICA_SET } from "../replica-set/plan.ts";
import { at } from "../shared/plans.fixtures.ts";
import { planDeployment } from "./plan.ts";

const KINDS = ["Deployment", "ReplicaSet", "Pod"];
const NOW = at(0);
const perKind = (make) => Object.fromEntries(KINDS.map((kind) => [kind, make()]));
const pick = (items, choice) => items[choice % items.length];

export class Simulation {
  stored = perKind(() => new Map());
  cached = perKind(() => new Map());
  undelivered = perKind(() => []);
  /** By object name, the rest of a pass that is under way. */
  passes = new Map();
  revision = 0;

  constructor(deployment, afterWrite = () => {}) {
    this.afterWrite = () => {};
    this.put(deployment);
    this.converge();
    this.afterWrite = afterWrite;
  }

  get deployment() {
    return this.stored.Deployment.get("web");
  }

  get pods() {
    return [...this.stored.Pod.values()];
  }

  edit(change) {
    this.put({ ...this.deployment, spec: { ...this.deployment.spec, ...change } });
  }

  deliver(choice) {
    this.deliverOne(pick(KINDS, choice));
  }

  /** One planner plans, or makes its next write. */
  work(choice) {
    const object = pick([...this.cached.Deployment.values(), ...this.cached.ReplicaSet.values()], choice);
    const { name } = object.metadata;
    if (!this.passes.has(name)) this.passes.set(name, this.perform(this.plan(object).actions));
    if (this.passes.get(name).next().done) this.passes.delete(name);
  }

  /** A pod becomes ready, or finishes terminating. */
  advancePod(choice) {
    const pod = pick(
      this.pods.filter((candidate) => isTerminating(candidate) || !isPodReady(candidate)),
      choice,
    );
    if (pod && isTerminating(pod)) this.record("Pod", pod.metadata.name, undefined);
    else if (pod)
      this.put({ ...pod, status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } });
  }

  /** Another leader takes over: passes are cut short, and caches are listed afresh. */
  restart() {
    this.passes.clear();
    for (const kind of KINDS) this.catchUp(kind);
  }

  converge() {
    for (let round = 0; round < 500; round++) {
      const before = this.revision;
      this.restart();
      for (const object of [...this.cached.Deployment.values(), ...this.cached.ReplicaSet.values()]) {
        Array.from(this.perform(this.plan(object).actions));
      }
      for (let left = this.pods.length; left > 0; left--) this.advancePod(0);
      if (this.revision === before) return;
    }
    throw new Error("the planners never came to rest");
  }

  plan(object) {
    const pods = [...this.cached.Pod.values()];
    const podsOf = (set) => pods.filter((pod) => controllerOf(pod).uid === set.metadata.uid);
    if (object.kind === "ReplicaSet") {
      return planReplicas(
        { kinship: REPLICA_SET, set: object, candidates: podsOf(object), relatives: () => pods },
        NOW,
      );
    }
    const sets = this.cached.ReplicaSet;
    const lookups = { isNameTaken: (name) => sets.has(name), hasLivePods: (set) => podsOf(set).length > 0 };
    return planDeployment({ deployment: object, candidates: [...sets.values()], ...lookups }, NOW);
  }

  /** Pauses before each write. Returns false once one fails. */
  *perform(actions) {
    for (const action of actions) {
      if (action.type === "event") continue;
      if (action.actions) {
        if (!(yield* this.perform(action.actions))) return false;
        continue;
      }
      yield;
      const result = this.write(action);
      if (!result) return false;
      // As with ApiClient, a writer's own cache of that kind then shows the write. The others still lag.
      this.catchUp(result.kind);
      if (!(yield* this.perform(action.onDone?.(result) ?? []))) return false;
    }
    return true;
  }

  write({ type, resource: { apiVersion, kind }, draft, object }) {
    if (type === "create") {
      const name = draft.metadata.name ?? `${draft.metadata.generateName}${this.revision}`;
      const metadata = {
        ...draft.metadata,
        name,
        uid: `uid-${this.revision}`,
        creationTimestamp: NOW.timestamp,
      };
      const status = kind === "Pod" ? {} : { replicas: 0 };
      return this.stored[kind].has(name)
        ? undefined
        : this.put({ ...draft, apiVersion, kind, metadata, status });
    }
    const stored = this.stored[kind].get(object.metadata.name);
    if (!stored) return undefined;
    if (type === "update")
      return stored.metadata.resourceVersion === object.metadata.resourceVersion
        ? this.put(object)
        : undefined;
    if (kind === "Pod")
      return this.put({ ...stored, metadata: { ...stored.metadata, deletionTimestamp: NOW.timestamp } });
    this.record(kind, stored.metadata.name, undefined);
    return stored;
  }

  put(object) {
    const before = this.stored[object.kind].get(object.metadata.name);
    const generation = (before?.metadata.generation ?? 0) + Number(!sameJson(before?.spec, object.spec));
    const next = {
      ...object,
      metadata: { ...object.metadata, generation, resourceVersion: String(this.revision) },
    };
    this.record(object.kind, object.metadata.name, next);
    return next;
  }

  record(kind, name, object) {
    this.revision += 1;
    file(this.stored[kind], name, object);
    this.undelivered[kind].push([name, object]);
    this.afterWrite(this.pods.filter(isPodActive), this.pods);
  }

  deliverOne(kind) {
    if (this.undelivered[kind].length > 0) file(this.cached[kind], ...this.undelivered[kind].shift());
  }

  catchUp(kind) {
    while (this.undelivered[kind].length > 0) this.deliverOne(kind);
  }
}

function file(objects, name, object) {
  if (object) objects.set(name, object);
  else objects.delete(name);
}
