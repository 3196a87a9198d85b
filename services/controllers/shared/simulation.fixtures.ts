// Planners over a store whose changes reach them late, one write at a time.
import fc from "fast-check";
import { isTerminating, sameJson } from "#kube/meta";
import { isPodFinished, isPodReady } from "#kube/pods";
import { at } from "./plans.fixtures.ts";

export const SETTINGS = { seed: 20260101, numRuns: 100 };

export const pick = (items, choice) => items[choice % items.length];

/** One kind of move in a script. `run` gets the world and a random number. */
export const step = (weight, run) => ({
  weight,
  arbitrary: fc
    .nat(59)
    .map((choice) =>
      Object.assign((world) => run(world, choice), { toString: () => `${run} with ${choice}` }),
    ),
});

export const RUNNING = [
  step(40, (world, choice) => world.work(choice)),
  step(10, (world, choice) => world.deliver(choice)),
  step(6, (world, choice) => world.advancePod(choice)),
  step(1, (world) => world.restart()),
];

export const scripts = (steps) => fc.array(fc.oneof(...steps), { minLength: 150, maxLength: 300 });

/** A subclass has `plan(object)`, which is called for each object of the `planned` kinds. */
export class Simulation {
  /** By object name, the rest of a pass that is under way. */
  passes = new Map();
  revision = 0;
  now = at(0);
  /** Called with each write, as `(after, before)`. */
  afterWrite = () => {};

  constructor(planned, others) {
    this.planned = planned;
    this.kinds = [...planned, ...others];
    const perKind = (make) => Object.fromEntries(this.kinds.map((kind) => [kind, make()]));
    this.stored = perKind(() => new Map());
    this.cached = perKind(() => new Map());
    this.undelivered = perKind(() => []);
  }

  /** The one object of the first kind. */
  get workload() {
    return this.stored[this.kinds[0]].values().next().value;
  }

  get pods() {
    return [...this.stored.Pod.values()];
  }

  seen(...kinds) {
    return kinds.flatMap((kind) => [...this.cached[kind].values()]);
  }

  edit(change) {
    this.put({ ...this.workload, spec: { ...this.workload.spec, ...change } });
  }

  deliver(choice) {
    this.deliverOne(pick(this.kinds, choice));
  }

  /** One planner plans, or makes its next write. */
  work(choice) {
    const object = pick(this.seen(...this.planned), choice);
    const { name } = object.metadata;
    if (!this.passes.has(name)) this.passes.set(name, this.perform(this.plan(object).actions));
    if (this.passes.get(name).next().done) this.passes.delete(name);
  }

  /** A pod becomes ready, or finishes terminating. */
  advancePod(choice) {
    const canMove = (pod) => isTerminating(pod) || !(isPodReady(pod) || isPodFinished(pod));
    const pod = pick(this.pods.filter(canMove), choice);
    if (pod && isTerminating(pod)) this.record("Pod", pod.metadata.name, undefined);
    else if (pod)
      this.put({ ...pod, status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } });
  }

  deletePod(pod) {
    return this.put({ ...pod, metadata: { ...pod.metadata, deletionTimestamp: this.now.timestamp } });
  }

  /** Another leader takes over: passes are cut short, and caches are listed afresh. */
  restart() {
    this.passes.clear();
    for (const kind of this.kinds) this.catchUp(kind);
  }

  converge() {
    for (let round = 0; round < 500; round++) {
      const before = this.revision;
      this.restart();
      for (const object of this.seen(...this.planned)) Array.from(this.perform(this.plan(object).actions));
      for (let left = this.pods.length; left > 0; left--) this.advancePod(0);
      if (this.revision === before) return;
    }
    throw new Error("the planners never came to rest");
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

  write({ type, resource: { apiVersion, kind }, draft, object, metadata: patch }) {
    if (type === "create") {
      const name = draft.metadata.name ?? `${draft.metadata.generateName}${this.revision}`;
      const uid = `uid-${this.revision}`;
      const metadata = { ...draft.metadata, name, uid, creationTimestamp: this.now.timestamp };
      const status = kind === "ReplicaSet" ? { replicas: 0 } : {};
      return this.stored[kind].has(name)
        ? undefined
        : this.put({ ...draft, apiVersion, kind, metadata, status });
    }
    const stored = this.stored[kind].get(object.metadata.name);
    if (stored?.metadata.uid !== object.metadata.uid) return undefined;
    if (type === "delete") {
      if (kind === "Pod") return this.deletePod(stored);
      this.record(kind, stored.metadata.name, undefined);
      return stored;
    }
    if (stored.metadata.resourceVersion !== object.metadata.resourceVersion) return undefined;
    return this.put({ ...object, metadata: { ...object.metadata, ...patch } });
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
    const before = this.stored[kind].get(name);
    this.revision += 1;
    file(this.stored[kind], name, object);
    this.undelivered[kind].push([name, object]);
    this.afterWrite(object, before);
  }

  deliverOne(kind) {
    if (this.undelivered[kind].length > 0) file(this.cached[kind], ...this.undelivered[kind].shift());
  }

  catchUp(kind) {
    while (this.undelivered[kind].length > 0) this.deliverOne(kind);
  }

  /** What a StatefulSet's or a DaemonSet's planner is given. */
  historyOf(set) {
    const isRevisionNameTaken = (name) => this.cached.ControllerRevision.has(name);
    return {
      set,
      candidates: this.seen("Pod"),
      revisions: this.seen("ControllerRevision"),
      isRevisionNameTaken,
    };
  }
}

function file(objects, name, object) {
  if (object) objects.set(name, object);
  else objects.delete(name);
}
