/** Adds to a count. A count that comes to zero is dropped, so a tally holds only what is there. */
export function addTo<K>(tally: Map<K, number>, key: K, amount: number): void {
  const total = (tally.get(key) ?? 0) + amount;
  if (total === 0) tally.delete(key);
  else tally.set(key, total);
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
