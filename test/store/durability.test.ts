import { closeSync, openSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BatchService, CompareTarget } from "#proto/etcd";
import { GrpcClient } from "#transport/grpc-client";
import { RpcCode } from "#transport/rpc";
import { testFolder } from "../support/folders.ts";
import { startStore } from "../support/servers.ts";
import { smallDisk } from "../support/small-disk.ts";
import { clientOf, plain, under, wire } from "./client.ts";

const KILLS = Number(process.env.KUBEDRILL_STORE_KILLS ?? 10);
const ROUNDS_ON_FULL_DISK = Number(process.env.KUBEDRILL_STORE_FILLS ?? 3);

async function open(directory, options = {}) {
  const store = await startStore(directory, options);
  onTestFinished(store.kill);
  return { ...store, kv: clientOf(store.rpc) };
}

test("a batch gives each transaction its own revision or error, in order", async () => {
  const { rpc } = await open(testFolder());
  const create = (key) => ({
    compare: [{ key, target: CompareTarget.MOD, modRevision: 0 }],
    success: [{ requestPut: { key, value: "v" } }],
  });
  const stream = rpc.duplex(BatchService.commit);
  stream.send(wire({ txns: [create("a"), create("a"), create(""), create("b")] }));
  stream.send({ txns: [] });
  stream.send(wire({ txns: [create("c")] }));
  const answers = [];
  for await (const { outcomes } of stream.responses) if (answers.push(plain(outcomes)) === 3) break;

  const created = (revision) => ({
    response: { revision, succeeded: true, responses: [{ responsePut: { revision } }] },
  });
  const noKey = { errorCode: RpcCode.INVALID_ARGUMENT, errorMessage: "etcdserver: key is not provided" };
  expect(answers).toEqual([[created(2), { response: { revision: 2 } }, noKey, created(3)], [], [created(4)]]);
});

test("a caller without the token is refused", async () => {
  const { endpoint } = await open(testFolder());
  const stranger = new GrpcClient({ ...endpoint, token: "" });
  onTestFinished(() => stranger.close());
  await expect(clientOf(stranger).range({ key: "a" })).rejects.toMatchObject({
    code: RpcCode.UNAUTHENTICATED,
  });
});

test(`${KILLS} kills during writes and compaction lose nothing acknowledged, and split no transaction`, async () => {
  const directory = testFolder();
  const acknowledged = new Map();
  let written = 0;
  for (let round = 0; ; round++) {
    const { kv, kill } = await open(directory);
    const { kvs = [], revision } = await kv.range(under("k"));
    const found = new Map(kvs.map(({ key, modRevision }) => [key, modRevision]));
    expect([...acknowledged].filter(([key, at]) => found.get(key) !== at)).toEqual([]);
    expect(found.size).toBe(revision - 1);
    expect((await kv.range({ key: "last" })).kvs?.[0].modRevision ?? 1).toBe(revision);
    if (round === KILLS) break;

    const killAt = acknowledged.size + 20 + ((round * 37) % 100);
    const write = async () => {
      for (;;) {
        const key = `k/${written++}`;
        const success = [key, "last"].map((key) => ({ requestPut: { key, value: "x".repeat(500) } }));
        acknowledged.set(key, (await kv.txn({ success })).revision);
        if (acknowledged.size === killAt) void kill();
        if (acknowledged.size % 50 === 0) await kv.compact({ revision: acknowledged.get(key) });
      }
    };
    await Promise.allSettled(Array.from({ length: 16 }, write));
    expect(acknowledged.size).toBeGreaterThanOrEqual(killAt);
  }
});

test("with compaction the file stops growing, and a restart remembers the compaction", async () => {
  const directory = testFolder();
  const { kv, kill } = await open(directory);
  const success = Array.from({ length: 100 }, (_, n) => ({
    requestPut: { key: `k/${n}`, value: Buffer.alloc(3000) },
  }));
  for (let round = 0; round < 100; round++) await kv.compact(await kv.txn({ success }));
  // 30 MB were written, of which 0.3 MB are current.
  expect(statSync(join(directory, "data.mdb")).size).toBeLessThan(5e6);

  await kv.compact(await kv.deleteRange(under("k")));
  await kill();
  const again = await open(directory);
  expect(await again.kv.range(under("k"))).toEqual({ revision: 102 });
  await expect(again.kv.range({ key: "k/1", revision: 101 })).rejects.toThrow("has been compacted");
});

test("a write that finds no room is refused, and seen by no reader or watcher", async () => {
  const directory = testFolder();
  const { kv, kill } = await open(directory, { fileBlocks: 1024 });
  const watch = kv.watch();
  await watch.create(under("k"));
  await kv.put("k/a", "small");
  await expect(kv.put("k/a", Buffer.alloc(1.4e6))).rejects.toThrow(/space exceeded|disk full/);
  await expect(kv.put("k/big", Buffer.alloc(1.4e6))).rejects.toThrow(/space exceeded|disk full/);
  expect(await kv.put("k/b", "small")).toBe(3);

  const want = [
    { key: "k/a", value: "small", modRevision: 2 },
    { key: "k/b", value: "small", modRevision: 3 },
  ];
  expect((await watch.events(2)).map((event) => event.kv)).toMatchObject(want);
  expect((await kv.range(under("k"))).kvs).toMatchObject(want);
  await kill();
  expect((await (await open(directory)).kv.range(under("k"))).kvs).toMatchObject(want);
});

test("on a full disk, with its log there too, it reads, refuses, restarts and recovers", async () => {
  const disk = await smallDisk(32);
  onTestFinished(disk.remove);
  const [directory, log] = [join(disk.path, "store"), openSync(join(disk.path, "log"), "a")];
  onTestFinished(() => closeSync(log));
  const acknowledged = new Map();
  const expectAllThere = async ({ kv }) => {
    const { kvs = [] } = await kv.range(under("k"));
    expect(new Map(kvs.map(({ key, modRevision }) => [key, modRevision]))).toEqual(acknowledged);
  };
  const refusals = new Set();
  const writeMany = ({ kv }, round) =>
    Promise.all(
      Array.from({ length: 40 }, (_, n) => {
        const key = `k/${(n * 7 + round) % 60}`;
        return kv.put(key, Buffer.alloc(((n + round) % 9) ** 5)).then(
          (revision) => acknowledged.set(key, revision),
          ({ message }) => refusals.add(message),
        );
      }),
    );

  let store = await open(directory, { log });
  for (let round = 0; round < ROUNDS_ON_FULL_DISK; round++) {
    await writeMany(store, round);
    disk.fill();
    for (let n = 0; n < 4; n++) await writeMany(store, round + n);
    await store.kv.compact(await store.kv.range({ key: "k" })).catch(({ message }) => refusals.add(message));
    await expectAllThere(store);
    if (round % 3 === 2) {
      await store.kill();
      store = await open(directory, { log });
      await expectAllThere(store);
    }
    disk.free();
  }
  expect([...refusals]).toEqual(["etcdserver: mvcc: database space exceeded"]);
  expect(await store.kv.put("after", Buffer.alloc(1e6))).toBeGreaterThan(0);
});

test("a store that has filled its disk can still delete and compact, which makes room", async () => {
  const disk = await smallDisk(8);
  onTestFinished(disk.remove);
  const { kv } = await open(join(disk.path, "store"));
  let stored = 0;
  for (const bytes of [1e6, 1e5, 1e4, 1e3]) {
    while (await kv.put(`k/${stored}`, Buffer.alloc(bytes)).catch(() => false)) stored++;
  }
  await expect(kv.put("next", Buffer.alloc(1e6))).rejects.toThrow("database space exceeded");

  for (let n = 0; n < stored; n++) await kv.deleteRange({ key: `k/${n}` });
  await kv.compact(await kv.range({ key: "k" }));
  // LMDB reuses freed pages only after a later commit.
  await kv.put("small", "v");
  expect(await kv.put("next", Buffer.alloc(1e6))).toBeGreaterThan(0);
});

test("a write that finds no room fails nothing else in its batch", async () => {
  const { rpc } = await open(testFolder(), { fileBlocks: 1024 });
  const ops = [
    { requestPut: { key: "small", value: "v" } },
    { requestPut: { key: "large", value: Buffer.alloc(1.4e6) } },
    { requestRange: { key: "small" } },
  ];
  const stream = rpc.duplex(BatchService.commit);
  onTestFinished(stream.cancel);
  stream.send(wire({ txns: ops.map((op) => ({ success: [op] })) }));
  const { value } = await stream.responses[Symbol.asyncIterator]().next();
  expect(plain(value.outcomes)).toMatchObject([
    { response: { revision: 2 } },
    { errorMessage: expect.stringMatching(/space exceeded|disk full/) },
    { response: { responses: [{ responseRange: { kvs: [{ value: "v" }] } }] } },
  ]);
});

const rewrite = (change) => (file) => writeFileSync(file, change(readFileSync(file)));
const flipValue = (bytes) => Buffer.from(bytes.toString("latin1").replaceAll("value-7", "value-X"), "latin1");

test.each([
  ["a newer format", "format", rewrite(() => "2\n"), /has format 2, and this kubedrill reads format 1/],
  ["an unreadable format", "format", rewrite(() => "?"), /is damaged/],
  ["an emptied file", "data.mdb", (file) => truncateSync(file, 0), /is damaged/],
  ["a file cut short", "data.mdb", (file) => truncateSync(file, 3 * 8192), /is damaged/],
  ["an overwritten header", "data.mdb", rewrite((bytes) => bytes.fill(0x55, 0, 2 * 8192)), /is damaged/],
  ["overwritten pages", "data.mdb", rewrite((bytes) => bytes.fill(0x55, bytes.length / 2)), /is damaged/],
  ["one changed byte", "data.mdb", rewrite(flipValue), /is damaged: record 8 does not match its checksum/],
])("refuses %s and leaves the data as it was", async (_, name, damage, message) => {
  const directory = testFolder();
  const { kv, kill } = await open(directory);
  for (let n = 0; n < 40; n++) await kv.put(`k/${n}`, `value-${n}`.padEnd(3000));
  await kill();
  damage(join(directory, name));
  const contents = () => ["format", "data.mdb"].map((file) => readFileSync(join(directory, file), "base64"));
  const before = contents();

  await expect(open(directory)).rejects.toThrow(message);
  expect(contents()).toEqual(before);
});
