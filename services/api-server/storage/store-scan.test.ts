import { expect, test } from "vitest";
import { inWholeRevisions } from "./store-client.ts";
import { scan } from "./store-scan.ts";

const KEYS = Array.from({ length: 4500 }, (_, n) => `k/${String(n).padStart(4, "0")}`);
const BOUNDS = { key: Buffer.from("k/"), rangeEnd: Buffer.from("k0"), revision: 7 };

/** Makes a store that times out on a reply of more than that many values. */
function storeOf(maxValues) {
  const replies = [];
  const range = async ({ key, rangeEnd, limit, keysOnly, revision }) => {
    const [from, to] = [key, rangeEnd].map(String);
    const all = KEYS.filter((each) => each >= from && each < to);
    const kvs = all.slice(0, limit).map((each) => ({ key: Buffer.from(each), value: keysOnly ? "" : "v" }));
    if (!keysOnly && kvs.length > maxValues) throw new Error("no answer");
    replies.push({ revision, values: keysOnly ? 0 : kvs.length });
    return { kvs, more: all.length > limit };
  };
  return { range, replies };
}

async function collect(generator) {
  const all = [];
  for await (const each of generator) all.push(each);
  return all;
}

test.each([
  [Infinity, 32],
  [10, 8],
])("a store that can send %d values gives each once, at one revision, %d at a time", async (limit, most) => {
  const store = storeOf(limit);
  const kvs = (await collect(scan(store, BOUNDS))).flat();
  expect(kvs.map(({ key, value }) => `${key}=${value}`)).toEqual(KEYS.map((key) => `${key}=v`));
  expect(Math.max(...store.replies.map(({ values }) => values))).toBe(most);
  expect(new Set(store.replies.map(({ revision }) => revision))).toEqual(new Set([7]));
});

test("a store that cannot send even one value fails the scan", async () => {
  await expect(collect(scan(storeOf(0), BOUNDS))).rejects.toThrow("no answer");
});

test("a watch's fragments are passed on only as far as their revisions are whole", async () => {
  const reply = (fragment, ...revisions) => ({
    fragment,
    events: revisions.map((modRevision) => ({ kv: { modRevision } })),
  });
  const replies = [reply(true, 1, 2), reply(true, 2), reply(true, 2, 3), reply(false, 3, 4), reply(true, 5)];
  const passed = await collect(inWholeRevisions(replies));
  expect(passed.map(({ events }) => events.map(({ kv }) => kv.modRevision))).toEqual([
    [1],
    [],
    [2, 2, 2],
    [3, 3, 4],
    [],
  ]);
});
