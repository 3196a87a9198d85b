import { expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { definition } from "../support/definitions.ts";
import { budget, deployment, isReady, PAUSE, scriptedContainer } from "../support/objects.ts";
import { eventIn, readyPods, waitFor } from "../support/wait.ts";
import { hpa } from "./objects.ts";

// An idle pod uses less than this minimum, so that is what it is recommended.
const cluster = useSimulatedCluster({ nodes: 1, verticalMinimum: { cpu: "200m", memory: "128Mi" } });

const vpa = (
  updateMode,
  containerPolicy = { controlledResources: ["cpu"], maxAllowed: { cpu: "200m" } },
) => ({
  apiVersion: "autoscaling.k8s.io/v1",
  kind: "VerticalPodAutoscaler",
  metadata: { name: "web" },
  spec: {
    targetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
    updatePolicy: { updateMode },
    resourcePolicy: { containerPolicies: [{ containerName: "*", ...containerPolicy }] },
  },
});

const uidsOf = (pods) => pods.map(({ metadata }) => metadata.uid).sort();
const requestsOf = (pods) => pods.map(({ spec }) => spec.containers[0].resources.requests?.cpu).sort();

/** Two pods that ask for too little, and then an autoscaler that has a recommendation for them. */
async function startUndersizedPods(
  namespace,
  mode,
  { resources = { requests: { cpu: "10m" } }, others = [] } = {},
) {
  await cluster.apply(
    namespace,
    deployment("web", { replicas: 2, container: { ...PAUSE, resources } }),
    ...others,
  );
  const pods = await readyPods(cluster, namespace, 2);
  await cluster.apply(namespace, vpa(mode));
  const path = `/apis/autoscaling.k8s.io/v1/namespaces/${namespace}/verticalpodautoscalers/web`;
  await waitFor("a recommendation", async () => {
    const { status } = JSON.parse((await cluster.api.send(path)).body);
    return status?.recommendation?.containerRecommendations[0].lowerBound.cpu === "200m";
  });
  return pods;
}

const resized = (namespace) =>
  waitFor("both pods to run with the recommendation", async () => {
    const pods = await readyPods(cluster, namespace, 2);
    return pods.every(({ status }) => status.containerStatuses[0].resources.requests?.cpu === "200m") && pods;
  });

test.each([
  ["Off", ["10m", "10m", "10m"]],
  ["Initial", ["10m", "10m", "200m"]],
])("%s leaves running pods alone, and new ones get %j", async (mode, want) => {
  const namespace = mode.toLowerCase();
  const before = await startUndersizedPods(namespace, mode);
  expect(await cluster.kubectl("get", "vpa", "-n", namespace)).toMatch(
    new RegExp(`^web +${mode} +200m +True `, "m"),
  );
  await cluster.kubectl("scale", "deploy/web", "--replicas=3", "-n", namespace);
  const after = await readyPods(cluster, namespace, 3);
  expect(requestsOf(after)).toEqual(want);
  expect(uidsOf(after)).toEqual(expect.arrayContaining(uidsOf(before)));
});

test("Recreate replaces pods once their disruption budget lets it", async () => {
  const before = await startUndersizedPods("recreate", "Recreate", {
    others: [budget("web", { maxUnavailable: 0 })],
  });
  await eventIn(cluster, "recreate", { reason: "FailedEviction" });
  expect(uidsOf(await readyPods(cluster, "recreate", 2))).toEqual(uidsOf(before));
  await cluster.kubectl("delete", "pdb", "web", "-n", "recreate");
  expect(uidsOf(await resized("recreate")).filter((uid) => uidsOf(before).includes(uid))).toEqual([]);
  await eventIn(cluster, "recreate", { reason: "EvictedByVPA" });
});

test("InPlaceOrRecreate resizes pods as they run", async () => {
  const before = await startUndersizedPods("in-place", "InPlaceOrRecreate");
  const after = await resized("in-place");
  expect(uidsOf(after)).toEqual(uidsOf(before));
  expect(after.map(({ status }) => status.containerStatuses[0].restartCount)).toEqual([0, 0]);
});

test("InPlaceOrRecreate replaces pods whose QoS class would change", async () => {
  const before = await startUndersizedPods("best-effort", "InPlaceOrRecreate", { resources: {} });
  expect(uidsOf(await resized("best-effort"))).not.toContain(before[0].metadata.uid);
});

test("an OOM kill raises the memory until the pod can run", async () => {
  const container = scriptedContainer({ MEMORY: "110Mi" }, { resources: { limits: { memory: "100Mi" } } });
  const autoscaler = vpa("Recreate", { controlledResources: ["memory"] });
  autoscaler.spec.updatePolicy.minReplicas = 1;
  await cluster.apply("oom", deployment("web", { replicas: 1, container }), autoscaler);
  const { spec } = await waitFor("a larger pod", async () =>
    (await cluster.api.list("pods", "oom")).find(
      (pod) => isReady(pod) && Number(pod.spec.containers[0].resources.limits.memory) > 200 * 2 ** 20,
    ),
  );
  expect(spec.containers[0].resources.requests).toEqual(spec.containers[0].resources.limits);
});

test("warns of an HPA on the same resource, and refuses a policy that cannot be met", async () => {
  const apply = (object) => cluster.tryKubectl("apply", "-f", "-", { input: JSON.stringify(object) });
  const onCpu = hpa("web", {
    type: "Resource",
    resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 50 } },
  });
  expect((await apply(vpa("Recreate"))).stderr).toBe("");
  expect((await apply(onCpu)).stderr).toMatch(/^Warning: .* both act on the cpu of Deployment\/web/);
  await eventIn(cluster, "default", { reason: "AutoscalersConflict" });
  expect((await apply(vpa("Off", { minAllowed: { cpu: 2 }, maxAllowed: { cpu: "1" } }))).stderr).toMatch(
    /maxAllowed\[cpu\].*lower than minAllowed/,
  );
  expect((await apply(vpa("Off", { minAllowed: { cpu: "lots" } }))).stderr).toMatch(
    /minAllowed.cpu: Invalid value: "lots"/,
  );
});

test("a chart that brings the add-on's own definition installs and goes, and the objects stay", async () => {
  const addOn = definition("autoscaling.k8s.io");
  const annotations = { "api-approved.kubernetes.io": "unapproved" };
  addOn.metadata = { name: "verticalpodautoscalers.autoscaling.k8s.io", annotations };
  addOn.spec.names = { plural: "verticalpodautoscalers", kind: "VerticalPodAutoscaler" };
  await cluster.kubectl("apply", "-f", "-", { input: JSON.stringify(addOn) });
  await cluster.apply("chart", vpa("Off"));
  await cluster.kubectl("delete", "crd", addOn.metadata.name);
  expect(await cluster.kubectl("get", "vpa", "-n", "chart")).toMatch(/^web +Off /m);
});
