import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ObjectCache } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import { deployments, podMetrics, pods, servedResources } from "#kube/resources";
import { metricsResolution } from "#protocol/settings/timings";
import { HorizontalAutoscaler, SYNC_PERIOD } from "./horizontal-autoscaler.ts";
import { ago, anHpa, averageValue, conditionsOf, queueAt, replica } from "../hpa.fixtures.ts";
import { clusterMetrics, resourceReading } from "./metric-source.ts";

const measured = (name, ...containers) => ({
  metadata: { namespace: "default", name },
  timestamp: ago(0),
  window: "15s",
  containers: containers.map(([name, cpu]) => ({ name, usage: cpu ? { cpu } : {} })),
});

/** One pod far above its target, behind an API that holds only the scale and the autoscalers. */
function start(...autoscalers) {
  const deps = testDeps();
  const hpas = new ObjectCache();
  const world = { replicas: 1, statusWrites: 0, statusFails: false };
  const lists = new Map([
    [servedResources, [{ ...deployments, subresources: ["scale"] }]],
    [pods, [replica("web-0")]],
    [podMetrics, [measured("web-0", ["app", "5"])]],
  ]);
  const api = {
    direct: () => ({ create: async () => {}, patch: async () => ({}) }),
    getPath: async (path) => {
      throw new Error(path);
    },
    list: async (resource) => lists.get(resource),
    getSubresource: async () => ({
      spec: { replicas: world.replicas },
      status: { replicas: 1, selector: "app=web" },
    }),
    async patch(_resource, name, { spec, status }) {
      if (spec) return void (world.replicas = spec.replicas);
      if (world.statusFails) throw new Error("the store is down");
      world.statusWrites += 1;
      put({ ...hpas.get(name), status: { ...status, currentMetrics: status.currentMetrics ?? undefined } });
    },
  };
  const put = (hpa) => hpas.put(keyOf(hpa), hpa);
  autoscalers.forEach(put);
  new HorizontalAutoscaler(api, hpas, clusterMetrics(api), deps);
  return {
    clock: deps.clock,
    hpas,
    world,
    put,
    conditions: (name = "web") => conditionsOf(hpas.get(`default/${name}`)),
  };
}

test("passes come every 15 cluster seconds, whatever is edited or fails", async () => {
  const { clock, world, put } = start(anHpa());
  await clock.advance(14_999);
  put(anHpa({ maxReplicas: 100 }));
  await clock.advance(0);
  expect(world.replicas).toBe(1);
  world.statusFails = true;
  await clock.advance(15_000);
  expect(world.replicas).toBe(4);
  await clock.advance(1);
  expect(world.replicas).toBe(8);
  clock.setSpeed(5);
  await clock.advance(3000);
  expect(world.replicas).toBe(16);
});

test("no speed makes passes come faster than metrics can", () => {
  expect(SYNC_PERIOD.floorMs).toBeGreaterThanOrEqual(
    metricsResolution({ metricsResolutionMs: 15_000 }).floorMs,
  );
});

test("an unchanged status is not written again", async () => {
  const { clock, world } = start(anHpa({ maxReplicas: 1 }));
  await clock.advance(60_000);
  expect(world.statusWrites).toBe(1);
});

test("two autoscalers of the same pods stop until one goes", async () => {
  const { clock, hpas, conditions } = start(anHpa(), anHpa({}, "rival"));
  await clock.advance(30_000);
  const ambiguous =
    "ScalingActive False AmbiguousSelector: pods by selector app=web are controlled by multiple HPAs: [default/rival default/web]";
  expect([conditions()[1], conditions("rival")[1]]).toEqual([ambiguous, ambiguous]);
  hpas.remove("default/rival");
  await clock.advance(15_000);
  expect(conditions()[1]).toMatch(/^ScalingActive True/);
});

test.each([
  [
    { scaleTargetRef: { apiVersion: "x.io/v1", kind: "Deployment", name: "web" } },
    `AbleToScale False FailedGetScale: the HPA controller was unable to get the target's current scale: no matches for kind "Deployment" in group "x.io"`,
  ],
  [
    { metrics: [queueAt(averageValue("1"))] },
    "ScalingActive False FailedGetExternalMetric: the HPA was unable to compute the replica count: unable to get external metric default/queue/nil: unable to fetch metrics from external metrics API: /apis/external.metrics.k8s.io/v1beta1/namespaces/default/queue?labelSelector=",
  ],
  [
    { metrics: [{ type: "Pods", pods: { metric: { name: "rps" }, target: averageValue("1") } }] },
    "ScalingActive False FailedGetPodsMetric: the HPA was unable to compute the replica count: unable to get metric rps: unable to fetch metrics from custom metrics API: /apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/*/rps?labelSelector=app%3Dweb&metricLabelSelector=",
  ],
])("asks the right path, and passes on why that fails: %j", async (spec, want) => {
  const { clock, conditions } = start(anHpa(spec));
  await clock.advance(15_000);
  expect(conditions().at(-1)).toBe(want);
});

test("a pod's sample sums its containers, each rounded up, and needs them all", () => {
  const items = [
    measured("whole", ["app", "1500u"], ["proxy", "1n"]),
    measured("partial", ["app", "7m"], ["proxy"]),
  ];
  const sinceMs = Date.parse(ago(15));
  expect([...resourceReading(items, "cpu").samples]).toEqual([["whole", { millis: 3, sinceMs }]]);
  expect(resourceReading(items, "cpu", "app").samples.get("partial").millis).toBe(7);
  expect(resourceReading(items, "cpu", "db").message).toBe(
    "failed to get container metrics: container db not present in metrics for pod default/whole",
  );
  expect(resourceReading([], "cpu").message).toBe("no metrics returned from resource metrics API");
});
