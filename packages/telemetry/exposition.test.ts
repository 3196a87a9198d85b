import { expect, test } from "vitest";
import { labelAdder, linesByFamily, parseSample, samplesNamed } from "./exposition.ts";

test.each([
  ["up 1", {}, 1],
  [String.raw`up{path="/a}\"b\n",code="200",} 1e3 1700000000000`, { path: '/a}"b\n', code: "200" }, 1000],
  ['up{le="+Inf"} +Inf', { le: "+Inf" }, Infinity],
  ["up -Inf", {}, -Infinity],
  ["up NaN", {}, NaN],
])("parses %s", (line, labels, value) => {
  expect(parseSample(line)).toMatchObject({ name: "up", labels, value });
});

test.each(["<html>", "up1", "a b", 'a{b="c} 1', "# TYPE a gauge"])("%s is no sample", (line) => {
  expect(parseSample(line)).toBeUndefined();
});

test("finds a metric's samples by its whole name, with labels or without", () => {
  const page = '# TYPE wait gauge\nwait 1\nwait{a="b"} 2\nwait_sum 3\n';
  expect(samplesNamed(page, "wait").map(({ value }) => value)).toEqual([1, 2]);
});

test("groups lines under the family that was last described", () => {
  const page = "# HELP a A.\n# TYPE a histogram\na_sum 1\n# a comment\na_count 2\n\n# TYPE b gauge\nb 3\n";
  expect(Object.fromEntries(linesByFamily(page))).toEqual({
    a: { header: ["# HELP a A.", "# TYPE a histogram"], samples: ["a_sum 1", "a_count 2"] },
    b: { header: ["# TYPE b gauge"], samples: ["b 3"] },
  });
});

test.each([
  ["a 1", 'a{node="n"} 1'],
  ['a{x="{ }"} 1', 'a{node="n",x="{ }"} 1'],
  ['a{x="y",node="own"} 1', 'a{x="y",node="own"} 1'],
])("adds a label to %s", (line, want) => {
  expect(labelAdder({ node: "n" })(line)).toBe(want);
});
