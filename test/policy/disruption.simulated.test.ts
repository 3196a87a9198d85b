import { describe, expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import {
  budget,
  conditionOf,
  deployment,
  httpProbe,
  isLive,
  isReady,
  member,
  nameOf,
  PAUSE,
  scriptedContainer,
} from "../support/objects.ts";
import { readyPods, waitFor } from "../support/wait.ts";

const cluster = useSimulatedCluster({ nodes: 2 });

const idle = (more) => ({ ...PAUSE, ...more });

async function evict(namespace, name, more = {}) {
  const { status, body } = await cluster.api.send(`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, {
    method: "POST",
    body: JSON.stringify({ apiVersion: "policy/v1", kind: "Eviction", metadata: { name }, ...more }),
  });
  return { ...JSON.parse(body), httpStatus: status };
}

const budgetWhen = (namespace, wanted) =>
  waitFor(`a budget with ${JSON.stringify(wanted)}`, async () => {
    const { metadata, status } = await cluster.api.get("podDisruptionBudgets", "web", namespace);
    expect(status).toMatchObject({ observedGeneration: metadata.generation, ...wanted });
    return status;
  });

describe("the eviction API", () => {
  test("lets through only as many simultaneous evictions as the budget has", async () => {
    const names = ["a", "b", "c", "d", "e"];
    await cluster.apply(
      "race",
      ...names.map((name) => member("web", name, idle())),
      budget("web", { minAvailable: 3 }),
    );
    await budgetWhen("race", { disruptionsAllowed: 2 });

    const answers = await Promise.all(names.map((name) => evict("race", name)));
    expect(answers.map(({ httpStatus }) => httpStatus).sort()).toEqual([201, 201, 429, 429, 429]);
    const status = await budgetWhen("race", { currentHealthy: 3, disruptionsAllowed: 0 });
    expect(status.disruptedPods).toBeUndefined();
    const left = (await cluster.api.list("pods", "race")).filter(isLive);
    expect(left).toHaveLength(3);
    expect(await evict("race", nameOf(left[0]))).toMatchObject({
      reason: "TooManyRequests",
      message: "Cannot evict pod as it would violate the pod's disruption budget.",
      details: {
        causes: [{ message: "The disruption budget web needs 3 healthy pods and has 3 currently" }],
      },
    });
  });

  test("charges nothing for a dry run or a bad request, and marks the pod that it evicts", async () => {
    const lingering = idle({ lifecycle: { preStop: { sleep: { seconds: 200 } } } });
    const only = member("web", "a", lingering, { terminationGracePeriodSeconds: 600 });
    await cluster.apply("free", only, budget("web", { minAvailable: 0 }));
    await budgetWhen("free", { disruptionsAllowed: 1 });

    expect((await evict("free", "a", { deleteOptions: { dryRun: ["All"] } })).code).toBe(201);
    expect((await evict("free", "a", { deleteOptions: { preconditions: { uid: "other" } } })).code).toBe(409);
    expect((await evict("free", "a", { metadata: { name: "b" } })).code).toBe(400);
    expect((await evict("free", "absent")).code).toBe(404);
    expect(isLive(await cluster.api.get("pods", "a", "free"))).toBe(true);

    expect((await evict("free", "a", { deleteOptions: { gracePeriodSeconds: 300 } })).code).toBe(201);
    const evicted = await cluster.api.get("pods", "a", "free");
    expect(evicted.metadata.deletionGracePeriodSeconds).toBe(300);
    expect(conditionOf(evicted, "DisruptionTarget").reason).toBe("EvictionByEvictionAPI");
  });

  test("holds a running pod that is not ready, until the policy is AlwaysAllow", async () => {
    const unready = member(
      "web",
      "a",
      scriptedContainer({ READY: false }, { readinessProbe: httpProbe("/ready") }),
    );
    await cluster.apply("sick", unready, budget("web", { minAvailable: 1 }));
    await waitFor(
      "it to run",
      async () => (await cluster.api.get("pods", "a", "sick")).status.phase === "Running",
    );
    await budgetWhen("sick", { expectedPods: 1 });
    expect((await evict("sick", "a")).code).toBe(429);

    await cluster.apply(
      "sick",
      budget("web", { minAvailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" }),
    );
    expect((await evict("sick", "a")).code).toBe(201);
  });
});

test("kubectl drain waits on the budget, and then moves the pods one at a time", async () => {
  const podSpec = { terminationGracePeriodSeconds: 1 };
  await cluster.kubectl("cordon", "node-2");
  await cluster.apply(
    "drain",
    deployment("web", { replicas: 2, container: idle(), podSpec }),
    budget("web", { maxUnavailable: 0 }),
  );
  await readyPods(cluster, "drain", 2);
  await budgetWhen("drain", { expectedPods: 2, desiredHealthy: 2, currentHealthy: 2 });
  await cluster.kubectl("uncordon", "node-2");
  let fewestReady = Infinity;
  const stop = await cluster.api.follow("pods", "drain", (pods) => {
    fewestReady = Math.min(fewestReady, pods.filter(isReady).length);
  });

  await cluster.kubectl("label", "pods", "--all", "-n", "drain", "drained=yes");
  const drain = ["drain", "node-1", "--pod-selector=drained=yes"];
  const blocked = await cluster.tryKubectl(...drain, "--timeout=2s");
  expect(blocked.stderr).toContain("Cannot evict pod as it would violate the pod's disruption budget.");
  expect(fewestReady).toBe(2);

  await cluster.apply("drain", budget("web", { maxUnavailable: "50%" }));
  await budgetWhen("drain", { disruptionsAllowed: 1 });
  expect(await cluster.kubectl(...drain)).toContain("node/node-1 drained");
  expect((await readyPods(cluster, "drain", 2)).map(({ spec }) => spec.nodeName)).toEqual([
    "node-2",
    "node-2",
  ]);
  stop();
  expect(fewestReady).toBe(1);
});

test("a budget follows its Deployment's scale, even if no pod changes", async () => {
  const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "two" } };
  await cluster.apply(
    "scaled",
    { ...quota, spec: { hard: { pods: "2" } } },
    deployment("web", { replicas: 2, container: idle() }),
    budget("web", { maxUnavailable: 1 }),
  );
  await budgetWhen("scaled", { expectedPods: 2, disruptionsAllowed: 1 });

  await cluster.apply("scaled", deployment("web", { replicas: 5, container: idle() }));
  await budgetWhen("scaled", { expectedPods: 5, currentHealthy: 2, disruptionsAllowed: 0 });
});
