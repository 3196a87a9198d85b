/** A map that forgets its least recently set entry once it is full. */
export class RecentMap<V> {
  private readonly entries = new Map<string, V>();
  /** Kept from one eviction to the next: a new iterator would step over every key deleted so far. */
  private oldestFirst: Iterator<string> | undefined;

  constructor(private readonly capacity: number) {}

  get(key: string): V | undefined {
    return this.entries.get(key);
  }

  set(key: string, value: V): void {
    // A Map keeps insertion order, so its first key is the one least recently set.
    this.entries.delete(key);
    this.entries.set(key, value);
    if (this.entries.size <= this.capacity) {
      // An iterator that stands still would keep every table that the Map outgrows.
      this.oldestFirst = undefined;
      return;
    }
    this.oldestFirst ??= this.entries.keys();
    this.entries.delete(this.oldestFirst.next().value as string);
  }

  delete(key: string): void {
    this.entries.delete(key);
  }
}
