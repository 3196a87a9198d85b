import { expect, test } from "vitest";
import { aRecordedPod, aTimeline } from "#record/timeline.fixtures";
import { hostDelayMs } from "./host-delay.ts";

const SIX_MINUTES = { fromMs: 0, toMs: 360_000 };
const occupied = (delayMs = 0) => [{ ...SIX_MINUTES, delayMs, stallMs: 0, contentionMs: 180_000 }];
/** A reading for each of the six minutes' seconds, with the container's CPU and its waits in some of them. */
const usageOf = (starvedAt) =>
  Array.from({ length: 360 }, (_, second) => ({
    atMs: 1000 * (second + 1),
    overMs: 1000,
    cpuMillis: 500,
    starvedMillis: starvedAt(second),
  }));
const running = (name, starvedAt) => aRecordedPod(name, "n1", { 0: "ready" }, { usage: usageOf(starvedAt) });

test.each([
  ["nothing waited", occupied(), [running("a", () => 0)], 0],
  ["a pod only woke a little late", occupied(), [running("a", () => 40)], 0],
  ["the components waited", occupied(36_000), [], 36_000],
  [
    "two pods had half a CPU throughout",
    occupied(36_000),
    ["a", "b"].map((name) => running(name, () => 500)),
    180_000,
  ],
  [
    "two pods waited at different times, each at some point within two seconds",
    occupied(),
    [
      running("a", (second) => (second === 10 ? 500 : 0)),
      running("b", (second) => (second === 20 ? 500 : 0)),
    ],
    2000,
  ],
  ["a container was never created", occupied(), [aRecordedPod("a", "n1", { 5: "starting" })], 5000],
  ["a pod was never scheduled", occupied(), [aRecordedPod("a", "n1", { 5: "pending" })], 0],
  ["the record has only an estimate", [{ ...SIX_MINUTES, delayMs: 9000, stallMs: 0 }], [], 9000],
])("the delay of six minutes with no CPU free, when %s", (_, host, pods, wantedMs) => {
  expect(hostDelayMs(aTimeline({ host, pods }), SIX_MINUTES)).toBeCloseTo(wantedMs);
});

test("a short window may hold all the waits that a reading reports", () => {
  const pods = [running("a", (second) => (second === 10 ? 200 : 0))];
  const timeline = aTimeline({ host: occupied(), pods });
  expect(hostDelayMs(timeline, { fromMs: 9100, toMs: 9800 })).toBeCloseTo(200);
  expect(hostDelayMs(timeline, { fromMs: 9100, toMs: 9800 }, [])).toBe(0);
});
