import fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalQuantity,
  storedQuantity,
  compareQuantities,
  formatQuantity,
  fromMillis,
  fromUnits,
  parseQuantity,
  QuantityError,
  toMillis,
  toUnits,
} from "./quantity.ts";

// What Kubernetes 1.34 stores for each.
const STORED = `
  0Mi=0 1000=1k 1000m=1 1024=1024 1.5=1500m 0.1=100m .5=500m 0.0001=100u 1500k=1500k 1E=1E
  1.5Gi=1536Mi 0.5Mi=512Ki 1.0Gi=1Gi 1024Mi=1Gi 1000Ki=1000Ki 1.1Ki=1126400m 0.5Ki=512 0.001Ki=1024m
  1e3=1e3 1e4=10e3 1.5e3=1500 1e-3=1e-3 129e6=129e6
  0.1n=1n 1.0000000001=1000000001n 9Ei=9223372036854775807 m=0 .=0`;
const pairsIn = (text) =>
  text
    .trim()
    .split(/\s+/)
    .map((pair) => pair.split("="));

test.each(pairsIn(STORED))("%s is stored as %s", (given, want) => {
  expect(canonicalQuantity(given)).toBe(want);
});

// Kubernetes keeps these as typed. One spelling an amount lets objects be compared as JSON.
test.each(pairsIn("1.500=1500m +1=1 01=1 1.=1 1E3=1e3 1e0=1 1.234k=1234"))(
  "%s is respelt %s",
  (given, want) => {
    expect(canonicalQuantity(given)).toBe(want);
  },
);

test.each([
  [
    "must match the regular expression",
    ["", "1 Gi", "1gb", "1Mb", "1e1.5", "1.2.3", "0x10", "9".repeat(1001)],
  ],
  ["unable to parse quantity's suffix", ["1K", "1e", "--1", "1ki", "1mi", "1Ki5", "1e999999999"]],
])("refuses with: %s", (message, texts) => {
  for (const text of texts) {
    expect(() => parseQuantity(text), text).toThrow(message);
    expect(() => parseQuantity(text), text).toThrow(QuantityError);
  }
});

test("formatting loses nothing", () => {
  const scale = fc.constantFrom(1n, 10n ** 6n, 10n ** 9n, 2n ** 20n * 10n ** 9n);
  const format = fc.constantFrom("decimal", "binary", "exponent");
  const property = fc.property(fc.integer(), scale, format, (amount, by, format) => {
    const nanos = BigInt(amount) * by;
    return parseQuantity(formatQuantity({ nanos, format })).nanos === nanos;
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("converts, rounding away from zero", () => {
  expect(["2", "0.25", "100u", "-100u", undefined].map((text) => toMillis(text))).toEqual([
    2000, 250, 1, -1, 0,
  ]);
  expect(["1Ki", "1k", "1m", "2"].map((text) => toUnits(text))).toEqual([1024, 1000, 1, 2]);
  expect([fromMillis(2000), fromMillis(199.6), fromUnits(2 ** 27), fromUnits(1000)]).toEqual([
    "2",
    "200m",
    "128Mi",
    "1k",
  ]);
});

test.each([
  ["1Gi", "1G", 1],
  ["500m", "0.5", 0],
  ["9007199254740992", "9007199254740993", -1],
])("compares %s with %s exactly", (a, b, want) => {
  expect(compareQuantities(a, b)).toBe(want);
});

test.each(pairsIn("1.500=1.500 +5Mi=+5Mi 01=01 1E3=1E3 1.000=1 1024Ki=1Mi 12E2=1200 .5=500m 0e0=0"))(
  "the API server gives %s back as %s",
  (given, want) => expect(storedQuantity(given)).toBe(want),
);
