/** Adds up numbers, or what `of` gives for each item. An item for which it gives nothing counts as zero. */
export function sum(values: Iterable<number>): number;
export function sum<T>(items: Iterable<T>, of: (item: T) => number | undefined): number;
export function sum<T>(items: Iterable<T>, of: (item: T) => number | undefined = Number): number {
  let total = 0;
  for (const item of items) total += of(item) ?? 0;
  return total;
}

/** Groups items by a key, as `Map.groupBy` does from Node 21 on. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Adds to a count. A count that comes to zero is dropped, so the map holds no zeros. */
export function addTo<K>(counts: Map<K, number>, key: K, amount: number): void {
  const total = (counts.get(key) ?? 0) + amount;
  if (total === 0) counts.delete(key);
  else counts.set(key, total);
}

/** Finds by binary search the index of the first item that passes. All items after it must pass too. */
export function firstWhere<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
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

/** Splits items, in order, into chunks of at most a size. A larger item goes alone, and no items give one empty chunk. */
export function* chunksWithin<T>(
  items: readonly T[],
  maxSize: number,
  sizeOf: (item: T) => number,
): Generator<T[]> {
  let start = 0;
  let total = 0;
  for (const [index, item] of items.entries()) {
    const size = sizeOf(item);
    if (index > start && total + size > maxSize) {
      yield items.slice(start, index);
      start = index;
      total = 0;
    }
    total += size;
  }
  yield items.slice(start);
}
