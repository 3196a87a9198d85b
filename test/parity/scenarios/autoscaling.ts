import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/play.ts";
import { object, workload } from "./objects.ts";

const HPAS = "horizontalPodAutoscalers";
const SETTINGS = { follow: [HPAS, "replicaSets"], trace: [HPAS], timers: "cluster" };
const hpa = (s) => s.get(HPAS, "web");
const QUEUE = {
  type: "External",
  external: { metric: { name: "queue" }, target: { type: "AverageValue", averageValue: "10" } },
};

/** Each replica should have 10 of the queue. */
async function autoscale(s, replicas, queue, spec) {
  if (queue !== undefined) await s.target.setMetric(s.namespace, "queue", queue);
  await s.create(workload("replicaSets", { replicas }));
  await s.until(() => s.get("replicaSets", "web").status.replicas === replicas);
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web" };
  await s.create(
    object(HPAS, "web", { spec: { scaleTargetRef, maxReplicas: 10, metrics: [QUEUE], ...spec } }),
  );
  await s.until(() => conditionOf(hpa(s), "AbleToScale"));
}

async function restsAt(s, replicas) {
  await s.until(
    () => hpa(s).status.currentReplicas === replicas && hpa(s).status.desiredReplicas === replicas,
  );
  await s.idle(16);
  await s.see(HPAS);
}

const goes = (from, queue, to, spec) => async (s) => {
  await autoscale(s, from, queue, spec);
  await restsAt(s, to);
};

export default [
  ...group(
    { ...SETTINGS, metrics: true },
    {
      "without a behavior it at most doubles": goes(1, 500, 10),
      "with a behavior it adds four or doubles": goes(1, 500, 10, {
        behavior: { scaleDown: { selectPolicy: "Max" } },
      }),
      "the ratio rounds up": goes(4, 51, 6),
      "a small excess is tolerated": goes(4, 43, 4),
      "scaling up can be disabled": goes(2, 90, 2, { behavior: { scaleUp: { selectPolicy: "Disabled" } } }),
      "too many replicas are cut to the maximum": goes(5, 30, 3, { maxReplicas: 3 }),
      "too few replicas are raised to the minimum": goes(1, 5, 3, { minReplicas: 3 }),
      "with no window it scales down at once": goes(4, 10, 1, {
        behavior: { scaleDown: { stabilizationWindowSeconds: 0 } },
      }),
      async "the window delays scaling down"(s) {
        await autoscale(s, 4, 10, { behavior: { scaleDown: { stabilizationWindowSeconds: 40 } } });
        await s.time("the window", () => hpa(s).status.desiredReplicas === 1, 5);
        await restsAt(s, 1);
      },
    },
  ),
  ...group(SETTINGS, {
    async "a target at zero is left alone"(s) {
      await autoscale(s, 0);
      await s.see(HPAS);
    },
    async "a missing target is reported"(s) {
      await autoscale(s, 1, undefined, {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "absent" },
      });
      await s.see(HPAS);
    },
  }),
];
