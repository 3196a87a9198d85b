import { expect, test } from "vitest";
import { bucketOfPercentile, percentile, ratio, summary } from "./statistics.ts";

test("samples become a median, a range and a ratio", () => {
  expect([summary([3, 1, 10]), summary([1, 2]), summary([1234.5]), summary([])]).toEqual([
    "3 (1–10)",
    "1.5 (1–2)",
    "1235",
    "-",
  ]);
  expect([ratio([9, 10, 50], [2]), ratio(undefined, [2]), ratio([1], [0])]).toEqual(["5×", "-", "-"]);
  expect(
    percentile(
      Array.from({ length: 100 }, (_, at) => 100 - at),
      0.99,
    ),
  ).toBe(99);
});

test("a histogram's percentile counts only what came between two pages", () => {
  const page = (quick, all) =>
    `lag_bucket{le="0.01"} ${quick}\nlag_bucket{le="0.05"} ${all}\nlag_bucket{le="+Inf"} ${all}\n`;
  expect(bucketOfPercentile(page(0, 50), page(99, 150), "lag", 0.99)).toBe(0.01);
  expect(bucketOfPercentile(page(5000, 5000), page(5098, 5100), "lag", 0.99)).toBe(0.05);
  expect(() => bucketOfPercentile(page(1, 1), page(1, 1), "lag", 0.99)).toThrow("saw nothing");
});
