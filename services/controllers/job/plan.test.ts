import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isTerminating } from "#kube/meta";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { isPodActive, isPodFinished } from "#kube/pods";
import { jobs } from "#kube/resources";
import { templateOf } from "../deployment/deployment.fixtures.ts";
import { at, deleted, runningPod, stepsOfType } from "../shared/plans.fixtures.ts";
import { pick, RUNNING, scripts, SETTINGS, Simulation, step } from "../shared/simulation.fixtures.ts";
import { updateBackoff, NO_BACKOFF } from "./back-off.ts";
import { planExpiry, planUntracking } from "./clean-up.ts";
import { IndexSet } from "./index-set.ts";
import { indexOf, isTracked, TRACKING_FINALIZER } from "./job-pods.ts";
import { planJob } from "./plan.ts";
import { finishedConditionOf } from "./outcome.ts";

const aJob = (spec = {}, status = {}) =>
  storedObject(jobs, "work", {
    spec: {
      selector: { matchLabels: { app: "web" } },
      template: templateOf(1),
      parallelism: 1,
      completions: 1,
      ...spec,
    },
    status,
  });

/** Pods run until they are told how to end. A deleted one goes once it has stopped and has no finalizer. */
class World extends Simulation {
  backoff = NO_BACKOFF;
  isNamespaceTerminating = false;

  constructor(spec) {
    super(["Job"], ["Pod"]);
    this.put(aJob(spec));
    this.converge();
  }

  plan(job) {
    const candidates = this.seen("Pod");
    this.backoff = updateBackoff(this.backoff, job, candidates, this.now);
    const { backoff, isNamespaceTerminating } = this;
    this.last = planJob({ job, candidates, backoff, isNamespaceTerminating }, this.now);
    return this.last;
  }

  advancePod(choice) {
    const pod = pick(
      this.pods.filter((one) => isTerminating(one) && !(isPodFinished(one) && isTracked(one))),
      choice,
    );
    if (!pod || this.isStuck) return;
    if (isPodFinished(pod)) this.record("Pod", pod.metadata.name, undefined);
    else this.exit(pod, 143);
  }

  exit(pod, exitCode, conditions) {
    const containerStatuses = [{ name: "app", restartCount: 0, state: { terminated: { exitCode } } }];
    this.put({ ...pod, status: { phase: exitCode ? "Failed" : "Succeeded", containerStatuses, conditions } });
  }

  /** Ends the first active pod with each code in turn, waiting out any back-off. */
  play(...exitCodes) {
    for (const exitCode of exitCodes) {
      this.exit(
        this.active.toSorted((a, b) => indexOf(this.workload, a) - indexOf(this.workload, b))[0],
        exitCode,
      );
      this.wait(600);
    }
    return this;
  }

  wait(seconds) {
    this.converge();
    this.now = at((this.now.epochMs - at(0).epochMs) / 1000 + seconds);
    this.converge();
  }

  get active() {
    return this.pods.filter(isPodActive);
  }

  get summary() {
    const { active = 0, succeeded = 0, failed = 0 } = this.workload.status;
    return [active, succeeded, failed, finishedConditionOf(this.workload)?.reason ?? "running"].join(" ");
  }
}

const onCodes = (action, operator, ...values) => ({
  podReplacementPolicy: "Failed",
  podFailurePolicy: { rules: [{ action, onExitCodes: { operator, values } }] },
});
const INDEXED = { completionMode: "Indexed", completions: 3, parallelism: 3 };
const PER_INDEX = { ...INDEXED, backoffLimitPerIndex: 1, backoffLimit: 1000 };
const winsWith = (...rules) => ({ ...INDEXED, successPolicy: { rules } });

test.each([
  ["runs no more than its parallelism", { completions: 5, parallelism: 2 }, [0], "2 1 0 running"],
  ["nor than it still needs", { completions: 3, parallelism: 2 }, [0, 0], "1 2 0 running"],
  ["completes", { completions: 2 }, [0, 1, 0], "0 2 1 CompletionsReached"],
  [
    "starts no worker once its queue is empty",
    { completions: undefined, parallelism: 3 },
    [0, 1],
    "1 1 1 running",
  ],
  [
    "and completes with the last",
    { completions: undefined, parallelism: 2 },
    [0, 1],
    "0 1 1 CompletionsReached",
  ],
  ["survives failures up to its limit", { backoffLimit: 2 }, [1, 1], "1 0 2 running"],
  [
    "past it, fails the pods it stops",
    { backoffLimit: 0, completions: 3, parallelism: 3 },
    [1],
    "0 0 3 BackoffLimitExceeded",
  ],
  ["fails at once by policy", onCodes("FailJob", "In", 42), [1, 42], "0 0 2 PodFailurePolicy"],
  [
    "ignores failures by policy",
    { backoffLimit: 0, ...onCodes("Ignore", "NotIn", 42) },
    [1, 2],
    "1 0 0 running",
  ],
  ["finishes other indexes after one fails", PER_INDEX, [1, 1, 0, 0], "0 2 2 FailedIndexes"],
  ["unless too many have", { ...PER_INDEX, maxFailedIndexes: 0 }, [1, 1], "0 0 4 MaxFailedIndexesExceeded"],
  ["fails an index by policy", { ...PER_INDEX, ...onCodes("FailIndex", "In", 42) }, [42], "2 0 1 running"],
  [
    "spares an index ignored failures",
    { ...PER_INDEX, ...onCodes("Ignore", "In", 9) },
    [9, 9, 1],
    "3 0 1 running",
  ],
  ["succeeds early by count", winsWith({ succeededCount: 2 }), [0, 0], "0 2 0 SuccessPolicy"],
  ["or by index", winsWith({ succeededIndexes: "1-2", succeededCount: 1 }), [0, 0], "0 2 0 SuccessPolicy"],
  ["but not by another index", winsWith({ succeededIndexes: "1" }), [0], "2 1 0 running"],
  ["passes its deadline", { completions: 2, activeDeadlineSeconds: 600 }, [0], "0 1 1 DeadlineExceeded"],
])("a Job %s", (_name, spec, exitCodes, summary) => {
  expect(new World(spec).play(...exitCodes).summary).toBe(summary);
});

test.each([
  ["the whole Job's", { backoffLimit: 9 }],
  ["an index's", { ...PER_INDEX, completions: 1, backoffLimitPerIndex: 9 }],
])("%s back-off doubles from 10 s to 10 minutes", (_name, spec) => {
  const world = new World(spec);
  for (const seconds of [10, 20, 40, 80, 160, 320, 600]) {
    world.exit(world.active[0], 1);
    world.wait(seconds - 1);
    expect([world.active.length, world.last.wakeIn]).toMatchObject([0, { kind: "cluster", ms: 1000 }]);
    world.wait(1);
  }
});

test("a success ends the back-off", () => {
  const world = new World({ completions: 2 }).play(1, 1, 0);
  world.exit(world.active[0], 1);
  world.wait(10);
  expect(world.summary).toBe("1 1 3 running");
});

test("restarts in place count against the limit", () => {
  const template = templateOf(1);
  const world = new World({
    backoffLimit: 2,
    template: { ...template, spec: { ...template.spec, restartPolicy: "OnFailure" } },
  });
  const after = (restartCount) => {
    world.put({ ...world.active[0], status: { phase: "Running", containerStatuses: [{ restartCount }] } });
    world.converge();
    return world.summary;
  };
  expect([after(1), after(2)]).toEqual(["1 0 0 running", "0 0 1 BackoffLimitExceeded"]);
});

test("a policy can excuse a disruption", () => {
  const conditions = [{ type: "DisruptionTarget", status: "True" }];
  const world = new World({
    backoffLimit: 0,
    podFailurePolicy: { rules: [{ action: "Ignore", onPodConditions: conditions }] },
  });
  world.exit(world.active[0], 137, conditions);
  world.wait(10);
  expect(world.summary).toBe("1 0 0 running");
});

test.each([
  ["TerminatingOrFailed", "1 0 1 running"],
  ["Failed", "0 0 0 running"],
])("with replacement on %s, a pod that will not stop leaves %s", (podReplacementPolicy, summary) => {
  const world = Object.assign(new World({ podReplacementPolicy }), { isStuck: true });
  world.deletePod(world.active[0]);
  world.wait(10);
  expect([world.summary, world.workload.status.terminating]).toEqual([summary, 1]);
});

test("a Job is not finished while a pod of its still runs", () => {
  const world = Object.assign(new World({ activeDeadlineSeconds: 5 }), { isStuck: true });
  world.wait(5);
  expect(world.workload.status.conditions.map(({ type }) => type)).toEqual(["FailureTarget"]);
});

test("suspending fails no pod, and resuming starts the deadline afresh", () => {
  const world = new World({ activeDeadlineSeconds: 60 });
  world.edit({ suspend: true });
  world.wait(100);
  expect([world.summary, world.pods]).toEqual(["0 0 0 running", []]);
  world.edit({ suspend: false });
  world.wait(59);
  expect([world.summary, world.last.wakeIn]).toEqual(["1 0 0 running", { kind: "real", ms: 1000 }]);
  expect(world.workload.status.conditions).toMatchObject([{ status: "False", reason: "JobResumed" }]);
});

test("an indexed Job that shrinks stops the indexes it has lost", () => {
  const world = new World(INDEXED);
  world.edit({ completions: 2, parallelism: 2 });
  world.converge();
  expect([world.summary, ...world.pods.map(({ spec }) => spec.hostname)]).toEqual([
    "2 0 0 running",
    "work-0",
    "work-1",
  ]);
});

test("a pod kept for its index's retry does not hold up its namespace's deletion", () => {
  const world = new World({ ...PER_INDEX, completions: 1 });
  world.deletePod(world.active[0]);
  world.converge();
  expect(world.pods).toHaveLength(1);
  world.isNamespaceTerminating = true;
  world.converge();
  expect(world.pods).toEqual([]);
});

test("a Job that another controller manages is left alone", () => {
  expect(new World({ managedBy: "example.com/queue" }).workload.status).toEqual({});
});

test("an adopted pod is tracked", () => {
  const plan = planJob({ job: aJob(), candidates: [runningPod("stray")], backoff: NO_BACKOFF }, at(0));
  expect(stepsOfType(plan, "patch-metadata")[0].metadata.finalizers).toEqual([TRACKING_FINALIZER]);
});

const COMPLETE = { conditions: [{ type: "Complete", status: "True", lastTransitionTime: CREATED_AT }] };

test.each([
  ["keeps it while its Job runs", aJob(), 0],
  ["loses it once that has finished", aJob({}, COMPLETE), 1],
  ["or is gone", undefined, 1],
  ["or is only a namesake", { ...aJob(), metadata: { uid: "other" } }, 1],
])("a pod with the finalizer %s", (_name, job, patches) => {
  const pod = runningPod("p", { owner: aJob(), metadata: { finalizers: [TRACKING_FINALIZER] } });
  expect(planUntracking({ pod, job }).actions).toHaveLength(patches);
});

test.each([
  ["keeps a Job until it is up", 60, COMPLETE, at(59), []],
  ["then deletes it", 60, COMPLETE, at(60), ["work"]],
  ["follows the speed", 60, COMPLETE, at(2, 30), ["work"]],
  ["spares a running Job", 0, {}, at(60), []],
])("a TTL %s", (_name, ttlSecondsAfterFinished, status, now, names) => {
  expect(deleted(planExpiry(aJob({ ttlSecondsAfterFinished }, status), now))).toEqual(names);
});

test("indexes are written as Kubernetes writes them", () => {
  const set = IndexSet.parse("0,x,4-6,9-99", 11).with([1, 7]);
  expect([String(set), set.size, [...set.gaps(12)]]).toEqual(["0,1,4-7,9,10", 8, [2, 3, 8, 11]]);
});

describe("under any interleaving, stale caches and restarts", () => {
  const onPod = (which, act) => (world, choice) => {
    const pod = pick(world.pods.filter(which), choice);
    if (pod) act(world, pod, choice);
  };
  const moves = [
    ...RUNNING,
    step(
      4,
      onPod(isPodActive, (world, pod, choice) => world.exit(pod, Number(choice > 35))),
    ),
    step(
      2,
      onPod(
        () => true,
        (world, pod) => world.deletePod(pod),
      ),
    ),
    step(2, (world) => (world.now = at(world.revision * 600))),
    step(1, (world) => ((world.backoff = NO_BACKOFF), world.restart())),
  ];
  const specs = fc.record({
    parallelism: fc.integer({ min: 1, max: 3 }),
    podReplacementPolicy: fc.constantFrom("Failed", "TerminatingOrFailed"),
    mode: fc.constantFrom(
      {},
      { completionMode: "Indexed" },
      { completionMode: "Indexed", backoffLimitPerIndex: 99 },
    ),
  });

  test("each pod is counted once, parallelism holds, and the Job completes", () => {
    const property = fc.property(specs, scripts(moves), ({ mode, ...spec }, script) => {
      const world = new World({ ...spec, ...mode, completions: 6, backoffLimit: 999 });
      const uids = { Succeeded: new Set(), Failed: new Set() };
      world.afterWrite = (object) => {
        uids[object?.status.phase]?.add(object.metadata.uid);
        const indexes = world.active.flatMap((pod) => indexOf(world.workload, pod) ?? []);
        if (world.active.length > spec.parallelism) throw new Error(`${world.active.length} pods are active`);
        if (new Set(indexes).size < indexes.length) throw new Error(`an index runs twice: ${indexes}`);
      };
      for (const run of script) run(world);
      world.wait(600);
      while (world.active.length > 0) world.play(0);
      expect([world.summary, uids.Succeeded.size]).toEqual([`0 6 ${uids.Failed.size} CompletionsReached`, 6]);
      expect(world.pods.filter(isTracked)).toEqual([]);
    });
    fc.assert(property, { ...SETTINGS, numRuns: 60 });
  });
});
