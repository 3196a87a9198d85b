import { expect, test, vi } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { pods } from "#kube/resources";
import { ApiService, FeedBookmark, FeedMessage } from "#proto/api";
import { RpcCode, RpcError } from "#transport/rpc";
import { FakeFeed } from "./feed.fixtures.ts";
import { Informers } from "./informers.ts";

const SUBJECT = "feed.pods.node-1";

async function followingNode() {
  const deps = testDeps();
  const feed = new FakeFeed(deps.clock);
  feed.put("a");
  feed.put("b");
  const rpc = {
    reconnect: vi.fn(),
    async *stream(method, { afterRevision, fresh }) {
      const answer = await (method === ApiService.snapshot
        ? feed.snapshot()
        : feed.replay(afterRevision, fresh));
      if (!answer) throw new RpcError(RpcCode.OUT_OF_RANGE, "too old");
      yield { ...answer, changes: answer.changes.slice(0, 1) };
      yield { ...answer, changes: answer.changes.slice(1) };
    },
  };
  const listeners = new Map();
  const bus = {
    subscribe(subject, listener) {
      listeners.set(subject, listener);
      return () => listeners.delete(subject);
    },
  };
  const informers = new Informers(rpc, bus, deps);
  const informer = informers.of(pods, { node: "node-1" });
  await informers.synced();
  const send = (subject, codec, message) => listeners.get(subject)?.(codec.encode(message).finish());
  const sendBookmark = ({ isIdle = false } = {}) => {
    const [incarnation, last, revision] = feed.bookmark();
    send("bookmark", FeedBookmark, {
      incarnation,
      revision,
      isIdle,
      firstRevision: 1,
      lastRevisions: { [SUBJECT]: last },
    });
  };
  return { ...deps, feed, rpc, informers, informer, send, sendBookmark };
}

test("shares one informer a feed, filled from every chunk and then from its subject", async () => {
  const { feed, informers, informer, send } = await followingNode();
  expect(informers.of(pods, { node: "node-1" })).toBe(informer);
  send(SUBJECT, FeedMessage, feed.put("c"));
  expect(informer.keys()).toEqual(["a", "b", "c"]);
});

test("asks nothing while bookmarks agree, and polls only once they stop", async () => {
  const { feed, clock, sendBookmark } = await followingNode();
  for (let second = 0; second < 5; second++) await clock.advance(1000).then(sendBookmark);
  await clock.advance(2499);
  expect(feed.calls).toEqual(["snapshot"]);
  await clock.advance(1001);
  expect(feed.calls).toEqual(["snapshot", "replay", "replay"]);
});

test("allows an idle cluster's next bookmark more time", async () => {
  const { feed, clock, sendBookmark } = await followingNode();
  sendBookmark({ isIdle: true });
  await clock.advance(7499);
  expect(feed.calls).toEqual(["snapshot"]);
  await clock.advance(1);
  expect(feed.calls).toEqual(["snapshot", "replay"]);
});

test("lists again when a bookmark shows a gap that is out of range", async () => {
  const { feed, clock, informer, sendBookmark } = await followingNode();
  feed.delete("a");
  feed.compact();
  sendBookmark();
  await clock.advance(0);
  expect(informer.keys()).toEqual(["b"]);
});

test("gives up on a silent answer after 10 s, and asks again on a new connection", async () => {
  const { feed, clock, rpc, informers, informer } = await followingNode();
  feed.latencyMs = 1e9;
  const refreshed = informers.refresh("pods");
  await clock.advance(9999);
  expect(rpc.reconnect).not.toHaveBeenCalled();
  feed.latencyMs = 0;
  feed.put("c");
  await clock.advance(101);
  await refreshed;
  expect(rpc.reconnect).toHaveBeenCalledOnce();
  expect(informer.size).toBe(3);
});

test("finds an object only at the revision that is asked for", async () => {
  const { feed, informers, informer, send } = await followingNode();
  expect(informers.find("pods", "a", 2)).toBe(informer.get("a"));
  send(SUBJECT, FeedMessage, feed.put("a"));
  expect(informers.find("pods", "a", 2)).toBeUndefined();
});
