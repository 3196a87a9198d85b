import { expect, test } from "vitest";
import { deployments, horizontalPodAutoscalers, pods } from "#kube/resources";
import { metricsResolution } from "#protocol/settings/timings";
import { SteppedCluster } from "../../../simulator/stepped-cluster.fixtures.ts";
import { ago, anHpa, APP, averageValue, conditionsOf, queueAt } from "../hpa.fixtures.ts";
import { SYNC_PERIOD } from "./horizontal-autoscaler.ts";
import { resourceReading } from "./metric-source.ts";

const measured = (name, ...containers) => ({
  metadata: { namespace: "default", name },
  timestamp: ago(0),
  window: "15s",
  containers: containers.map(([name, cpu]) => ({ name, usage: cpu ? { cpu } : {} })),
});

const WEB = { namespace: "default", name: "web" };
const labels = { app: "web" };
// No controller publishes the root certificate that the token's volume would wait for.
const spec = { automountServiceAccountToken: false, containers: [{ ...APP, image: "app:1" }] };

/** A Deployment with a single pod, far above its target. No controllers run, so scaling adds no pod. */
async function start(...autoscalers) {
  const cluster = await new SteppedCluster().open({
    group: "hpa",
    watched: [deployments, horizontalPodAutoscalers],
    alongside: ["node-agent", "container-runtime"],
  });
  await cluster.call("create", deployments, {
    metadata: WEB,
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  const metadata = { ...WEB, labels, annotations: { "kubedrill.dev/hollow-cpu": "1" } };
  await cluster.call("create", pods, { metadata, spec: { ...spec, nodeName: "node-1" } });
  // Long enough for the pod to have metrics from after it got ready.
  await cluster.advance(60_000);
  await cluster.startLeader();
  for (const hpa of autoscalers) {
    await cluster.call("create", horizontalPodAutoscalers, {
      metadata: { ...WEB, name: hpa.metadata.name },
      spec: hpa.spec,
    });
  }
  return cluster;
}

const replicasIn = (cluster) => cluster.list(deployments)[0].spec.replicas;
const conditionsIn = (cluster, name = "web") =>
  conditionsOf(cluster.list(horizontalPodAutoscalers).find(({ metadata }) => metadata.name === name));

test("passes come every 15 cluster seconds, whatever is edited or fails", async () => {
  const cluster = await start(anHpa());
  await cluster.advance(14_999);
  await cluster.call("patch", horizontalPodAutoscalers, WEB, { spec: { maxReplicas: 100 } });
  expect(replicasIn(cluster)).toBe(1);
  cluster.interceptor.onRequest = ({ request, send, fail }) =>
    request.subresource === "status" ? fail("the store is down") : send();
  await cluster.advance(15_000);
  expect(replicasIn(cluster)).toBe(4);
  await cluster.advance(1);
  expect(replicasIn(cluster)).toBe(8);
  cluster.clock.setSpeed(5);
  await cluster.advance(3000);
  expect(replicasIn(cluster)).toBe(16);
});

test("no speed makes passes come faster than metrics can", () => {
  expect(SYNC_PERIOD.floorMs).toBeGreaterThanOrEqual(
    metricsResolution({ metricsResolutionMs: 15_000 }).floorMs,
  );
});

test("an unchanged status is not written again", async () => {
  const cluster = await start(anHpa({ maxReplicas: 1 }));
  let writes = 0;
  cluster.interceptor.onRequest = ({ isWrite, send }) => {
    if (isWrite) writes += 1;
    send();
  };
  await cluster.advance(60_000);
  expect(writes).toBe(1);
});

test("two autoscalers of the same pods stop until one goes", async () => {
  const cluster = await start(anHpa(), anHpa({}, "rival"));
  await cluster.advance(30_000);
  const ambiguous =
    "ScalingActive False AmbiguousSelector: pods by selector app=web are controlled by multiple HPAs: [default/rival default/web]";
  expect([conditionsIn(cluster)[1], conditionsIn(cluster, "rival")[1]]).toEqual([ambiguous, ambiguous]);
  await cluster.call("delete", horizontalPodAutoscalers, { ...WEB, name: "rival" });
  await cluster.advance(15_000);
  expect(conditionsIn(cluster)[1]).toMatch(/^ScalingActive True/);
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
  const cluster = await start(anHpa(spec));
  cluster.interceptor.onRequest = ({ request, send, fail }) => (request.path ? fail(request.path) : send());
  await cluster.advance(15_000);
  expect(conditionsIn(cluster).at(-1)).toBe(want);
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
