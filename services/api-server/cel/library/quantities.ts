// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/quantity.go.
import { parseQuantity } from "#kube/quantity";
import { BOOL, comparisons, DOUBLE, func, INT, method, OpaqueType, STRING, succeeds } from "../overloads.ts";

const NANOS = 10n ** 9n;

/** A quantity, in billionths. */
const QUANTITY = new OpaqueType<bigint>("kubernetes.Quantity");

const isInteger = (nanos: bigint): boolean =>
  nanos % NANOS === 0n && BigInt.asIntN(64, nanos / NANOS) === nanos / NANOS;

export const QUANTITY_FUNCTIONS = [
  func("quantity", [STRING], QUANTITY, (text) => parseQuantity(text).nanos),
  func("isQuantity", [STRING], BOOL, (text) => succeeds(() => parseQuantity(text))),
  func("sign", [QUANTITY], INT, (nanos) => BigInt(Math.sign(Number(nanos)))),
  method("isInteger", [QUANTITY], BOOL, isInteger),
  method("asInteger", [QUANTITY], INT, (nanos) => {
    if (!isInteger(nanos)) throw new Error("cannot convert value to integer");
    return nanos / NANOS;
  }),
  method("asApproximateFloat", [QUANTITY], DOUBLE, (nanos) => Number(nanos) / Number(NANOS)),
  method("add", [QUANTITY, QUANTITY], QUANTITY, (a, b) => a + b),
  method("add", [QUANTITY, INT], QUANTITY, (a, b) => a + b * NANOS),
  method("sub", [QUANTITY, QUANTITY], QUANTITY, (a, b) => a - b),
  method("sub", [QUANTITY, INT], QUANTITY, (a, b) => a - b * NANOS),
  ...comparisons(QUANTITY, (a, b) => Number(a - b)),
];
