import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { clusterSeconds } from "#base/time";
import { aNode, aPod } from "#kube/objects.fixtures";
import { nodeMetrics, nodes, podMetrics, pods } from "#kube/resources";
import { NodeUsage } from "#proto/node";
import { testCache } from "../storage/collection.fixtures.ts";
import { ResourceMetrics } from "./resource-metrics.ts";

function measuring(lag) {
  const [clock, cache] = [new FakeClock(), testCache()];
  cache.put(nodes, aNode("n1"));
  cache.put(pods, aPod("web", { spec: { nodeName: "n1" } }));
  const api = new ResourceMetrics(cache.collection, clusterSeconds(15, { floorSeconds: 1 }), clock, lag);
  const all = { scope: {}, matches: () => true };
  const read = (resource) => (resource === podMetrics ? api.podMetrics(all) : api.nodeMetrics(all));
  const sampleAfter = async (seconds, cpuSeconds, ...containers) => {
    await clock.advance(seconds * 1000);
    const sampledAtMs = clock.now().epochMs;
    const base = { id: "c1", podUid: "uid-web", name: "app", cpuSeconds, memoryBytes: 5 * 2 ** 20 };
    const all = containers.map(({ ageSeconds = 600, ...rest }) => ({
      ...base,
      startedAtMs: sampledAtMs - ageSeconds * 1000,
      ...rest,
    }));
    const sample = { node: "n1", sampledAtMs, cpuSeconds, memoryBytes: 2 ** 30, containers: all };
    api.receive(NodeUsage.encode(sample).finish());
  };
  return { clock, cache, read, sampleAfter };
}

test("CPU is the rate between the two latest samples", async () => {
  const { read, sampleAfter } = measuring();
  await sampleAfter(0, 100, {});
  expect([read(podMetrics), read(nodeMetrics)]).toEqual([[], []]);
  await sampleAfter(15, 103, {});
  expect(read(podMetrics)).toMatchObject([
    { window: "15s", containers: [{ name: "app", usage: { cpu: "200m", memory: "5Mi" } }] },
  ]);
  expect(read(nodeMetrics)).toMatchObject([{ usage: { cpu: "200m", memory: "1Gi" } }]);
});

test.each([
  ["a young container leaves its pod out", 5, []],
  ["an older one is measured from its start", 10, ["200m", "100m"]],
])("%s", async (_name, ageSeconds, want) => {
  const { read, sampleAfter } = measuring();
  await sampleAfter(0, 100, {});
  await sampleAfter(15, 103, {}, { id: "c2", name: "sidecar", cpuSeconds: 1, ageSeconds });
  expect(read(podMetrics).flatMap(({ containers }) => containers.map(({ usage }) => usage.cpu))).toEqual(
    want,
  );
});

test("a silent node's figures vanish, and no rate spans the outage", async () => {
  const { clock, read, sampleAfter } = measuring();
  await sampleAfter(0, 100, {});
  await sampleAfter(15, 103, {});
  await clock.advance(29_000);
  expect(read(podMetrics)).toHaveLength(1);
  await clock.advance(1000);
  expect([read(podMetrics), read(nodeMetrics)]).toEqual([[], []]);
  await sampleAfter(60, 200, {});
  expect(read(podMetrics)).toEqual([]);
});

test("a reset counter and a pod's namesake give no figure", async () => {
  const { cache, read, sampleAfter } = measuring();
  await sampleAfter(0, 100, {});
  await sampleAfter(15, 1, { cpuSeconds: 103 });
  expect(read(nodeMetrics)).toEqual([]);
  cache.put(pods, aPod("web", { metadata: { uid: "new" }, spec: { nodeName: "n1" } }));
  expect(read(podMetrics)).toEqual([]);
});

test("a lag holds each sample back, and a long one makes none stale", async () => {
  const { read, sampleAfter } = measuring(clusterSeconds(45));
  const seen = [];
  for (const cpuSeconds of [100, 103, 109, 109, 109, 109]) {
    await sampleAfter(15, cpuSeconds);
    seen.push(read(nodeMetrics)[0]?.usage.cpu);
  }
  expect(seen).toEqual([undefined, undefined, undefined, undefined, "200m", "400m"]);
});
