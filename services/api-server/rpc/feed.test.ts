import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { aPod } from "#kube/objects.fixtures";
import { pods } from "#kube/resources";
import { FeedBookmark, FeedMessage } from "#proto/api";
import { testCache } from "../storage/collection.fixtures.ts";
import { Feed } from "./feed.ts";

const MAX_PAYLOAD_BYTES = 4096;

function feeding() {
  const deps = testDeps();
  const sent = [];
  let publishBatch;
  const cache = Object.assign(testCache(), { revision: 5, onBatch: (listener) => (publishBatch = listener) });
  const bus = {
    maxPayloadBytes: MAX_PAYLOAD_BYTES,
    publish: (subject, payload) => sent.push({ subject, payload }),
  };
  new Feed(cache, bus, deps);
  const store = (...objects) => publishBatch(objects.map((pod) => [pods.id, cache.put(pods, pod)]));
  const chain = () =>
    sent.map(({ subject, payload }) => {
      const { previousRevision, changes } = FeedMessage.decode(payload);
      const revisions = changes.map(({ revision, object }) => (object.length ? revision : `ref:${revision}`));
      return `${subject} ${previousRevision}>${revisions}`;
    });
  return { clock: deps.clock, sent, store, chain };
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
