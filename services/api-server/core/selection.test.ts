import fc from "fast-check";
import { expect, test } from "vitest";
import { ApiError } from "#kube/api-error";
import { formatSelector, matchesSelector, meetsRequirement } from "#kube/selectors";
import { parseLabelSelector } from "./label-selector.ts";
import { parseFieldSelector } from "./selection.ts";

const matches = (text, labels) => parseLabelSelector(text).every((each) => meetsRequirement(each, labels));

test.each([
  ["", true],
  ["app=web", true],
  [" app == web , tier ", true],
  ["app!=web", false],
  ["missing!=web", true],
  ["app in (db, web),tier notin (1)", true],
  ["!app", false],
  ["empty=", true],
  ["empty in ()", true],
  ["tier>1,tier<3", true],
  ["example.com/in", false],
])("the label selector %j gives %s", (text, want) => {
  expect(matches(text, { app: "web", tier: "2", empty: "" })).toBe(want);
});

test.each(["a b", "a=b=c", "a,", "a in b", "a in (b", "!a=b", "-a", "a=-", "a>x"])("refuses %j", (text) => {
  expect(() => parseLabelSelector(text)).toThrow("unable to parse requirement");
});

test("a printed selector selects what the selector does", () => {
  const word = fc.constantFrom("a", "b", "in");
  const labels = fc.dictionary(word, word);
  const values = fc.array(word, { minLength: 1, maxLength: 2 });
  const operator = fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist");
  const matchExpressions = fc.array(fc.record({ key: word, operator, values }), { maxLength: 2 });
  const property = fc.property(
    fc.record({ matchLabels: labels, matchExpressions }),
    labels,
    (selector, given) => {
      expect(matches(formatSelector(selector), given)).toBe(matchesSelector(selector, given));
    },
  );
  fc.assert(property, { seed: 1 });
});

test("reads field selectors with empty and escaped values", () => {
  expect(parseFieldSelector(String.raw`a=,b!=1,c==x\,y\=z`)).toEqual([
    { field: "a", value: "", equal: true },
    { field: "b", value: "1", equal: false },
    { field: "c", value: "x,y=z", equal: true },
  ]);
});

test("any text is a selector or a 400", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a!=(),<> \\", " in ") });
  const property = fc.property(
    text,
    fc.constantFrom(parseLabelSelector, parseFieldSelector),
    (given, parse) => {
      try {
        return Array.isArray(parse(given));
      } catch (error) {
        return error instanceof ApiError && error.code === 400;
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});
