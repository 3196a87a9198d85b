import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { controlledBy } from "#kube/meta";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { daemonSets, deployments, pods, replicaSets, statefulSets } from "#kube/resources";
import { testCache } from "../storage/collection.fixtures.ts";
import { MAX_SERIES, measureStaleStatus } from "./stale-status.ts";

const status = (replicas, readyReplicas = replicas) => ({ observedGeneration: 1, replicas, readyReplicas });
const deployment = (extra) => storedObject(deployments, "web", { status: status(2), ...extra });
const replicaSet = (extra) =>
  storedObject(replicaSets, "web-1", {
    metadata: { ownerReferences: [controlledBy(deployment())] },
    status: status(2),
    ...extra,
  });
const pod = (name, ready = "True") =>
  aPod(name, {
    metadata: { ownerReferences: [controlledBy(replicaSet())] },
    status: { phase: "Running", conditions: [{ type: "Ready", status: ready }] },
  });

function settled() {
  const deps = testDeps();
  const cache = testCache();
  cache.put(deployments, deployment());
  cache.put(replicaSets, replicaSet());
  for (const name of ["a", "b"]) cache.put(pods, pod(name));
  measureStaleStatus((id) => cache.collection(id).objects, deps);
  const after = async (seconds) => {
    await deps.clock.advance(seconds * 1000);
    const { values } = await deps.metrics.getSingleMetric("kubedrill_stale_status_seconds").get();
    return Object.fromEntries(values.map(({ labels, value }) => [labels.name, value]));
  };
  return { cache, after };
}

test("rises from a pod's loss until each status has caught up", async () => {
  const { cache, after } = settled();
  expect(await after(9)).toEqual({ web: 0, "web-1": 0 });
  cache.remove(pods, pod("a"));
  expect(await after(3)).toEqual({ web: 3, "web-1": 3 });
  cache.put(pods, pod("b", "False"));
  cache.put(replicaSets, replicaSet({ status: status(1, 0) }));
  expect(await after(2)).toEqual({ web: 5, "web-1": 0 });
  cache.put(deployments, deployment({ status: status(1, 0) }));
  expect(await after(2)).toEqual({ web: 0, "web-1": 0 });
});

test("rises while a new spec is unobserved, and goes with the object", async () => {
  const { cache, after } = settled();
  cache.put(deployments, deployment({ metadata: { generation: 2 } }));
  expect(await after(4)).toEqual({ web: 4, "web-1": 0 });
  cache.remove(deployments, deployment());
  expect(await after(4)).toEqual({ "web-1": 0 });
});

test("the stalest keep their series when there are too many", async () => {
  const { cache, after } = settled();
  for (let i = 0; i < MAX_SERIES; i++)
    cache.put(deployments, storedObject(deployments, `idle-${i}`, { status: status(0) }));
  cache.put(deployments, storedObject(deployments, "last"));
  const series = await after(1);
  expect(Object.keys(series)).toHaveLength(MAX_SERIES);
  expect(series.last).toBe(1);
});

test.each([
  [statefulSets, status(1)],
  [daemonSets, { observedGeneration: 1, numberReady: 1 }],
])("a $kind may count a terminating pod, but not one that is gone", async (resource, reported) => {
  const { cache, after } = settled();
  const owner = storedObject(resource, "own", { status: reported });
  const metadata = { ownerReferences: [controlledBy(owner)], deletionTimestamp: "2026-01-01T00:00:30Z" };
  const leaving = aPod("own-0", { metadata, status: pod("a").status });
  cache.put(pods, leaving);
  cache.put(resource, owner);
  expect((await after(5)).own).toBe(0);
  cache.remove(pods, leaving);
  expect((await after(5)).own).toBe(5);
});
