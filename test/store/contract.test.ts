// What a client may rely on. Every case runs on etcd-store and on real etcd.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CompareResult, CompareTarget, EventType, SortOrder, SortTarget, WatchFilter } from "#proto/etcd";
import { provideTool } from "#toolbox/provide";
import { RpcCode } from "#transport/rpc";
import { suiteFolder } from "../support/folders.ts";
import { startEtcd, startStore } from "../support/servers.ts";
import { clientOf, under } from "./client.ts";

const servers = [
  { name: "etcd-store", start: startStore },
  { name: "real etcd", start: async (directory) => startEtcd(await provideTool("etcd"), directory) },
];

const put = (key, value = "v") => ({ requestPut: { key, value } });
const keysOf = ({ kvs = [] }) => kvs.map(({ key }) => key);
const stored = (key, value, createRevision, modRevision, version) => ({
  key,
  value,
  createRevision,
  modRevision,
  version,
});
const refusal = (code, text) => ({ code, message: `etcdserver: ${text}` });
const COMPACTED = refusal(RpcCode.OUT_OF_RANGE, "mvcc: required revision has been compacted");
const FUTURE = refusal(RpcCode.OUT_OF_RANGE, "mvcc: required revision is a future revision");

describe.each(servers)("$name", ({ start }) => {
  const folder = suiteFolder();
  let server, kv;
  beforeAll(async () => {
    server = await start(folder);
    kv = clientOf(server.rpc);
  });
  afterAll(() => server?.kill());
  const watch = () => {
    const stream = kv.watch();
    onTestFinished(stream.close);
    return stream;
  };

  test("starts empty at revision 1", async () => {
    expect(await kv.range({ key: "\0", rangeEnd: "\0" })).toEqual({ revision: 1 });
  });

  test("counts a key's versions, and starts again after a deletion", async () => {
    const r = await kv.put("life", "a");
    expect(await kv.putRequest({ key: "life", value: "b", prevKv: true })).toEqual({
      revision: r + 1,
      prevKv: stored("life", "a", r, r, 1),
    });
    expect(await kv.deleteRange({ key: "life", prevKv: true })).toEqual({
      revision: r + 2,
      deleted: 1,
      prevKvs: [stored("life", "b", r, r + 1, 2)],
    });
    expect(await kv.deleteRange({ key: "life" })).toEqual({ revision: r + 2 });
    await kv.put("life", "c");
    await kv.putRequest({ key: "life", ignoreValue: true });
    expect((await kv.range({ key: "life" })).kvs).toEqual([stored("life", "c", r + 3, r + 4, 2)]);
    expect((await kv.range({ key: "life", revision: r })).kvs).toEqual([stored("life", "a", r, r, 1)]);
    expect(await kv.range({ key: "life", revision: r + 2 })).toEqual({ revision: r + 4 });
  });

  test("orders keys by their bytes, and keeps long keys and empty values", async () => {
    const keys = [
      "bytes/\0",
      "bytes/a",
      "bytes/a\0",
      `bytes/${"k".repeat(5000)}`,
      "bytes/\x80",
      "bytes/\xff",
    ];
    for (const key of keys.toReversed()) await kv.put(key, "");
    expect(keysOf(await kv.range(under("bytes")))).toEqual(keys);
    expect(keysOf(await kv.range({ key: "bytes/a" }))).toEqual(["bytes/a"]);
    expect(keysOf(await kv.range({ key: "bytes/z", rangeEnd: "bytes/a" }))).toEqual([]);
  });

  test("pages, counts, sorts and filters a range", async () => {
    const r = await kv.put("r/b", "3");
    await kv.put("r/c", "1");
    await kv.put("r/a", "2");
    await kv.put("r/b", "3");
    const range = (options) => kv.range({ ...under("r"), ...options });
    const order = async (options) => keysOf(await range(options)).join(" ");

    expect(await range({ limit: 1, keysOnly: true })).toEqual({
      revision: r + 3,
      count: 3,
      more: true,
      kvs: [{ key: "r/a", createRevision: r + 2, modRevision: r + 2, version: 1 }],
    });
    expect((await range({ limit: 3 })).more).toBeUndefined();
    expect(await range({ countOnly: true })).toEqual({ revision: r + 3, count: 3 });
    expect(await order({ sortOrder: SortOrder.DESCEND, limit: 2 })).toBe("r/c r/b");
    expect(await order({ sortTarget: SortTarget.BY_CREATE })).toBe("r/b r/c r/a");
    expect(await order({ sortTarget: SortTarget.BY_VALUE })).toBe("r/c r/a r/b");
    expect(await order({ sortTarget: SortTarget.BY_MOD, sortOrder: SortOrder.DESCEND })).toBe("r/b r/a r/c");
    expect(await order({ minModRevision: r + 2 })).toBe("r/a r/b");
    expect(await order({ maxCreateRevision: r + 1 })).toBe("r/b r/c");
  });

  test("compares versions, revisions and values, of one key or of a range", async () => {
    const r = await kv.put("c/1", "m");
    await kv.put("c/2", "m");
    const { VERSION, CREATE, MOD, VALUE } = CompareTarget;
    const { GREATER, LESS, NOT_EQUAL } = CompareResult;
    const cases = [
      [true, { key: "c/1", target: MOD, modRevision: r }],
      [false, { key: "c/1", target: MOD, modRevision: r + 1 }],
      [true, { key: "c/none", target: MOD, modRevision: 0 }],
      [false, { key: "c/1", target: CREATE, createRevision: 0 }],
      [true, { key: "c/1", target: VERSION, result: GREATER, version: 0 }],
      [true, { key: "c/1", target: VALUE, result: LESS, value: "n" }],
      [false, { key: "c/none", target: VALUE, result: NOT_EQUAL, value: "n" }],
      [true, { ...under("c"), target: VALUE, value: "m" }],
      [false, { ...under("c"), target: MOD, result: LESS, modRevision: r + 1 }],
    ];
    for (const [want, compare] of cases) {
      expect((await kv.txn({ compare: [compare] })).succeeded ?? false, JSON.stringify(compare)).toBe(want);
    }
  });

  test("runs a branch under one revision; its reads see its writes, its comparisons do not", async () => {
    const r = await kv.put("t/old", "x");
    const absent = { key: "t/a", target: CompareTarget.CREATE, createRevision: 0 };
    const txn = {
      compare: [absent],
      success: [
        put("t/a"),
        { requestTxn: { compare: [absent], success: [{ requestDeleteRange: { key: "t/old" } }] } },
        { requestRange: under("t") },
      ],
      failure: [{ requestRange: { key: "t/a", countOnly: true } }],
    };
    const revision = r + 1;
    expect(await kv.txn(txn)).toEqual({
      revision,
      succeeded: true,
      responses: [
        { responsePut: { revision } },
        { responseTxn: { succeeded: true, responses: [{ responseDeleteRange: { revision, deleted: 1 } }] } },
        { responseRange: { revision, count: 1, kvs: [stored("t/a", "v", revision, revision, 1)] } },
      ],
    });
    expect(await kv.txn(txn)).toEqual({ revision, responses: [{ responseRange: { revision, count: 1 } }] });
  });

  test("lets one of many racing writers win", async () => {
    const modRevision = await kv.put("race", "start");
    const compare = [{ key: "race", target: CompareTarget.MOD, modRevision }];
    const results = await Promise.all(
      Array.from({ length: 50 }, (_, n) => kv.txn({ compare, success: [put("race", `${n}`)] })),
    );
    expect(results.filter(({ succeeded }) => succeeded)).toHaveLength(1);
  });

  const invalid = (text) => refusal(RpcCode.INVALID_ARGUMENT, text);
  test.each([
    ["no key", [put("")], invalid("key is not provided")],
    ["a key put twice", [put("x"), put("x")], invalid("duplicate key given in txn request")],
    [
      "a key put and deleted",
      [put("x/1"), { requestDeleteRange: under("x") }],
      invalid("duplicate key given in txn request"),
    ],
    [
      "129 operations",
      Array.from({ length: 128 }, (_, n) => put(`x${n}`)),
      invalid("too many operations in txn request"),
    ],
    ["1.6 MiB", [put("x", Buffer.alloc(1.6 * 2 ** 20))], invalid("request is too large")],
    [
      "keeping a value that is not there",
      [{ requestPut: { key: "x", ignoreValue: true } }],
      invalid("key not found"),
    ],
    [
      "keeping and giving a value",
      [{ requestPut: { key: "x", value: "v", ignoreValue: true } }],
      invalid("value is provided"),
    ],
    [
      "an unknown lease",
      [{ requestPut: { key: "x", lease: 7 } }],
      refusal(RpcCode.NOT_FOUND, "requested lease not found"),
    ],
    ["a future read", [{ requestRange: { key: "x", revision: 1e9 } }], FUTURE],
  ])("refuses a whole transaction for %s", async (_, ops, error) => {
    const before = await kv.range({ key: "untouched" });
    await expect(kv.txn({ success: [put("untouched"), ...ops] })).rejects.toMatchObject(error);
    expect(await kv.range({ key: "untouched" })).toEqual({ revision: before.revision });
  });

  test("watches from a past revision into the present, with previous values", async () => {
    const r = await kv.put("w/a", "1");
    await kv.put("elsewhere", "1");
    await kv.put("w/a", "2");
    const stream = watch();
    expect(await stream.create({ ...under("w"), startRevision: r, prevKv: true })).toEqual({
      revision: r + 2,
      created: true,
    });
    await kv.deleteRange(under("w"));
    const [first, second] = [stored("w/a", "1", r, r, 1), stored("w/a", "2", r, r + 2, 2)];
    expect(await stream.events(3)).toEqual([
      { kv: first },
      { kv: second, prevKv: first },
      { type: EventType.DELETE, kv: { key: "w/a", modRevision: r + 3 }, prevKv: second },
    ]);
  });

  test("watches from now or from a future revision, with filters", async () => {
    const r = await kv.put("f", "before");
    const [deletions, later] = [watch(), watch()];
    await deletions.create({ key: "f", filters: [WatchFilter.NOPUT] });
    await later.create({ key: "f", startRevision: r + 2, filters: [WatchFilter.NODELETE] });
    await kv.put("f", "early");
    await kv.deleteRange({ key: "f" });
    await kv.put("f", "late");
    expect(await deletions.events(1)).toMatchObject([{ type: EventType.DELETE, kv: { modRevision: r + 2 } }]);
    expect(await later.events(1)).toMatchObject([{ kv: { value: "late" } }]);
  });

  test("numbers, refuses and cancels watchers, and reports progress", async () => {
    const stream = watch();
    await stream.create({ key: "ids/0" });
    expect(await stream.create({ key: "ids/1" })).toMatchObject({ watchId: 1, created: true });
    expect(await stream.create({ key: "ids/9", watchId: 9 })).toMatchObject({ watchId: 9, created: true });
    expect(await stream.create({ key: "ids/9", watchId: 9 })).toMatchObject({
      watchId: -1,
      canceled: true,
      cancelReason: "mvcc: duplicate watch ID provided on the WatchStream",
    });
    expect(await stream.create({ key: "b", rangeEnd: "a" })).toMatchObject({
      canceled: true,
      cancelReason: "mvcc: watcher range is empty",
    });
    expect(await stream.ask({ cancelRequest: { watchId: 1 } })).toMatchObject({ watchId: 1, canceled: true });
    await kv.put("ids/1", "unseen");
    const revision = await kv.put("ids/9", "seen");
    expect(await stream.next()).toMatchObject({ watchId: 9, events: [{ kv: { value: "seen" } }] });
    expect(await stream.ask({ progressRequest: {} })).toEqual({ watchId: -1, revision });
  });

  test("gives a reader that comes late every event in order, and never splits a revision", async () => {
    const stream = watch();
    await stream.create(under("many"));
    const value = Buffer.alloc(4096);
    const keys = Array.from({ length: 30 }, (_, t) => Array.from({ length: 70 }, (_, n) => `many/${t}-${n}`));
    for (const group of keys) await kv.txn({ success: group.map((key) => put(key, value)) });
    const seen = [];
    while (seen.length < 2100) {
      const { events } = await stream.next();
      expect(events.length % 70).toBe(0);
      seen.push(...events.map((event) => event.kv.key));
    }
    expect(seen).toEqual(keys.flat());
  });

  test("compaction ends reads and watches below its revision, and no others", async () => {
    const r = await kv.put("k/kept", "old");
    await kv.put("k/gone", "1");
    await kv.deleteRange({ key: "k/gone" });
    await kv.put("k/new", "1");
    await kv.put("k/kept", "new");
    expect(await kv.compact({ revision: r + 3, physical: true })).toEqual({ revision: r + 4 });

    expect((await kv.range({ ...under("k"), revision: r + 3 })).kvs).toMatchObject([
      { key: "k/kept", value: "old" },
      { key: "k/new" },
    ]);
    await expect(kv.range({ key: "k/kept", revision: r + 2 })).rejects.toMatchObject(COMPACTED);
    await expect(kv.compact({ revision: r + 3 })).rejects.toMatchObject(COMPACTED);
    await expect(kv.compact({ revision: r + 5 })).rejects.toMatchObject(FUTURE);

    const [tooOld, oldest] = [watch(), watch()];
    expect(await tooOld.create({ ...under("k"), startRevision: r + 2 })).toMatchObject({ created: true });
    expect(await tooOld.next()).toMatchObject({ canceled: true, compactRevision: r + 3 });
    await oldest.create({ ...under("k"), startRevision: r + 3 });
    expect((await oldest.events(2)).map((event) => event.kv.key)).toEqual(["k/new", "k/kept"]);
  });
});
