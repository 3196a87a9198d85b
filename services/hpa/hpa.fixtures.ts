import { FakeClock } from "#base/fake-clock";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { horizontalPodAutoscalers } from "#kube/resources";
import { afterRescale, decide } from "./horizontal/decision/decide.ts";

/** The timestamp that many seconds before a FakeClock starts. */
export const ago = (seconds) => new Date(new FakeClock().now().epochMs - seconds * 1000).toISOString();

export const utilization = (averageUtilization) => ({ type: "Utilization", averageUtilization });
export const averageValue = (value) => ({ type: "AverageValue", averageValue: value });
export const cpuAt = (percent) => ({
  type: "Resource",
  resource: { name: "cpu", target: utilization(percent) },
});
export const queueAt = (target) => ({ type: "External", external: { metric: { name: "queue" }, target } });

/** An HPA's `behavior`, with the API server's defaults filled in. */
export const behavior = ({ scaleUp, scaleDown } = {}) => {
  const doubling = { type: "Percent", value: 100, periodSeconds: 15 };
  const fourPods = { type: "Pods", value: 4, periodSeconds: 15 };
  return {
    scaleUp: {
      stabilizationWindowSeconds: 0,
      selectPolicy: "Max",
      policies: [fourPods, doubling],
      ...scaleUp,
    },
    scaleDown: { selectPolicy: "Max", policies: [doubling], ...scaleDown },
  };
};
export const NO_WINDOW = behavior({ scaleDown: { stabilizationWindowSeconds: 0 } });

export const anHpa = (spec = {}, name = "web") =>
  storedObject(horizontalPodAutoscalers, name, {
    spec: {
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
      minReplicas: 1,
      maxReplicas: 20,
      metrics: [cpuAt(50)],
      ...spec,
    },
    status: { desiredReplicas: 0 },
  });

export const APP = { name: "app", resources: { requests: { cpu: "100m", memory: "100Mi" } } };

/** A pod that requests 100m, so that its usage in millicores is also its utilization. */
export function replica(
  name,
  { ready = true, age = 60, changed = age, phase = "Running", metadata, spec } = {},
) {
  const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: ago(changed) }];
  return aPod(name, {
    metadata,
    spec: { containers: [APP], ...spec },
    status: { phase, startTime: ago(age), conditions },
  });
}

export const times = (count, usage) => Array(count).fill(usage);

/**
 * Runs the decisions of one HPA over time. A pass takes each pod's usage: a number, null for none, or `{uses,
 * ...options of replica}`. Metrics after the first take their readings from `others`.
 */
export function autoscaling(spec) {
  const clock = new FakeClock();
  let hpa = anHpa(spec);
  let history;
  const pass = (usages, { current = usages.length, others = [], first, error, selection } = {}) => {
    const described = usages.map((usage) => (typeof usage === "object" && usage ? usage : { uses: usage }));
    const pods = described.map((options, i) => replica(`web-${i}`, options));
    const sinceMs = clock.now().epochMs - 15_000;
    const samples = new Map(
      described.flatMap(({ uses }, i) => (uses === null ? [] : [[`web-${i}`, { millis: uses, sinceMs }]])),
    );
    const readings = [first ?? { type: "per-pod", samples }, ...others];
    const target = {
      type: "found",
      specReplicas: current,
      statusReplicas: current,
      selection: {
        type: "selected",
        selector: "app=web",
        pods,
        hpaKeys: ["default/web"],
        readings,
        ...selection,
      },
    };
    const decision = afterRescale(decide({ hpa, target }, history, clock.now()), error, clock.now());
    hpa = { ...hpa, status: decision.status };
    history = decision.history;
    return decision;
  };
  return { clock, pass };
}

export const conditionsOf = ({ status }) =>
  status.conditions.map(({ type, status, reason, message }) => `${type} ${status} ${reason}: ${message}`);
export const eventsOf = ({ events }) => events.map(({ reason, message }) => `${reason}: ${message}`);
