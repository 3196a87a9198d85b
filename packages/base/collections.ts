/** An item for which `of` gives nothing adds nothing. */
export function sum(values: Iterable<number>): number;
export function sum<T>(items: Iterable<T>, of: (item: T) => number | undefined): number;
export function sum<T>(items: Iterable<T>, of: (item: T) => number | undefined = Number): number {
  let total = 0;
  for (const item of items) total += of(item) ?? 0;
  return total;
}

/** Node has `Map.groupBy` only from version 21. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Adds to a count. A count that comes to zero is dropped, so a tally holds only what is there. */
export function addTo<K>(tally: Map<K, number>, key: K, amount: number): void {
  const total = (tally.get(key) ?? 0) + amount;
  if (total === 0) tally.delete(key);
  else tally.set(key, total);
}

/** The index of the first item that passes, where all after it pass too. */
export function firstWhere<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Sets of values by key, with no empty set left behind. */
export class SetsByKey<V> {
  private readonly sets = new Map<string, Set<V>>();
  private readonly none: ReadonlySet<V> = new Set();

  get(key: string): ReadonlySet<V> {
    return this.sets.get(key) ?? this.none;
  }

  add(key: string, value: V): void {
    this.sets.set(key, (this.sets.get(key) ?? new Set<V>()).add(value));
  }

  delete(key: string, value: V): void {
    const set = this.sets.get(key);
    if (set?.delete(value) && set.size === 0) this.sets.delete(key);
  }
}

/** In order, each within the size unless one item alone is over it. With no items, one empty chunk. */
export function* chunksWithin<T>(
  items: readonly T[],
  maxSize: number,
  sizeOf: (item: T) => number,
): Generator<T[]> {
  let [start, total] = [0, 0];
  for (const [index, item] of items.entries()) {
    const size = sizeOf(item);
    if (index > start && total + size > maxSize) {
      yield items.slice(start, index);
      [start, total] = [index, 0];
    }
    total += size;
  }
  yield items.slice(start);
}
