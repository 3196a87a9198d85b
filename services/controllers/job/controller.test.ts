import fc from "fast-check";
import { expect, test } from "vitest";
import { isTerminating } from "#kube/meta";
import { isPodActive, isPodFinished } from "#kube/pods";
import { jobs, namespaces, pods } from "#kube/resources";
import { checkProperty, PROPERTY, scripts, step } from "../../../simulator/stepped-cluster.fixtures.ts";
import { NAMESPACE, podStep, RUNNING, WorkloadCluster } from "../shared/workload.fixtures.ts";
import { startJobs } from "./controller.ts";
import { indexOf, isTracked } from "./job-pods.ts";
import { finishedConditionOf } from "./outcome.ts";

/** At this speed the longest back-off, of 600 cluster seconds, takes 6 real ones. */
const SPEED = 100;

const templateWith = (restartPolicy) => ({
  spec: { restartPolicy, containers: [{ name: "app", image: "work:1" }] },
});

/** A Job whose pods run until they are told how to end. A deleted one is killed, unless `isStuck`. */
class JobCluster extends WorkloadCluster {
  isStuck = false;

  get active() {
    return this.pods.filter(isPodActive);
  }

  get summary() {
    const { active = 0, succeeded = 0, failed = 0 } = this.workload.status;
    return [active, succeeded, failed, finishedConditionOf(this.workload)?.reason ?? "running"].join(" ");
  }

  get movablePods() {
    const isMovable = (pod) => {
      if (!isTerminating(pod)) return !pod.spec.nodeName && !isPodFinished(pod);
      const awaitsOnlyFinalizer = isPodFinished(pod) && pod.metadata.deletionGracePeriodSeconds === 0;
      return !this.isStuck && !awaitsOnlyFinalizer;
    };
    return this.pods.filter(isMovable);
  }

  stopPod(pod) {
    return isPodFinished(pod) ? super.stopPod(pod) : this.exit(pod, 143);
  }

  exit(pod, exitCode, conditions) {
    const containerStatuses = [{ name: "app", state: { terminated: { exitCode } } }];
    return this.setStatus(pods, pod, {
      phase: exitCode ? "Failed" : "Succeeded",
      containerStatuses,
      conditions,
    });
  }

  /** Ends the first active pod with each code in turn, waiting out any back-off. */
  async exitInTurn(...exitCodes) {
    for (const exitCode of exitCodes) {
      const [first] = this.active.toSorted((a, b) => indexOf(this.workload, a) - indexOf(this.workload, b));
      await this.exit(first, exitCode);
      await this.wait(600);
    }
  }

  async wait(clusterSeconds) {
    await this.converge();
    await this.advance((clusterSeconds * 1000) / SPEED);
    await this.converge();
  }

  waitRealSeconds(seconds) {
    return this.wait(seconds * SPEED);
  }
}

function start(spec) {
  const job = {
    metadata: { name: "work" },
    spec: { template: templateWith("Never"), parallelism: 1, completions: 1, ...spec },
  };
  return new JobCluster().create(jobs, job, { controllers: [startJobs], speed: SPEED });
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
  ["passes its deadline", { completions: 2, activeDeadlineSeconds: 5 }, [0], "0 1 1 DeadlineExceeded"],
])("a Job %s", async (_name, spec, exitCodes, summary) => {
  const cluster = await start(spec);
  await cluster.exitInTurn(...exitCodes);
  expect(cluster.summary).toBe(summary);
});

test.each([
  ["the whole Job's", { backoffLimit: 9 }],
  ["an index's", { ...PER_INDEX, completions: 1, backoffLimitPerIndex: 9 }],
])("%s back-off doubles from 10 s to 10 minutes", async (_name, spec) => {
  const cluster = await start(spec);
  for (const seconds of [10, 20, 40, 80, 160, 320, 600]) {
    await cluster.exit(cluster.active[0], 1);
    await cluster.wait(seconds - 1);
    expect(cluster.active).toHaveLength(0);
    await cluster.wait(1);
    expect(cluster.active).toHaveLength(1);
  }
});

test("a success ends the back-off", async () => {
  const cluster = await start({ completions: 2 });
  await cluster.exitInTurn(1, 1, 0);
  await cluster.exit(cluster.active[0], 1);
  await cluster.wait(10);
  expect(cluster.summary).toBe("1 1 3 running");
});

test("restarts in place count against the limit", async () => {
  const cluster = await start({ backoffLimit: 2, template: templateWith("OnFailure") });
  const after = async (restartCount) => {
    await cluster.setStatus(pods, cluster.active[0], {
      phase: "Running",
      containerStatuses: [{ name: "app", restartCount }],
    });
    await cluster.converge();
    return cluster.summary;
  };
  expect([await after(1), await after(2)]).toEqual(["1 0 0 running", "0 0 1 BackoffLimitExceeded"]);
});

test("a policy can excuse a disruption", async () => {
  const conditions = [{ type: "DisruptionTarget", status: "True" }];
  const cluster = await start({
    backoffLimit: 0,
    podFailurePolicy: { rules: [{ action: "Ignore", onPodConditions: conditions }] },
  });
  await cluster.exit(cluster.active[0], 137, conditions);
  await cluster.wait(10);
  expect(cluster.summary).toBe("1 0 0 running");
});

test.each([
  ["TerminatingOrFailed", "1 0 1 running"],
  ["Failed", "0 0 0 running"],
])("with replacement on %s, a pod that will not stop leaves %s", async (podReplacementPolicy, summary) => {
  const cluster = Object.assign(await start({ podReplacementPolicy }), { isStuck: true });
  await cluster.deletePod(cluster.active[0]);
  await cluster.wait(10);
  expect([cluster.summary, cluster.workload.status.terminating]).toEqual([summary, 1]);
});

test("a Job is not finished while a pod of its still runs", async () => {
  const cluster = Object.assign(await start({ activeDeadlineSeconds: 5 }), { isStuck: true });
  await cluster.waitRealSeconds(5);
  expect(cluster.workload.status.conditions.map(({ type }) => type)).toEqual(["FailureTarget"]);
});

test("suspending fails no pod, and resuming starts the deadline afresh", async () => {
  const cluster = await start({ activeDeadlineSeconds: 6 });
  await cluster.edit({ suspend: true });
  await cluster.waitRealSeconds(10);
  expect([cluster.summary, cluster.pods]).toEqual(["0 0 0 running", []]);
  await cluster.edit({ suspend: false });
  await cluster.waitRealSeconds(5);
  expect(cluster.summary).toBe("1 0 0 running");
  expect(cluster.workload.status.conditions).toMatchObject([{ status: "False", reason: "JobResumed" }]);
  await cluster.waitRealSeconds(1);
  expect(cluster.summary).toBe("0 0 1 DeadlineExceeded");
});

test("an indexed Job that shrinks stops the indexes it has lost", async () => {
  const cluster = await start(INDEXED);
  await cluster.edit({ completions: 2, parallelism: 2 });
  await cluster.converge();
  expect([cluster.summary, ...cluster.pods.map(({ spec }) => spec.hostname)]).toEqual([
    "2 0 0 running",
    "work-0",
    "work-1",
  ]);
});

test("a pod kept for its index's retry does not hold up its namespace's deletion", async () => {
  const cluster = await start({ ...PER_INDEX, completions: 1 });
  await cluster.deletePod(cluster.active[0]);
  await cluster.converge();
  expect(cluster.pods).toHaveLength(1);
  await cluster.call("delete", namespaces, { name: NAMESPACE });
  await cluster.converge();
  expect(cluster.pods).toEqual([]);
});

test("a Job that another controller manages is left alone", async () => {
  const cluster = await start({ managedBy: "example.com/queue" });
  expect(cluster.workload.status).toEqual({});
});

test(
  "under any interleaving, each pod is counted once, parallelism holds, and the Job completes",
  PROPERTY,
  () => {
    const steps = [
      ...RUNNING,
      podStep(10, isPodActive, (cluster, pod, choice) => cluster.exit(pod, Number(choice > 35))),
      podStep(
        4,
        () => true,
        (cluster, pod) => cluster.deletePod(pod),
      ),
      step(3, (cluster) => cluster.advance(400)),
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

    return checkProperty(6, specs, scripts(steps), async ({ mode, ...spec }, script) => {
      const cluster = await start({ ...spec, ...mode, completions: 6, backoffLimit: 999 });
      const uids = { Succeeded: new Set(), Failed: new Set() };
      cluster.afterWrite = (object) => {
        uids[object?.status.phase]?.add(object.metadata.uid);
        // A pod that is deleted while Pending is killed, or was never bound and leaves with no further phase.
        if (object?.status.phase === "Pending" && isTerminating(object)) uids.Failed.add(object.metadata.uid);
        const { active, workload } = cluster;
        const indexes = active.flatMap((pod) => indexOf(workload, pod) ?? []);
        if (active.length > spec.parallelism) throw new Error(`${active.length} pods are active`);
        if (new Set(indexes).size < indexes.length) throw new Error(`an index runs twice: ${indexes}`);
      };
      await cluster.play(script);
      await cluster.wait(600);
      while (cluster.active.length > 0) await cluster.exitInTurn(0);
      expect([cluster.summary, uids.Succeeded.size]).toEqual([
        `0 6 ${uids.Failed.size} CompletionsReached`,
        6,
      ]);
      expect(cluster.pods.filter(isTracked)).toEqual([]);
      cluster.stop();
    });
  },
);
