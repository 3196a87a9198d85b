import { expect, test } from "vitest";
import { align, axisTop, formatTime, formatValue, ticksThatFit, timeTicks, valueAt } from "./scales.ts";

test("aligns series on the span, carrying values forward and keeping gaps", () => {
  const series = [
    {
      label: "before the span",
      points: [
        [-5, 3],
        [40, 4],
        [200, 9],
      ],
    },
    {
      label: "with a gap",
      points: [
        [10, 1],
        [20, null],
        [40, 2],
      ],
    },
  ];
  expect(align(series, { fromMs: 0, toMs: 100 })).toEqual([
    [0, 10, 20, 21, 40, 100],
    [3, 3, 3, 3, 4, 4],
    [null, 1, 1, null, 2, 2],
  ]);
  expect([5, 10, 25, 500].map((atMs) => valueAt(series[1].points, atMs))).toEqual([null, 1, null, 2]);
});

test.each([
  [0, "count", 2],
  [5, "count", 6],
  [81, "perSecond", 100],
  [0.5, "share", 0.6],
  [100 * 2 ** 20, "bytes", 128 * 2 ** 20],
])("an axis for %d (%s) ends at %d", (largest, unit, top) => {
  expect(axisTop(largest, unit)).toBeCloseTo(top);
});

test("formats values and times", () => {
  expect([
    formatValue(2150, "ms"),
    formatValue(1.5 * 2 ** 30, "bytes"),
    formatValue(12345, "perSecond"),
  ]).toEqual(["2.15 s", "1.5Gi", "12345/s"]);
  expect([formatTime(66_990, 1000, { tenths: true }), formatTime(0, 3000)]).toEqual(["1:05.9", "-0:03"]);
});

test("ticks fall on round times from the origin, and are few however long the span", () => {
  expect(timeTicks({ fromMs: 1500, toMs: 31_000 }, 500, 4)).toEqual([10_500, 20_500, 30_500]);
  expect(timeTicks({ fromMs: 0, toMs: 8e15 }).length).toBeLessThanOrEqual(11);
});

test.each([
  [20, 1000, ["0:00", "0:02", "0:04", "0:06", "0:08", "0:10", "0:12", "0:14", "0:16", "0:18"]],
  [20, 200, ["0:00", "0:05", "0:10", "0:15"]],
  [3 * 86_400, 320, ["0:00", "1d 0:00:00", "2d 0:00:00"]],
  [20, 0, []],
])("an axis of %d s and %d pixels has only the labels that fit", (seconds, width, labels) => {
  const ticks = ticksThatFit({ fromMs: 0, toMs: seconds * 1000 }, 0, width);
  expect(ticks.map((atMs) => formatTime(atMs, 0))).toEqual(labels);
});
