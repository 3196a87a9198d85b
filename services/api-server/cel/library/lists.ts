// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/lists.go, and ext/sets.go in google/cel-go.
import type { CelValue } from "@bufbuild/cel";
import { ANY, BOOL, func, INT, LIST, method } from "../overloads.ts";
import { callStandard, equal, includes } from "../values.ts";

type Items = readonly CelValue[];

const isLess = (a: CelValue, b: CelValue): boolean => callStandard("_<_", a, b) === true;

function extreme(name: string, items: Items, beats: typeof isLess): CelValue {
  if (items.length === 0) throw new Error(`${name} called on empty list`);
  return items.reduce((best, item) => (beats(item, best) ? item : best));
}

const containsAll = (items: Items, wanted: Items): boolean => wanted.every((item) => includes(items, item));

export const LIST_FUNCTIONS = [
  method("isSorted", [LIST], BOOL, (items) =>
    items.slice(1).every((item, at) => !isLess(item, items[at] ?? null)),
  ),
  method("sum", [LIST], ANY, (items) =>
    items.length === 0 ? 0n : items.reduce((sum, item) => callStandard("_+_", sum, item)),
  ),
  method("min", [LIST], ANY, (items) => extreme("min", items, isLess)),
  method("max", [LIST], ANY, (items) => extreme("max", items, (a, b) => isLess(b, a))),
  method("indexOf", [LIST, ANY], INT, (items, wanted) =>
    BigInt(items.findIndex((item) => equal(item, wanted))),
  ),
  method("lastIndexOf", [LIST, ANY], INT, (items, wanted) =>
    BigInt(items.findLastIndex((item) => equal(item, wanted))),
  ),
  func("sets.contains", [LIST, LIST], BOOL, containsAll),
  func("sets.equivalent", [LIST, LIST], BOOL, (a, b) => containsAll(a, b) && containsAll(b, a)),
  func("sets.intersects", [LIST, LIST], BOOL, (a, b) => a.some((item) => includes(b, item))),
];
