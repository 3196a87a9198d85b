// Counts the cost of the expression that is being evaluated. The units are Kubernetes', and the prices are close to
// those in staging/src/k8s.io/apiserver/pkg/cel/library/cost.go.
import { isCelList, type CelValue } from "@bufbuild/cel";
import { COST_LIMIT_EXCEEDED, MAX_EXPRESSION_COST } from "../cel-engine.ts";

export const COST_PER_CHARACTER = 0.1;
export const COST_PER_PATTERN_CHARACTER = 0.25;
const AUTHORIZATION_COST = 350_000;
/** The reads of the accumulator and the test that each turn of a loop makes. */
const LOOP_STEP_COST = 3;

/** Evaluation is synchronous, so one counter serves all expressions. */
let spent = 0;

/** Adds to the cost, and throws once it is over the limit. From then on every call fails, which ends all loops. */
export function spend(cost: number): void {
  spent += cost;
  if (spent > MAX_EXPRESSION_COST) throw new Error(COST_LIMIT_EXCEEDED);
}

/** Runs an evaluation with a counter of its own, and returns its cost too. Evaluations may nest. */
export function withCost<T>(evaluate: () => T): { readonly result: T; readonly cost: number } {
  const outer = spent;
  spent = 0;
  try {
    const result = evaluate();
    return { result, cost: spent };
  } finally {
    spent = outer;
  }
}

const lengthOf = (value: CelValue | undefined): number =>
  typeof value === "string" || value instanceof Uint8Array ? value.length : 0;

const sizeOf = (value: CelValue | undefined): number => (isCelList(value) ? value.size : 0);

type Price = (args: readonly CelValue[]) => number;

const traversal: Price = (args) =>
  args.reduce<number>((sum, arg) => sum + lengthOf(arg) * COST_PER_CHARACTER + sizeOf(arg), 0);

const comparison: Price = ([a, b]) => Math.min(lengthOf(a), lengthOf(b)) * COST_PER_CHARACTER;

const search: Price = ([text, pattern]) =>
  Math.ceil((lengthOf(text) + 1) * COST_PER_CHARACTER) *
  Math.ceil(lengthOf(pattern) * COST_PER_PATTERN_CHARACTER);

const allPairs: Price = ([a, b]) => sizeOf(a) * sizeOf(b);

const constant: Price = () => 0;

const PRICES = new Map<string, Price>([
  ...["@select", "@has", "@index", "@optSelect", "@optIndex", "@append", "size", "dyn", "type"].map(
    (name) => [name, constant] as const,
  ),
  ...["_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "startsWith", "endsWith"].map(
    (name) => [name, comparison] as const,
  ),
  ...["matches", "find", "findAll"].map((name) => [name, search] as const),
  ...["sets.contains", "sets.equivalent", "sets.intersects"].map((name) => [name, allPairs] as const),
  ["@step", () => LOOP_STEP_COST],
  ["check", () => AUTHORIZATION_COST],
  // These two can build a text far longer than their arguments, so they pay for the longest before they start.
  [
    "replace",
    ([text, old, replacement]) =>
      (lengthOf(text) / Math.max(1, lengthOf(old)) + 1) *
      Math.max(lengthOf(old), lengthOf(replacement), 1) *
      COST_PER_CHARACTER,
  ],
  [
    "join",
    ([list, separator]) =>
      (isCelList(list) ? traversal([...list]) : 0) + sizeOf(list) * lengthOf(separator) * COST_PER_CHARACTER,
  ],
]);

/** Returns the price of a function. A method's receiver is its first argument. */
export function priceOf(name: string): Price {
  const price = PRICES.get(name) ?? traversal;
  return (args) => Math.max(1, price(args));
}
