import fc from "fast-check";
import { expect, test } from "vitest";
import { formatGoDuration, parseGoDuration } from "./go-duration.ts";

test.each(
  Object.entries({
    0: 0,
    "1m30s": 90_000,
    "5ms": 5,
    ".5s": 500,
    "1.1h": 3_960_000,
    "1.001s": 1001,
    "250µs": 0.25,
  }),
)("reads %s as %d ms", (text, want) => {
  expect(parseGoDuration(text)).toBe(want);
});

test.each(["", "5", "s", "1d", "5 s", "-5s", "5s!", "x5s", "1m30"])("refuses %j", (text) => {
  expect(parseGoDuration(text)).toBeUndefined();
});

test.each(
  Object.entries({ "0s": 0, "250ms": 250, "1s": 999.6, "1.5s": 1500, "5m0s": 300_000, "1h0m1s": 3_601_000 }),
)("writes %s for %d ms", (want, ms) => {
  expect(formatGoDuration(ms)).toBe(want);
});

test("reads back what it writes", () => {
  fc.assert(
    fc.property(fc.nat(1e9), (ms) => parseGoDuration(formatGoDuration(ms)) === ms),
    { seed: 1, numRuns: 500 },
  );
});
