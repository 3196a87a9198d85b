import fc from "fast-check";
import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { Informer } from "#component/informer";
import { aPod } from "#kube/objects.fixtures";
import { pods } from "#kube/resources";
import { FeedBookmark, FeedMessage } from "#proto/api";
import { testCache } from "../storage/collection.fixtures.ts";
import { toChange } from "./changes.ts";
import { Feed } from "./feed.ts";

const MAX_PAYLOAD_BYTES = 4096;

function feeding(followedNodes = [undefined, "n1", "n2", "not a node"]) {
  const deps = testDeps();
  const sent = [];
  let publishBatch;
  const cache = Object.assign(testCache(), { revision: 5, onBatch: (listener) => (publishBatch = listener) });
  const bus = {
    maxPayloadBytes: MAX_PAYLOAD_BYTES,
    publish: (subject, payload) => sent.push({ subject, payload }),
  };
  const feed = new Feed(cache, bus, deps);
  for (const node of followedNodes) feed.follow(pods.id, node);
  const store = (...objects) => publishBatch(objects.map((pod) => [pods.id, cache.put(pods, pod)]));
  const chain = () =>
    sent.map(({ subject, payload }) => {
      const { previousRevision, changes } = FeedMessage.decode(payload);
      const revisions = changes.map(({ revision, object, delta }) =>
        object.length || delta ? revision : `ref:${revision}`,
      );
      return `${subject} ${previousRevision}>${revisions}`;
    });
  return {
    deps,
    clock: deps.clock,
    feed,
    cache,
    publish: (batch) => publishBatch(batch),
    sent,
    store,
    chain,
  };
}

const on = (nodeName, name) => aPod(name, { spec: { nodeName } });
const ofSize = (name, bytes) => aPod(name, { metadata: { annotations: { pad: "x".repeat(bytes) } } });

test("each subject chains its own messages, and a bookmark names their ends", async () => {
  const { clock, sent, store, chain } = feeding();
  store(on("n1", "a"), on("n2", "b"), on("not a node", "c"));
  store(on("n1", "d"));
  expect(chain()).toEqual([
    "feed.pods 5>6,7,8",
    "feed.pods.n1 5>6",
    "feed.pods.n2 5>7",
    "feed.pods 8>9",
    "feed.pods.n1 6>9",
  ]);

  await clock.advance(1000);
  expect(FeedBookmark.decode(sent.at(-1).payload)).toMatchObject({
    revision: 9,
    firstRevision: 5,
    lastRevisions: { "feed.pods": 9, "feed.pods.n1": 9, "feed.pods.n2": 7 },
  });
});

test("messages fit the bus, and an object that cannot goes by reference", () => {
  const { sent, store, chain } = feeding();
  store(ofSize("a", 2000), ofSize("b", 2000), ofSize("c", 5000));
  expect(chain()).toEqual(["feed.pods 5>6", "feed.pods 6>7,ref:8"]);
  for (const { payload } of sent) expect(payload.length).toBeLessThan(MAX_PAYLOAD_BYTES);
});

test("a feed that nobody has asked for only says that it has changed, and a node's says so once", () => {
  const { feed, store, chain } = feeding([]);
  store(on("n1", "a"));
  store(on("n1", "b"));
  feed.follow(pods.id, "n1");
  store(on("n1", "c"));
  expect(chain()).toEqual([
    "feed.pods 0>",
    "feed.pods.n1 0>",
    "feed.pods 0>",
    "feed.pods 0>",
    "feed.pods.n1 5>8",
  ]);
});

test("replicas go as one object and deltas", () => {
  const { sent, store } = feeding([undefined]);
  store(...["a", "b", "c"].map((name) => ofSize(name, 500)));
  const { changes } = FeedMessage.decode(sent[0].payload);
  expect(changes.map(({ object, delta }) => object.length + delta.length > 500)).toEqual([
    true,
    false,
    false,
  ]);
});

test("an informer sees each state exactly as it is stored, whichever messages it misses", async () => {
  const write = fc.record({
    name: fc.constantFrom("a", "b", "c"),
    node: fc.constantFrom(undefined, "n1"),
    padding: fc.constantFrom(0, 300, 300, 300, 5000),
    deletes: fc.boolean(),
  });
  const step = fc.record({
    writes: fc.array(write, { maxLength: 6 }),
    isLost: fc.boolean(),
    isLate: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
    const { deps, clock, feed, cache, publish, sent } = feeding([undefined]);
    const collection = cache.collection(pods.id);
    const answer = async (changes) => ({ incarnation: feed.incarnation, revision: cache.revision, changes });
    const source = {
      snapshot: () => answer([]),
      replay: (after) => answer(collection.changesAfter(after).map(toChange)),
    };
    const informer = new Informer(pods.id, source, deps);
    await informer.synced;
    const seen = [];
    informer.onChange(({ object }) => seen.push(object));

    for (const { writes, isLost, isLate } of steps) {
      const batch = [];
      for (const [at, { name, node, padding, deletes }] of writes.entries()) {
        const pod = { ...ofSize(name, padding), spec: { nodeName: node } };
        const change = deletes ? cache.remove(pods, pod) : cache.put(pods, pod);
        if (change) batch.push([pods.id, change]);
        // The informer then has the start of the message already.
        if (isLate && at === 1) await informer.refresh();
      }
      publish(batch);
      for (const { subject, payload } of sent.splice(0))
        if (!isLost && subject === "feed.pods") informer.receive(FeedMessage.decode(payload));
      await clock.advance(0);
    }
    await informer.refresh();
    const stored = collection.changesAfter(0).map(({ entry }) => entry.json.toString());
    expect(seen.map((object) => JSON.stringify(object))).toEqual(stored);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
