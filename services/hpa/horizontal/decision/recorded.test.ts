// What the controller of Kubernetes 1.34 did, pass by pass, with the same specs and usage.
import { expect, test } from "vitest";
import {
  APP,
  autoscaling,
  averageValue,
  behavior,
  cpuAt,
  NO_WINDOW,
  queueAt,
  times,
} from "../../hpa.fixtures.ts";

const WINDOW_60 = { behavior: behavior({ scaleDown: { stabilizationWindowSeconds: 60 } }) };
const WITH_QUEUE = { behavior: NO_WINDOW, metrics: [cpuAt(50), queueAt(averageValue("10"))] };
const noQueue = { others: [{ type: "failed", message: "not found" }] };
const unready = { uses: 150, ready: false };
const sidecar = { uses: 100, spec: { containers: [APP, { name: "sidecar" }] } };

const RESCALED = "SucceededRescale ValidMetricFound DesiredWithinRange";
const STEADY = "ReadyForNewScale ValidMetricFound DesiredWithinRange";
const HELD = "ScaleDownStabilized ValidMetricFound DesiredWithinRange";
const LIMITED = "SucceededRescale ValidMetricFound ScaleUpLimit";
const CAPPED = "SucceededRescale ValidMetricFound TooManyReplicas";
const AT_MAXIMUM = "ReadyForNewScale ValidMetricFound TooManyReplicas";

// A pass is each pod's utilization, then the desired count and the conditions' reasons that followed.
// prettier-ignore
test.each([
  ["far above target, without a behavior", {}, [
    [times(1, 5000), 4, LIMITED], [times(4, 5000), 8, LIMITED], [times(8, 5000), 16, LIMITED],
    [times(16, 5000), 20, CAPPED], [times(20, 5000), 20, AT_MAXIMUM],
  ]],
  ["far above target, with one", WINDOW_60, [
    [times(1, 5000), 5, LIMITED], [times(5, 5000), 10, LIMITED], [times(10, 5000), 20, CAPPED], [times(20, 5000), 20, AT_MAXIMUM],
  ]],
  ["90% against 70%", { metrics: [cpuAt(70)] }, [[times(4, 90), 6, RESCALED], [times(6, 60), 6, STEADY]]],
  ["75% against 70%", { metrics: [cpuAt(70)] }, [[times(6, 75), 6, STEADY]]],
  ["a sidecar without a request", {}, [[times(2, sidecar), 0, "SucceededGetScale FailedGetResourceMetric"]]],
  ["three pods never ready", { behavior: NO_WINDOW }, [[[150, ...times(3, unready)], 4, STEADY]]],
  ["a pod without metrics", { behavior: NO_WINDOW }, [
    [[10, 10, 10, null], 3, RESCALED], [[10, 10, null], 3, STEADY], [[10, 10, null], 3, STEADY], [times(3, 10), 1, RESCALED],
  ]],
  ["a 60 s window", WINDOW_60, [
    ...times(2, [times(4, 50), 4, STEADY]), ...times(3, [times(4, 10), 4, HELD]), [times(4, 10), 1, RESCALED], [[10], 1, STEADY],
  ]],
  ["a failing metric on the way down", WITH_QUEUE, [
    ...times(3, [times(4, 10), 0, "SucceededGetScale FailedGetExternalMetric", noQueue]),
    [times(4, 10), 1, RESCALED, { others: [{ type: "total", millis: 5000 }] }],
  ]],
  ["a failing metric on the way up", WITH_QUEUE, [[times(2, 100), 4, RESCALED, noQueue], [times(4, 50), 4, STEADY, noQueue]]],
])("%s", async (_, spec, passes) => {
  const { clock, pass } = autoscaling(spec);
  for (const [usages, desired, reasons, options] of passes) {
    const { status } = pass(usages, options);
    expect([status.desiredReplicas, status.conditions.map(({ reason }) => reason).join(" ")]).toEqual([desired, reasons]);
    await clock.advance(15_000);
  }
});
