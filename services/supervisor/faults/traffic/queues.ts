/** The queues of one kind in one network namespace. The caller numbers them from 1, and makes one call at a time. */
export interface Queues<Settings> {
  add(queues: ReadonlyMap<number, Settings>): Promise<void>;
  /** Also removes what a failed `add` left. `isLast` says that no queue remains, so that what they shared can go too. */
  remove(numbers: readonly number[], isLast: boolean): Promise<void>;
}

interface Entry<Settings> {
  readonly number: number;
  readonly settings: Settings;
  /** Set once no packet is sent to the queue: the time by which it will be empty. */
  emptyAtMs?: number;
}

export interface QueueTraits<Settings> {
  readonly keyOf: (settings: Settings) => string;
  /** The longest that a packet can stay in a queue. */
  readonly drainMs: (settings: Settings) => number;
  readonly maxCount: number;
}

/** Numbers queues, makes those that are needed, and keeps each until the packets in it have left. */
export class QueueSet<Settings> {
  private readonly entries = new Map<string, Entry<Settings>>();

  constructor(
    private readonly queues: Queues<Settings>,
    private readonly traits: QueueTraits<Settings>,
  ) {}

  get size(): number {
    return this.entries.size;
  }

  /** The time at which `removeEmpty` next has something to do. */
  get nextEmptyAtMs(): number {
    return Math.min(...[...this.entries.values()].map(({ emptyAtMs }) => emptyAtMs ?? Infinity));
  }

  numberOf(settings: Settings): number {
    const entry = this.entries.get(this.traits.keyOf(settings));
    if (!entry) throw new Error("a queue is used before it is made");
    return entry.number;
  }

  async ensure(wanted: readonly Settings[]): Promise<void> {
    const { keyOf, maxCount } = this.traits;
    const taken = new Set([...this.entries.values()].map(({ number }) => number));
    const added = new Map<number, Settings>();
    let number = 0;
    for (const settings of wanted) {
      if (this.entries.has(keyOf(settings))) continue;
      do number++;
      while (taken.has(number));
      if (number > maxCount) throw new Error(`they overlap in more than ${maxCount} ways`);
      this.entries.set(keyOf(settings), { number, settings });
      added.set(number, settings);
    }
    if (added.size > 0) await this.queues.add(added);
  }

  /** Notes that from now on only these queues are sent packets. */
  keepOnly(wanted: readonly Settings[], nowMs: number): void {
    const keys = new Set(wanted.map(this.traits.keyOf));
    for (const [key, entry] of this.entries) {
      entry.emptyAtMs = keys.has(key)
        ? undefined
        : (entry.emptyAtMs ?? nowMs + this.traits.drainMs(entry.settings));
    }
  }

  /** At a time of Infinity it removes every queue. */
  async removeEmpty(nowMs: number): Promise<void> {
    const empty = [...this.entries].filter(([, { emptyAtMs }]) => (emptyAtMs ?? Infinity) <= nowMs);
    for (const [key] of empty) this.entries.delete(key);
    const numbers = empty.map(([, { number }]) => number);
    if (numbers.length > 0) await this.queues.remove(numbers, this.entries.size === 0);
  }
}
