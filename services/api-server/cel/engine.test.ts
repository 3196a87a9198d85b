// Results are compared with Kubernetes' own in test/parity. These are the cases that it has no answer for.
import fc from "fast-check";
import { expect, test } from "vitest";
import { COST_LIMIT_EXCEEDED, DYN } from "../cel-engine.ts";
import { celEngine } from "./engine.ts";

function run(expression, json = {}, schema = undefined) {
  const type = schema ? celEngine.typeOfSchema(schema, false) : DYN;
  const program = celEngine.compile(expression, { self: type });
  if ("error" in program) return program;
  return program.run({ self: celEngine.converter()(json, schema) }, { remaining: Infinity });
}

const range = (length) => Array.from({ length }, (_item, index) => index);

test.each([
  ["nested loops", "self.all(a, self.all(b, self.all(c, true))) || true", range(200)],
  ["a text that doubles", `[self]${".map(s, s + s)".repeat(40)}.size() == 1`, "ab"],
  ["a list that doubles", `[self]${".map(l, l + l)".repeat(40)}.size() == 1`, [1]],
  ["a replacement that squares a text", "self.replace('a', self).size() > 0", "a".repeat(100_000)],
  ["a join that squares a text", "self.split('').join(self).size() > 0", "a".repeat(100_000)],
  [
    "a comparison of values that share their parts",
    `[[1]]${".map(l, [l, l])".repeat(40)} == [[1]]${".map(l, [l, l])".repeat(40)}`,
    {},
  ],
])("the cost limit stops %s", (_name, expression, self) => {
  expect(run(expression, self)).toEqual({ error: COST_LIMIT_EXCEEDED });
});

test("a long list is mapped and filtered within the limit", () => {
  expect(run("self.map(n, n * 2).filter(n, n % 4 == 0).size() == 10000", range(20_000))).toEqual({
    value: true,
  });
});

test("a pattern takes linear time", () => {
  expect(run("self.matches('^(a+)+$')", `${"a".repeat(5000)}!`)).toEqual({ value: false });
});

test.each([
  ["has(self.constructor) || has(self.__proto__) || 'toString' in self", {}, false],
  ["self.constructor == 1 && self['__proto__'] == 2", JSON.parse('{"constructor": 1, "__proto__": 2}'), true],
  ["has(self.a) && self.a == null && 'a' in self", { a: null }, true],
  ["has(self.list[0].a) && !has(self.list[0].b)", { list: [{ a: 1 }] }, true],
  [String.raw`r'\' + '.?' + "[?" == '\\.?[?' // .? in a comment`, {}, true],
  ["self.a ? [1] == [2] : self.?b.hasValue()", { a: false, b: 1 }, true],
  ["[1, 2].all(i, v, [3].all(i, w, i == 0 && w > v))", {}, true],
])("%s", (expression, self, value) => {
  expect(run(expression, self)).toEqual({ value });
});

test.each([
  ["self.a +", "Syntax error"],
  ["size(self, ?self)", "unexpected '?'"],
  ["constructor == 1", "undeclared reference to 'constructor'"],
  ["Widget{a: 1}", "undeclared reference to 'Widget'"],
  [`${"(".repeat(20_000)}1${")".repeat(20_000)}`, "ERROR"],
  ["1".repeat(100_001), "more than 100000 characters"],
])("case %# does not compile", (expression, error) => {
  expect(run(expression).error).toContain(error);
});

test("a field that the schema only preserves cannot be read", () => {
  const schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  expect(run("self.a == 1", { a: 1 }, schema).error).toContain("undefined field 'a'");
});

test("any run of tokens gives a value or an error, and never throws", () => {
  const tokens =
    "self . .? [ [? ] ( ) { } , : ? a 1 'x' null + == in && has all( map( optMap( orValue( transformMap( size quantity".split(
      " ",
    );
  const expressions = fc
    .array(fc.constantFrom(...tokens), { minLength: 1, maxLength: 9 })
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(expressions, (expression) => {
      expect(Object.keys(run(expression, { a: [1] }))[0]).toMatch(/^(value|error)$/);
    }),
    { numRuns: 500 },
  );
});
