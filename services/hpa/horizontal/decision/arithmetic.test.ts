import { describe, expect, test } from "vitest";
import {
  APP,
  autoscaling,
  averageValue,
  behavior,
  cpuAt,
  NO_WINDOW,
  queueAt,
  times,
  utilization,
} from "../../hpa.fixtures.ts";

const total = (units) => ({ type: "total", millis: units * 1000 });
const FAILED = { type: "failed", message: "down" };
const at = (percent) => ({ metrics: [cpuAt(percent)] });
const tolerating = (side, tolerance) => ({
  behavior: behavior({ [side]: { tolerance, stabilizationWindowSeconds: 0 } }),
});
const memoryAt = (target) => ({ metrics: [{ type: "Resource", resource: { name: "memory", target } }] });
const MI = 2 ** 20 * 1000;
const cpuAndQueue = { metrics: [cpuAt(50), queueAt(averageValue("10"))] };
const value = { type: "Value", value: "10" };

describe("one pass", () => {
  // prettier-ignore
  test.each([
    ["4 pods at 90% of 70%", at(70), times(4, 90), {}, 6],
    ["4 pods at 90% of 60%", at(60), times(4, 90), {}, 6],
    ["6 pods at 75% of 70%, within the tolerance", at(70), times(6, 75), {}, 6],
    ["6 pods at 160% of 70%, up to the maximum", { ...at(70), maxReplicas: 10 }, times(6, 160), {}, 10],
    ["10 pods at 20% of 70%", at(70), times(10, 20), {}, 3],
    ["idle pods, down to the minimum", { minReplicas: 2 }, times(4, 0), {}, 2],
    ["the tolerance's upper edge", {}, times(10, 55), {}, 10],
    ["just past it", {}, times(10, 56), {}, 12],
    ["its lower edge", {}, times(10, 45), {}, 10],
    ["a fraction of a percent, which is dropped", {}, [55, 56], {}, 2],
    ["a tighter tolerance upward", tolerating("scaleUp", "10m"), times(10, 52), {}, 11],
    ["a looser tolerance downward", tolerating("scaleDown", "0.5"), times(10, 25), {}, 10],
    ["a looser tolerance downward, going up", tolerating("scaleDown", "0.5"), times(10, 60), {}, 12],

    ["three of four unready", {}, [150, ...times(3, { uses: 150, ready: false })], {}, 4],
    ["one unready pod, taken as idle going up", {}, [150, 150, 150, { uses: 900, ready: false }], {}, 8],
    ["one unready pod, left out going down", {}, [25, 25, 25, 25, { uses: 900, ready: false }], {}, 2],
    ["a Pending pod", {}, [100, { uses: null, phase: "Pending" }], {}, 2],
    ["a pod measured from before it was ready", {}, [50, { uses: 900, age: 20, changed: 10 }], {}, 2],
    ["a pod measured since it was ready", {}, [50, { uses: 150, age: 20, changed: 15 }], {}, 4],
    ["an old pod that has turned unready", {}, [50, { uses: 150, age: 400, changed: 10, ready: false }], {}, 4],
    ["an old pod that was never ready", {}, [50, { uses: 150, age: 400, ready: false }], {}, 2],
    ["failed and leaving pods", {}, [50, 50, { uses: 900, phase: "Failed" }, { uses: 900, metadata: { deletionTimestamp: "x" } }], { current: 2 }, 2],
    ["one of four without metrics, taken as busy going down", {}, [10, 10, 10, null], {}, 3],
    ["one of three without metrics, which stops the fall", {}, [10, 10, null], {}, 3],
    ["one without metrics, under a target above 100%", at(200), [20, 20, 20, null], {}, 2],
    ["one without metrics, taken as idle going up", {}, [100, 100, 100, null], {}, 6],
    ["surge pods, which all count", {}, times(5, 100), { current: 4 }, 8],
    ["surge pods that would turn a fall into a rise", {}, [...times(7, 30), null], { current: 4 }, 4],
    ["a sidecar's request", {}, times(2, { uses: 200, spec: { initContainers: [{ ...APP, restartPolicy: "Always" }, { name: "setup" }] } }), {}, 4],
    ["a pod-level request", {}, times(2, { uses: 300, spec: { resources: { requests: { cpu: "400m" } }, containers: [{ name: "app" }] } }), {}, 3],

    ["memory, for which unready pods count", memoryAt(utilization(50)), [50 * MI, { uses: 150 * MI, ready: false }], {}, 4],
    ["an average value, which needs no request", memoryAt(averageValue("10Mi")), times(2, { uses: 15 * MI, spec: { containers: [{ name: "app" }] } }), {}, 3],
    ["an average value with a pod missing", memoryAt(averageValue("10Mi")), [MI, MI, MI, null], {}, 2],
    ["a total shared among replicas", { metrics: [queueAt(averageValue("10"))] }, times(2, 0), { first: total(45) }, 5],
    ["a total against a value, by the ready pods", { metrics: [queueAt(value)] }, [0, 0, { uses: 0, ready: false }], { first: total(20) }, 4],
    ["an empty queue, down to zero", { minReplicas: 0, metrics: [queueAt(averageValue("10"))] }, [0], { first: total(0) }, 0],
    ["a shared total, up from zero", { minReplicas: 0, metrics: [queueAt(averageValue("10"))] }, [], { first: total(10) }, 1],
    ["a value, up from zero", { minReplicas: 0, metrics: [queueAt(value)] }, [], { first: total(25) }, 3],

    ["the larger of two metrics", cpuAndQueue, times(4, 10), { others: [total(60)] }, 6],
    ["a failing metric beside one that rises", cpuAndQueue, times(2, 100), { others: [FAILED] }, 4],
    ["a failing metric beside one that falls", cpuAndQueue, times(4, 10), { others: [FAILED] }, undefined],
    ["requests of zero", {}, [{ uses: 5, spec: { containers: [{ name: "app", resources: { requests: { cpu: "0" } } }] } }], {}, undefined],
    ["a count above the maximum, whatever the metrics", { maxReplicas: 3 }, times(5, 0), {}, 3],
    ["a count below the minimum", { minReplicas: 3 }, [900], {}, 3],
    ["a target scaled to zero by hand", {}, [], {}, 0],
  ])("decides on %s", (_, spec, usages, options, want) => {
    expect(autoscaling({ behavior: NO_WINDOW, ...spec }).pass(usages, options).calculation.desired).toBe(want);
  });

  test("gives a starting pod real time, whatever the speed", async () => {
    const { clock, pass } = autoscaling();
    clock.setSpeed(60);
    await clock.advance(10_000);
    expect(pass([50, { uses: 900, age: 10, changed: -8 }]).calculation.desired).toBe(2);
  });
});

describe("over time", () => {
  const policy = (type, value, periodSeconds) => ({ type, value, periodSeconds });
  const up = (scaleUp) => ({ behavior: behavior({ scaleUp }) });
  const down = (scaleDown) => ({
    behavior: behavior({ scaleDown: { stabilizationWindowSeconds: 0, ...scaleDown } }),
  });

  // Demand is the count at which the pods would be exactly on target. Passes are 15 cluster seconds apart.
  // prettier-ignore
  const cases = [
    ["doubles, to at least 4, without a behavior", {}, 1, times(5, 100), [4, 8, 16, 20, 20]],
    ["adds 4 or doubles with one", up({}), 1, times(4, 100), [5, 10, 20, 20]],
    ["climbs on after a spike without a behavior", {}, 1, [16, 1, 1, 1], [4, 8, 16, 16]],
    ["stops after a spike with one", up({}), 1, [16, 1, 1], [5, 5, 5]],
    ["falls when the last high pass leaves the window", down({ stabilizationWindowSeconds: 60 }), 4, [4, 4, 1, 1, 1, 1], [4, 4, 4, 4, 4, 1]],
    ["holds the count that it found for five minutes", {}, 4, times(21, 1), [...times(20, 4), 1]],
    ["rises only as far as the window agrees", up({ stabilizationWindowSeconds: 30 }), 2, [2, 6, 4, 6, 6], [2, 2, 4, 4, 6]],
    ["spends a policy once a period", up({ policies: [policy("Pods", 2, 30)] }), 1, times(5, 20), [3, 3, 5, 5, 7]],
    ["takes the smaller step for Min", up({ selectPolicy: "Min" }), 1, times(4, 20), [2, 4, 8, 12]],
    ["rounds a percentage down to the larger step", down({ policies: [policy("Percent", 10, 15)] }), 15, times(3, 1), [13, 11, 9]],
    ["takes the larger step down for Max", down({ policies: [policy("Percent", 50, 15), policy("Pods", 3, 15)] }), 16, times(3, 1), [8, 4, 1]],
    ["never falls when disabled", down({ selectPolicy: "Disabled" }), 4, [1, 1], [4, 4]],
  ];

  describe.each([1, 10])("at speed %d", (speed) => {
    test.each(cases)("%s", async (_, spec, start, demands, want) => {
      const { clock, pass } = autoscaling({ metrics: [queueAt(averageValue("1"))], ...spec });
      clock.setSpeed(speed);
      const counts = [start];
      for (const demand of demands) {
        counts.push(pass([], { current: counts.at(-1), first: total(demand) }).calculation.desired);
        await clock.advance(15_000 / speed);
      }
      expect(counts.slice(1)).toEqual(want);
    });
  });

  test("applies the highest recommendation of the last 300 seconds", async () => {
    const { clock, pass } = autoscaling({ metrics: [queueAt(averageValue("1"))] });
    const applied = [10];
    for (const [waitSeconds, demand] of [
      [0, 10],
      [60, 7],
      [60, 4],
      [120, 3],
      [90, 3],
      [90, 3],
    ]) {
      await clock.advance(waitSeconds * 1000);
      applied.push(pass([], { current: applied.at(-1), first: total(demand) }).calculation.desired);
    }
    expect(applied.slice(1)).toEqual([10, 10, 10, 10, 7, 3]);
  });
});
