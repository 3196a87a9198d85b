import { expect, test } from "vitest";
import { TimeSeries } from "./time-series.ts";

test("a series keeps only changes, and the value that held when its window begins", () => {
  const series = new TimeSeries();
  series.record("a", 1, { value: 3 });
  series.record("a", 2, { value: 3 });
  series.record("a", 3, { value: 4 });
  series.record("a", 1000, { value: undefined });
  expect(series.since(2, "a", "value")).toEqual([
    [1, 3],
    [3, 4],
    [1000, null],
  ]);
  series.forgetBefore(100);
  expect(series.since(0, "a", "value")).toEqual([
    [3, 4],
    [1000, null],
  ]);
  series.forgetBefore(1100);
  expect(series.since(0, "a", "value")).toEqual([]);
});
