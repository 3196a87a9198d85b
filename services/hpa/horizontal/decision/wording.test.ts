import { expect, test } from "vitest";
import {
  APP,
  autoscaling,
  averageValue,
  conditionsOf,
  cpuAt,
  eventsOf,
  NO_WINDOW,
  queueAt,
  times,
  utilization,
} from "../../hpa.fixtures.ts";

const CPU = "cpu resource utilization (percentage of request)";
const GOT_SCALE =
  "AbleToScale True SucceededGetScale: the HPA controller was able to get the target's current scale";
const VALID = `ScalingActive True ValidMetricFound: the HPA was able to successfully calculate a replica count from ${CPU}`;
const IN_RANGE = "ScalingLimited False DesiredWithinRange: the desired count is within the acceptable range";
const cpuStatus = (percent) => ({
  type: "Resource",
  resource: { name: "cpu", current: { averageValue: `${percent}m`, averageUtilization: percent } },
});
const withSidecar = times(2, { uses: 100, spec: { containers: [APP, { name: "sidecar" }] } });

test("a limited rise", () => {
  const decision = autoscaling().pass([500]);
  expect(conditionsOf(decision)).toEqual([
    "AbleToScale True SucceededRescale: the HPA controller was able to update the target scale to 4",
    VALID,
    "ScalingLimited True ScaleUpLimit: the desired replica count is increasing faster than the maximum scale rate",
  ]);
  expect(eventsOf(decision)).toEqual([`SuccessfulRescale: New size: 4; reason: ${CPU} above target`]);
  expect(decision.status).toMatchObject({
    currentReplicas: 1,
    desiredReplicas: 4,
    lastScaleTime: "2026-01-01T00:00:00Z",
  });
  expect(decision.calculation).toMatchObject({
    proposed: 10,
    stabilized: 10,
    desired: 4,
    limitedBy: "ScaleUpLimit",
  });
});

test("a fall, and one that the window holds back", () => {
  expect(eventsOf(autoscaling({ behavior: NO_WINDOW }).pass(times(4, 10)))).toEqual([
    "SuccessfulRescale: New size: 1; reason: All metrics below target",
  ]);
  expect(conditionsOf(autoscaling().pass(times(4, 10)))).toEqual([
    "AbleToScale True ScaleDownStabilized: recent recommendations were higher than current one, applying the highest recent recommendation",
    VALID,
    IN_RANGE,
  ]);
});

test("the status shows the measured average, and only the calculation shows why nothing happened", () => {
  const decision = autoscaling().pass([150, ...times(3, { uses: 150, ready: false })]);
  expect(decision.status.currentMetrics).toEqual([cpuStatus(150)]);
  expect(conditionsOf(decision)).toEqual([
    "AbleToScale True ReadyForNewScale: recommended size matches current size",
    VALID,
    IN_RANGE,
  ]);
  expect(decision.events).toEqual([]);
  expect(decision.calculation.metrics).toEqual([
    {
      metric: CPU,
      target: utilization(50),
      pods: { counted: 1, unready: 3, missing: 0, ignored: 0 },
      usage: { averageValue: "150m", averageUtilization: 150 },
      ratio: 3,
      adjustedRatio: 0.74,
      heldBy: "pods set aside",
      replicas: 4,
    },
  ]);
});

test("a container without a request", () => {
  const decision = autoscaling().pass(withSidecar);
  const cause = "failed to get cpu utilization: missing request for cpu in container sidecar of Pod web-0";
  expect(decision.status).toMatchObject({
    currentReplicas: 2,
    desiredReplicas: 0,
    currentMetrics: [{ type: "" }],
  });
  expect(conditionsOf(decision)).toEqual([
    GOT_SCALE,
    `ScalingActive False FailedGetResourceMetric: the HPA was unable to compute the replica count: ${cause}`,
  ]);
  expect(eventsOf(decision)).toEqual([
    `FailedGetResourceMetric: ${cause}`,
    `FailedComputeMetricsReplicas: invalid metrics (1 invalid out of 1), first error is: failed to get cpu resource metric value: ${cause}`,
  ]);
});

test("a container metric, which needs only that container's request", () => {
  const containerResource = { name: "cpu", container: "app", target: utilization(50) };
  const decision = autoscaling({ metrics: [{ type: "ContainerResource", containerResource }] }).pass(
    withSidecar,
  );
  expect(eventsOf(decision)).toEqual([
    "SuccessfulRescale: New size: 4; reason: cpu container resource utilization (percentage of request) above target",
  ]);
  expect(decision.status.currentMetrics).toEqual([
    { type: "ContainerResource", containerResource: { ...cpuStatus(100).resource, container: "app" } },
  ]);
});

test("a second metric that fails and recovers", () => {
  const { pass } = autoscaling({ behavior: NO_WINDOW, metrics: [cpuAt(50), queueAt(averageValue("10"))] });
  const cause = "unable to get external metric default/queue/nil: down";
  const others = [{ type: "failed", message: "down" }];
  const falling = pass(times(4, 10), { others });
  expect(falling.status.currentMetrics).toEqual([cpuStatus(10), { type: "" }]);
  expect(eventsOf(falling)).toEqual([
    `FailedGetExternalMetric: ${cause}`,
    `FailedComputeMetricsReplicas: invalid metrics (1 invalid out of 2), first error is: failed to get queue external metric value: failed to get queue external metric: ${cause}`,
  ]);

  const steady = pass(times(4, 50), { others });
  expect([eventsOf(steady), conditionsOf(steady)[1]]).toEqual([[`FailedGetExternalMetric: ${cause}`], VALID]);

  const recovered = pass(times(4, 10), { others: [{ type: "total", millis: 5000 }] });
  expect(recovered.status.currentMetrics[1].external).toEqual({
    metric: { name: "queue" },
    current: { averageValue: "1250m" },
  });
  expect([recovered.status.desiredReplicas, conditionsOf(recovered)[1]]).toEqual([1, VALID]);
});

test("a rescale that fails spends none of a policy", () => {
  const { pass } = autoscaling({ behavior: NO_WINDOW });
  const failed = pass([500], { error: "refused" });
  expect(eventsOf(failed)).toEqual([
    `FailedRescale: New size: 5; reason: ${CPU} above target; error: refused`,
  ]);
  expect(conditionsOf(failed)[0]).toBe(
    "AbleToScale False FailedUpdateScale: the HPA controller was unable to update the target scale: refused",
  );
  expect([failed.status.desiredReplicas, pass([500]).status.desiredReplicas]).toEqual([0, 5]);
});

test.each([
  [[], {}, "ScalingDisabled: scaling is disabled since the replica count of the target is zero"],
  [[50], { type: "no-selector" }, "InvalidSelector: the HPA target's scale is missing a selector"],
  [[{ uses: 50, ready: false }], {}, "did not receive metrics for targeted pods (pods might be unready)"],
])("scaling is inactive for pods %j and selection %j", (usages, selection, want) => {
  const [, active] = conditionsOf(autoscaling().pass(usages, { selection }));
  expect(active).toMatch(/^ScalingActive False /);
  expect(active).toContain(want);
});
