import fc from "fast-check";
import { expect, test } from "vitest";
import { outcomeOf, sampleOf, testDeps } from "#base/deps.fixtures";
import { FakeFeed } from "./feed.fixtures.ts";
import { Informer } from "./informer.ts";

/** An informer that has listed `a` at revision 2. `heard` has what followed, as `key@revision` or `-key`. */
async function following() {
  const deps = testDeps();
  const feed = new FakeFeed(deps.clock);
  feed.put("a");
  const informer = new Informer("pods", feed, deps);
  await informer.synced;
  const heard = [];
  informer.onChange(({ key, after }) =>
    heard.push(after ? `${key}@${after.metadata.resourceVersion}` : `-${key}`),
  );
  heard.length = feed.calls.length = 0;
  return { ...deps, feed, informer, heard };
}

test.each([
  {
    name: "applies messages in order, and a duplicate once, without asking the server",
    play(feed, informer) {
      const messages = [feed.put("b"), feed.delete("a"), feed.put("b")];
      for (const message of [...messages, ...messages]) informer.receive(message);
    },
    want: { heard: ["b@3", "-a", "b@5"], calls: [] },
  },
  {
    name: "fills a gap",
    play(feed, informer) {
      feed.put("b");
      informer.receive(feed.put("c"));
    },
    want: { heard: ["b@3", "c@4"], calls: ["replay"], gaps: 1 },
  },
  {
    name: "learns of a lost last message from a bookmark",
    play(feed, informer) {
      feed.put("b");
      informer.receiveBookmark(...feed.bookmark());
    },
    want: { heard: ["b@3"], calls: ["replay"], gaps: 1 },
  },
  {
    name: "fetches an object sent by reference, which is no gap",
    play: (feed, informer) => informer.receive(feed.put("b", { byReference: true })),
    want: { heard: ["b@3"], calls: ["replay"] },
  },
  {
    name: "asks a new incarnation before trusting it",
    play(feed, informer) {
      feed.restart();
      informer.receive(feed.put("b"));
    },
    want: { heard: ["b@3"], calls: ["replay"], gaps: 1 },
  },
  {
    name: "lists again when too old, and reports only the differences",
    play(feed, informer) {
      for (const key of ["b", "c"]) informer.receive(feed.put(key));
      for (const key of ["b", "c"]) feed.delete(key);
      feed.compact();
      informer.receive(feed.put("c"));
    },
    want: { heard: ["b@3", "c@4", "-b", "-c", "c@7"], calls: ["replay", "snapshot"], gaps: 1, relists: 1 },
  },
  {
    name: "keeps what arrives while it catches up",
    play(feed, informer) {
      informer.catchUp();
      informer.receive(feed.put("b"));
    },
    want: { heard: ["b@3"], calls: ["replay"] },
  },
  {
    name: "hears nothing once stopped, not even an answer on its way",
    play(feed, informer) {
      const message = feed.put("b");
      informer.catchUp();
      informer.stop();
      informer.receive(message);
    },
    want: { heard: [], calls: ["replay"] },
  },
])("$name", async ({ play, want }) => {
  const { feed, informer, heard, clock, metrics } = await following();
  play(feed, informer);
  await clock.advance(1000);
  const gaps = await sampleOf(metrics, "kubedrill_feed_gaps_total");
  const relists = await sampleOf(metrics, "kubedrill_feed_relists_total");
  expect({ heard, calls: feed.calls, gaps, relists }).toEqual({ gaps: 0, relists: 0, ...want });
});

test("takes nothing from a server that is behind it", async () => {
  const { feed, informer, heard, clock } = await following();
  Object.assign(feed, { revision: 1, oldestRevision: Infinity, objects: new Map() });
  informer.catchUp();
  await clock.advance(500);
  expect(feed.calls).toContain("snapshot");
  expect(heard).toEqual([]);
});

test("reach waits 200 ms for the bus and then asks", async () => {
  const { feed, informer, clock } = await following();
  feed.put("b");
  const reached = outcomeOf(informer.reach(3));
  await clock.advance(199);
  expect([reached.state, feed.calls]).toEqual(["pending", []]);
  await clock.advance(1);
  expect([reached.state, informer.keys()]).toEqual(["resolved", ["a", "b"]]);
});

test("reach resolves on a message, or a bookmark past other feeds' writes", async () => {
  const { feed, informer, clock } = await following();
  const reached = outcomeOf(Promise.all([informer.reach(3), informer.reach(4)]));
  informer.receive(feed.put("b"));
  feed.writeElsewhere();
  informer.receiveBookmark(...feed.bookmark());
  await clock.advance(1000);
  expect([reached.state, feed.calls]).toEqual(["resolved", []]);
});

test("refresh does not settle for an answer to an earlier question", async () => {
  const { feed, informer, clock } = await following();
  feed.latencyMs = 50;
  void informer.refresh();
  feed.put("b");
  const keys = outcomeOf(informer.refresh().then(() => informer.keys()));
  await clock.advance(100);
  expect([keys.value, feed.calls]).toEqual([
    ["a", "b"],
    ["fresh replay", "fresh replay"],
  ]);
});

test("waiters outlast an outage, and are released by stop", async () => {
  const { feed, informer, clock } = await following();
  feed.down = true;
  const waiters = [informer.refresh(), informer.reach(99)].map(outcomeOf);
  const statesAfter = (ms) => clock.advance(ms).then(() => waiters.map(({ state }) => state));
  expect(await statesAfter(1000)).toEqual(["pending", "pending"]);
  feed.down = false;
  expect(await statesAfter(100)).toEqual(["resolved", "pending"]);
  informer.stop();
  expect(await statesAfter(0)).toEqual(["resolved", "resolved"]);
});

test("converges, and never moves backwards, whatever the bus and the server do", async () => {
  const writes = ["put", "put", "put large", "delete", "elsewhere"];
  const traffic = ["bookmark", "deliver", "deliver", "deliver", "duplicate", "drop", "wait", "wait"];
  const step = fc.tuple(fc.constantFrom(...writes, ...traffic, "restart", "compact", "outage"), fc.nat(60));
  const scripts = fc.array(step, { minLength: 20, maxLength: 80, size: "max" });
  const property = fc.asyncProperty(scripts, fc.nat(40), async (script, latencyMs) => {
    const { feed, informer, clock } = await following();
    feed.latencyMs = latencyMs;
    const [newest, backwards, inFlight] = [{}, [], []];
    informer.onChange(({ key, after }) => {
      const revision = Number(after?.metadata.resourceVersion);
      if (revision <= newest[key]) backwards.push(`${key}@${revision}`);
      if (after) newest[key] = revision;
    });
    const deliver = (sent) =>
      Array.isArray(sent) ? informer.receiveBookmark(...sent) : sent && informer.receive(sent);
    for (const [action, n] of script) {
      const [key, at] = ["abc"[n % 3], n % (inFlight.length || 1)];
      await {
        put: () => inFlight.push(feed.put(key)),
        "put large": () => inFlight.push(feed.put(key, { byReference: true })),
        delete: () => feed.objects.has(key) && inFlight.push(feed.delete(key)),
        elsewhere: () => feed.writeElsewhere(),
        bookmark: () => inFlight.push(feed.bookmark()),
        deliver: () => deliver(inFlight.splice(at, 1)[0]),
        duplicate: () => deliver(inFlight[at]),
        drop: () => inFlight.splice(at, 1),
        wait: () => clock.advance(n),
        restart: () => feed.restart(),
        compact: () => feed.compact(),
        outage: () => (feed.down = n % 3 === 0),
      }[action]();
    }
    feed.down = false;
    await clock.advance(1000);
    deliver(feed.bookmark());
    await clock.advance(1000);
    expect(backwards).toEqual([]);
    expect(new Map(informer.keys().map((key) => [key, informer.get(key)]))).toEqual(feed.objects);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
