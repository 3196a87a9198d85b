/** A binary heap from which any item can also be removed. */
export class Heap<T> {
  private readonly items: T[] = [];
  private readonly positions = new Map<T, number>();

  /** The item that compares lowest comes out first. */
  constructor(private readonly compare: (a: T, b: T) => number) {}

  get size(): number {
    return this.items.length;
  }

  peek(): T | undefined {
    return this.items[0];
  }

  add(item: T): void {
    this.settle(item, this.items.push(item) - 1);
  }

  delete(item: T): void {
    const position = this.positions.get(item);
    if (position === undefined) return;
    this.positions.delete(item);
    const last = this.items.pop() as T;
    if (last !== item) this.settle(last, position);
  }

  /** Moves the hole at `start` up or down until the item belongs in it. */
  private settle(item: T, start: number): void {
    let hole = start;
    const fillFrom = (position: number): void => {
      this.put(this.at(position), hole);
      hole = position;
    };
    while (hole > 0 && this.compare(item, this.at((hole - 1) >> 1)) < 0) fillFrom((hole - 1) >> 1);
    for (let child = 2 * hole + 1; child < this.size; child = 2 * hole + 1) {
      if (child + 1 < this.size && this.compare(this.at(child + 1), this.at(child)) < 0) child += 1;
      if (this.compare(this.at(child), item) >= 0) break;
      fillFrom(child);
    }
    this.put(item, hole);
  }

  private at(position: number): T {
    return this.items[position] as T;
  }

  private put(item: T, position: number): void {
    this.items[position] = item;
    this.positions.set(item, position);
  }
}
