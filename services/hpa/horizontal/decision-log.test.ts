import { expect, test } from "vitest";
import { describeDecision } from "#diagnosis/hpa-decision-text";
import { DecisionLog } from "./decision-log.ts";
import { autoscaling, averageValue, cpuAt, queueAt, times } from "../hpa.fixtures.ts";

const CPU = "cpu resource utilization (percentage of request)";
const total = (millis) => ({ type: "total", millis });

// prettier-ignore
test.each([
  ["a limited rise", {}, times(2, 400), {}, "2 → 4: 16 proposed, held back by the scale-up limit", [
    `${CPU}: 400% ÷ target 50% = 8 (2 pods counted); ceil(8 × 2) = 16`,
    "held back by the scale-up limit: 4",
  ]],
  ["a fall that the window holds", {}, times(4, 10), {}, "stays at 4: 1 proposed, held by the scale-down stabilization window", [
    `${CPU}: 10% ÷ target 50% = 0.2 (4 pods counted); ceil(0.2 × 4) = 1`,
    "the stabilization window makes it 4: the highest recommendation of the last 5m is 4, made just now",
  ]],
  ["pods set aside", {}, [200, null, { uses: 9, ready: false }], {}, "3 → 4: 200% against a target of 50%", [
    `${CPU}: 200% ÷ target 50% = 4 (1 pod counted, 1 unready, 1 without metrics), or 1.32 with those set aside; ceil(1.32 × 3) = 4`,
  ]],
  ["two metrics", { metrics: [cpuAt(50), queueAt(averageValue("30"))] }, times(2, 52), { others: [total(82_500)] }, "2 → 3: 41.25 a pod against a target of 30 a pod", [
    `${CPU}: 52% ÷ target 50% = 1.04 (2 pods counted); within the tolerance (0.9 to 1.1), so 2`,
    "external metric queue: 41.25 a pod ÷ target 30 a pod = 1.375; ceil(1.375 × 2) = 3",
    "the largest proposal is 3",
  ]],
  ["a count out of range", { maxReplicas: 2 }, times(3, 50), {}, "3 → 2: capped by maxReplicas", []],
  ["a scale that cannot be set", {}, [100], { error: "no" }, "stays at 1: the HPA controller was unable to update the target scale: no", [
    `${CPU}: 100% ÷ target 50% = 2 (1 pod counted); ceil(2 × 1) = 2`,
  ]],
])("puts into words %s", (_, spec, usages, options, summary, steps) => {
  expect(describeDecision(autoscaling(spec).pass(usages, options).calculation)).toEqual({ summary, steps });
});

test.each([
  ["scaleDown", 100, 10, 8, "makes it 8: the highest recommendation of the last 2m is 8, made 30s ago"],
  ["scaleUp", 50, 100, 4, "makes it 4: the lowest recommendation of the last 2m is 4, made 30s ago"],
])(
  "names the recommendation by which a %s window holds the count",
  async (direction, before, after, count, text) => {
    const hpa = autoscaling({ behavior: { [direction]: { stabilizationWindowSeconds: 120 } } });
    hpa.pass(times(4, before));
    await hpa.clock.advance(15_000);
    hpa.pass(times(count, after));
    await hpa.clock.advance(15_000);
    expect(describeDecision(hpa.pass(times(count, after)).calculation).steps.at(-1)).toContain(text);
  },
);

const passAt = (atMs, name = "web", namespace = "default") => ({ atMs, namespace, name });

test("finds passes by autoscaler and time, oldest first", () => {
  const log = new DecisionLog();
  for (const record of [passAt(1), passAt(2, "db"), passAt(3, "web", "other"), passAt(4)]) log.add(record);
  const found = (filter) => log.find(filter).map(({ atMs }) => atMs);
  expect(found({})).toEqual([1, 2, 3, 4]);
  expect(found({ namespace: "default", name: "web" })).toEqual([1, 4]);
  expect(found({ namespace: "default", sinceMs: 1 })).toEqual([2, 4]);
  expect(found({ last: 1 })).toEqual([2, 3, 4]);
  log.forget("default/web");
  expect(found({})).toEqual([2, 3]);
});

test("keeps only the latest passes, and fewer of each when there are many autoscalers", () => {
  const log = new DecisionLog();
  for (let atMs = 1; atMs <= 500; atMs++) log.add(passAt(atMs));
  expect(log.find({})[0].atMs).toBe(21);
  for (let index = 1; index < 1000; index++) log.add(passAt(0, `other-${index}`));
  log.add(passAt(501));
  expect(log.find({ name: "web" })).toHaveLength(20);
});
