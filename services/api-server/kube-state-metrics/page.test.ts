import { expect, test } from "vitest";
import { runToEnd } from "#base/time-slicer";
import { aNode, aPod, CREATED_AT, storedObject } from "#kube/objects.fixtures";
import * as resources from "#kube/resources";
import { statePage } from "./page.ts";

const { deployments, horizontalPodAutoscalers, jobs, leases, resourceQuotas } = resources;

function pageOf(objects, maxSeries) {
  const kindOf = (id) => Object.values(resources).find((resource) => resource.id === id).kind;
  const objectsOf = (id) => ({ list: () => objects.filter(({ kind }) => kind === kindOf(id)) });
  return runToEnd(statePage(objectsOf, Date.parse(CREATED_AT) + 7000, maxSeries)).replace(
    /namespace="default",|,uid="[^"]*"/g,
    "",
  );
}

const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
const cpu = (side, averageUtilization) => ({ resource: { name: "cpu", [side]: { averageUtilization } } });

test.each([
  [
    aPod("a", {
      spec: {
        nodeName: "n",
        containers: [{ name: "app", resources: { limits: { cpu: "250m", "example.com/gpu": "1" } } }],
      },
      status: {
        ...ready,
        containerStatuses: [{ name: "app", restartCount: 2, state: { waiting: { reason: 'a"\\\nb' } } }],
      },
    }),
    'kube_pod_container_resource_limits{pod="a",container="app",node="n",resource="cpu",unit="core"} 0.25',
    'kube_pod_container_resource_limits{pod="a",container="app",node="n",resource="example_com_gpu",unit="integer"} 1',
    'kube_pod_container_status_restarts_total{pod="a",container="app"} 2',
    'kube_pod_container_status_waiting_reason{pod="a",container="app",reason="a\\"\\\\\\nb"} 1',
    'kube_pod_status_phase{pod="a",phase="Pending"} 0',
    'kube_pod_status_ready{pod="a",condition="true"} 1',
  ],
  [
    aNode("n", {
      status: { allocatable: { memory: "4Gi" }, conditions: [{ type: "Ready", status: "Unknown" }] },
    }),
    'kube_node_status_allocatable{node="n",resource="memory",unit="byte"} 4294967296',
    'kube_node_status_condition{node="n",condition="Ready",status="unknown"} 1',
  ],
  [
    storedObject(deployments, "web", {
      metadata: { generation: 5 },
      spec: { replicas: 3, strategy: { rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } } },
      status: { observedGeneration: 3 },
    }),
    'kube_deployment_spec_strategy_rollingupdate_max_surge{deployment="web"} 1',
    'kube_deployment_spec_strategy_rollingupdate_max_unavailable{deployment="web"} 0',
    'kube_deployment_status_replicas_available{deployment="web"} 0',
    'kubedrill_generation_lag{kind="Deployment",name="web"} 2',
  ],
  [
    storedObject(horizontalPodAutoscalers, "h", {
      spec: { scaleTargetRef: {}, metrics: [cpu("target", 50)] },
      status: { currentMetrics: [{ type: "" }, cpu("current", 80)] },
    }),
    'kube_horizontalpodautoscaler_spec_target_metric{horizontalpodautoscaler="h",metric_name="cpu",metric_target_type="utilization"} 50',
    'kube_horizontalpodautoscaler_status_target_metric{horizontalpodautoscaler="h",metric_name="cpu",metric_target_type="utilization"} 80',
  ],
  [storedObject(jobs, "j", { spec: {}, status: { active: 2 } }), 'kube_job_status_active{job_name="j"} 2'],
  [
    storedObject(resourceQuotas, "q", { spec: {}, status: { used: { "requests.cpu": "1500m" } } }),
    'kube_resourcequota{resourcequota="q",resource="requests.cpu",type="used"} 1.5',
  ],
  [
    storedObject(leases, "n", {
      metadata: { namespace: "kube-node-lease" },
      spec: { renewTime: CREATED_AT },
    }),
    'kubedrill_node_heartbeat_age_seconds{node="n"} 7',
  ],
])("the series of a $kind", (object, ...lines) => {
  const page = pageOf([object]).split("\n");
  expect(lines.filter((line) => !page.includes(line))).toEqual([]);
});

test("over the bound, troubled pods keep their series, totals stay whole, and the page says so", () => {
  const pending = aPod("pending", { status: { phase: "Pending" } });
  const page = pageOf([...["a", "b", "c"].map((name) => aPod(name, { status: ready })), pending], 40);
  expect(page.match(/(?<=^kube_pod_info\{pod=")\w+/gm)).toEqual(["pending", "a"]);
  expect(page).toContain('kubedrill_metrics_omitted_objects{kind="Pod"} 2\n');
  expect(page).toContain('kubedrill_pods{phase="Running"} 3\n');
});

test("the page is rendered an object at a time, from the objects that there were at its start", () => {
  const stored = ["a", "b", "c"].map((name) => aPod(name, { status: ready }));
  const steps = statePage((id) => ({ list: () => (id === "pods" ? [...stored] : []) }), 0);
  const { value: firstCost } = steps.next();
  stored.length = 0;
  const page = runToEnd(steps);
  expect(page.match(/^kube_pod_/gm)).toHaveLength(3 * firstCost);
  expect(page).toContain("kubedrill_ready_pods 3\n");
});
