import { formatQuantity, fromMillis, fromUnits, parseQuantity } from "#kube/quantity";
import type { Mutable, ResourceList } from "#kube/types";

const MILLI = 10n ** 6n;

export const nanosOf = (quantity = "0"): bigint => parseQuantity(quantity).nanos;
export const isWholeQuantity = (quantity: string): boolean => nanosOf(quantity) % (1000n * MILLI) === 0n;

/** Rounds quantities away from zero to three decimal places, as Kubernetes does with resources. */
export function roundUpResources(...lists: readonly (Mutable<ResourceList> | undefined)[]): void {
  for (const list of lists) {
    for (const name in list) {
      // Only these spellings can hide a finer amount.
      if (!/[un]$|[eE]-\d+$|\.\d{3}/.test(list[name] ?? "")) continue;
      const { nanos, format } = parseQuantity(list[name] ?? "0");
      if (nanos % MILLI === 0n) continue;
      const millis = (nanos + (nanos < 0n ? 1n - MILLI : MILLI - 1n)) / MILLI;
      list[name] = formatQuantity({ nanos: millis * MILLI, format });
    }
  }
}

export const isEmpty = (map: object = {}): boolean => Object.keys(map).length === 0;

/** Merges resource lists. The first list that names a resource wins. Returns undefined if all are empty. */
export function firstStated(
  ...lists: readonly (ResourceList | undefined)[]
): Mutable<ResourceList> | undefined {
  const joined = Object.fromEntries(lists.toReversed().flatMap((list = {}) => Object.entries(list)));
  return isEmpty(joined) ? undefined : joined;
}

/** Prints an amount of `#kube/pod-resources`. */
export const formatAmount = (name: string, amount: number): string =>
  name === "cpu" ? fromMillis(amount) : fromUnits(amount);
