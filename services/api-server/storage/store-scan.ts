// Reads a range of the store in replies of bounded size. etcd's own limit counts keys, not bytes.
import type { KeyValue, RangeRequestInit, RangeResponse } from "#proto/etcd";
import type { Store } from "./store-client.ts";

const KEYS_PER_PAGE = 2000;
/** How many values a page asks for. At the largest size, 1.5 MiB, they make a reply of 48 MiB. */
const VALUES_PER_PAGE = 32;

type Bounds = Required<Pick<RangeRequestInit, "key" | "rangeEnd" | "revision">>;

/** Returns the first key that sorts after this one. */
const after = (key: Uint8Array): Buffer => Buffer.concat([key, Buffer.from([0])]);

/** Pages through ranges. A page that fails may have been too slow for its size, so it and all later ones are halved. */
class RangePager {
  constructor(
    private readonly store: Pick<Store, "range">,
    public limit: number,
  ) {}

  async *pages(request: RangeRequestInit): AsyncGenerator<KeyValue[]> {
    for (let { key } = request; ;) {
      const { kvs, more } = await this.page({ ...request, key });
      const last = kvs.at(-1);
      if (!last) return;
      yield kvs;
      if (!more) return;
      key = after(last.key);
    }
  }

  private async page(request: RangeRequestInit): Promise<RangeResponse> {
    for (; ; this.limit = Math.ceil(this.limit / 2)) {
      try {
        return await this.store.range({ ...request, limit: this.limit });
      } catch (error) {
        if (this.limit === 1) throw error;
      }
    }
  }
}

/**
 * Yields every value in the range at one revision, in order. A store counts all the keys of a range to answer for one
 * page of it, so the keys are listed first, and each page of values asks only for its own.
 */
export async function* scan(store: Pick<Store, "range">, bounds: Bounds): AsyncGenerator<KeyValue[]> {
  const values = new RangePager(store, VALUES_PER_PAGE);
  for await (const keys of new RangePager(store, KEYS_PER_PAGE).pages({ ...bounds, keysOnly: true })) {
    while (keys.length > 0) {
      const run = keys.splice(0, values.limit);
      const first = run[0] as KeyValue;
      const last = run.at(-1) as KeyValue;
      yield* values.pages({ key: first.key, rangeEnd: after(last.key), revision: bounds.revision });
    }
  }
}
