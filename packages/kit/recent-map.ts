/** A map that forgets its least recently set entry once it is full. */
export class RecentMap<V> {
  private readonly entries = new Map<string, V>();

  constructor(private readonly capacity: number) {}

  get(key: string): V | undefined {
    return this.entries.get(key);
  }

  set(key: string, value: V): void {
    // A Map keeps insertion order, so its first key is the one least recently set.
    this.entries.delete(key);
    this.entries.set(key, value);
    const [oldest = key] = this.entries.keys();
    if (this.entries.size > this.capacity) this.entries.delete(oldest);
  }
}
