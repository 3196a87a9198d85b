import { expect, test } from "vitest";
import { aRecordedLoad, aRecordedPod, aTimeline } from "#record/timeline.fixtures";
import { loadStepOf } from "./observations.ts";

const window = { fromMs: 0, toMs: 10_000 };

test.each([
  ["nothing waited", 0, {}, false],
  ["only the components waited", 0, { delayMs: 5000 }, false],
  ["the container and the load generator each waited 1 ms", 100, { requestDelayMs: 1000 }, false],
  ["the container waited 3 ms", 300, {}, true],
  ["the load generator waited 3 ms", 0, { requestDelayMs: 3000 }, true],
  ["the host stalled", 0, { stallMs: 200 }, true],
])("requests of 10 ms with no CPU free, where %s", (_, starvedMillis, delays, isHostBusy) => {
  const usage = [{ atMs: 10_000, overMs: 10_000, cpuMillis: 200, starvedMillis, memoryBytes: 1 }];
  const [container] = aRecordedPod("a", "n1", { 0: "ready" }, { usage }).containers;
  const host = [{ ...window, delayMs: 0, stallMs: 0, requestDelayMs: 0, contentionMs: 5000, ...delays }];
  const step = loadStepOf(aTimeline({ host }), container, aRecordedLoad(10), {
    ...window,
    ratePerSecond: 100,
  });
  expect(step).toMatchObject({ isSaturated: false, isHostBusy });
});
