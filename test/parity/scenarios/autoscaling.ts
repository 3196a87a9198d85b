import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { object, workload } from "./objects.ts";

const HPAS = "horizontalPodAutoscalers";
const SETTINGS = { follow: [HPAS, "replicaSets"], trace: [HPAS], timers: "cluster" };
const hpa = (s) => s.get(HPAS, "web");
const QUEUE = {
  type: "External",
  external: { metric: { name: "queue" }, target: { type: "AverageValue", averageValue: "10" } },
};

/** Creates a ReplicaSet and an HPA whose target is 10 of the queue's length for each replica. */
async function autoscale(s, replicas, queue, spec) {
  if (queue !== undefined) await s.target.setMetric(s.namespace, "queue", queue);
  await s.create(workload("replicaSets", { replicas }));
  await s.until(() => s.get("replicaSets", "web")?.status.replicas === replicas);
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web" };
  await s.create(
    object(HPAS, "web", { spec: { scaleTargetRef, maxReplicas: 10, metrics: [QUEUE], ...spec } }),
  );
  await s.until(() => conditionOf(hpa(s), "AbleToScale"));
}

async function settlesAt(s, replicas) {
  await s.until(
    () => hpa(s).status.currentReplicas === replicas && hpa(s).status.desiredReplicas === replicas,
  );
  await s.idle(16);
  await s.snapshot(HPAS);
}

const scales = (from, queue, to, spec) => async (s) => {
  await autoscale(s, from, queue, spec);
  await settlesAt(s, to);
};

export default [
  ...group(
    { ...SETTINGS, metrics: true },
    {
      "without a behavior it at most doubles": scales(1, 500, 10),
      "with a behavior it adds four or doubles": scales(1, 500, 10, {
        behavior: { scaleDown: { selectPolicy: "Max" } },
      }),
      "the ratio rounds up": scales(4, 51, 6),
      "a small excess is tolerated": scales(4, 43, 4),
      "scaling up can be disabled": scales(2, 90, 2, { behavior: { scaleUp: { selectPolicy: "Disabled" } } }),
      "too many replicas are cut to the maximum": scales(5, 30, 3, { maxReplicas: 3 }),
      "too few replicas are raised to the minimum": scales(1, 5, 3, { minReplicas: 3 }),
      "with no window it scales down at once": scales(4, 10, 1, {
        behavior: { scaleDown: { stabilizationWindowSeconds: 0 } },
      }),
      async "the window delays scaling down"(s) {
        await autoscale(s, 4, 10, { behavior: { scaleDown: { stabilizationWindowSeconds: 40 } } });
        await s.time("the window", () => hpa(s).status.desiredReplicas === 1, 5);
        await settlesAt(s, 1);
      },
    },
  ),
  ...group(SETTINGS, {
    async "a target at zero is left alone"(s) {
      await autoscale(s, 0);
      await s.snapshot(HPAS);
    },
    async "a missing target is reported"(s) {
      await autoscale(s, 1, undefined, {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "absent" },
      });
      await s.snapshot(HPAS);
    },
  }),
];
