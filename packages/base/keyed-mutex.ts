import { TransientMap } from "./transient-map.ts";

/** Runs the work for each key one piece at a time, in the order asked. A failure does not hold up later work. */
export class KeyedMutex {
  private readonly lastByKey = new TransientMap<string, Promise<unknown>>();

  /** Work with different keys does not wait for each other. */
  async runExclusive<T>(work: () => T | Promise<T>, key = ""): Promise<T> {
    const result = (this.lastByKey.get(key) ?? Promise.resolve()).then(work, work);
    this.lastByKey.set(key, result);
    try {
      return await result;
    } finally {
      if (this.lastByKey.get(key) === result) this.lastByKey.delete(key);
    }
  }
}
