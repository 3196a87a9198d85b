const DELETIONS_PER_RENEWAL = 1024;

/**
 * A map for entries that come and go by the thousand, such as requests in flight.
 *
 * Once a plain Map has grown old, V8 builds each of its later tables in the old generation, where a table that has
 * been replaced keeps its values alive until a full collection. This one is copied now and then, so it stays young.
 */
export class TransientMap<K, V> {
  private entries = new Map<K, V>();
  private deletions = 0;

  get size(): number {
    return this.entries.size;
  }

  get(key: K): V | undefined {
    return this.entries.get(key);
  }

  values(): V[] {
    return [...this.entries.values()];
  }

  set(key: K, value: V): void {
    this.entries.set(key, value);
  }

  delete(key: K): void {
    this.entries.delete(key);
    this.deletions += 1;
    if (this.deletions < DELETIONS_PER_RENEWAL + this.entries.size) return;
    this.deletions = 0;
    this.entries = new Map(this.entries);
  }

  clear(): void {
    this.entries = new Map();
  }
}
