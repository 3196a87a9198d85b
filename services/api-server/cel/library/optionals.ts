// CEL's optional values. `or`, `orValue`, `optMap` and `optFlatMap` are macros, in ../syntax.ts.
import { isCelList, isCelMap, isCelUint, type CelValue } from "@bufbuild/cel";
import { ANY, BOOL, func, LIST, method, OpaqueType, opaqueValueOf } from "../overloads.ts";
import { equal } from "../values.ts";

export const OPTIONAL = new OpaqueType<CelValue | undefined>("optional_type", {
  equals: (a, b) => (a === undefined || b === undefined ? a === b : equal(a, b)),
});

function isZero(value: CelValue): boolean {
  if (opaqueValueOf(value)) return false;
  if (isCelList(value) || isCelMap(value)) return value.size === 0;
  if (value instanceof Uint8Array) return value.length === 0;
  return !(isCelUint(value) ? value.value : value);
}

function valuesOf(optionals: readonly CelValue[]): CelValue[] {
  if (!optionals.every((item) => OPTIONAL.accepts(item))) throw new Error("no such overload");
  return optionals.map((item) => OPTIONAL.unwrap(item)).filter((value) => value !== undefined);
}

export const OPTIONAL_FUNCTIONS = [
  func("optional.of", [ANY], OPTIONAL, (value) => value),
  func("optional.ofNonZeroValue", [ANY], OPTIONAL, (value) => (isZero(value) ? undefined : value)),
  func("optional.none", [], OPTIONAL, () => undefined),
  func("optional.unwrap", [LIST], LIST, valuesOf),
  method("unwrapOpt", [LIST], LIST, valuesOf),
  method("hasValue", [OPTIONAL], BOOL, (value) => value !== undefined),
  method("value", [OPTIONAL], ANY, (value) => {
    if (value === undefined) throw new Error("optional.none() dereference");
    return value;
  }),
  method("first", [LIST], OPTIONAL, (items) => items[0]),
  method("last", [LIST], OPTIONAL, (items) => items.at(-1)),
];
