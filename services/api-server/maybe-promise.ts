// Steps of a write that usually finish at once, but may wait. They cost a promise only when they do wait.

export type MaybePromise<T> = T | Promise<T>;

/** Calls `next` with the value: at once, unless the value is a promise. */
export const andThen = <A, B>(
  value: MaybePromise<A>,
  next: (value: A) => MaybePromise<B>,
): MaybePromise<B> => (value instanceof Promise ? value.then(next) : next(value));

/** Visits each item after the visit of the one before it has finished. */
export function forEachInOrder<T>(
  items: readonly T[],
  visit: (item: T) => MaybePromise<void>,
  start = 0,
): MaybePromise<void> {
  for (let index = start; index < items.length; index++) {
    const visited = visit(items[index] as T);
    if (visited instanceof Promise) return visited.then(() => forEachInOrder(items, visit, index + 1));
  }
  return undefined;
}
