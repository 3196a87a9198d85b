import { expect, test } from "vitest";
import { aPod } from "#kube/objects.fixtures";
import { pods } from "#kube/resources";
import { testCache } from "../storage/collection.fixtures.ts";
import { Reads } from "./reads.ts";
import { MAX_BACKLOG_BYTES } from "./watch.ts";

const target = { resource: { ...pods, rules: {} }, namespace: "default", name: "", subresource: "" };
const labelled = (name, app) => aPod(name, { metadata: { labels: { app } } });
const namesOf = ({ items }) => items.map(({ object }) => object.metadata.name);

function withPods(...names) {
  const cache = testCache();
  for (const name of names) cache.put(pods, labelled(name, "web"));
  return { cache, reads: new Reads(cache, new Map()) };
}

async function drain(watch) {
  watch.end();
  const lines = [];
  const events = [];
  for await (const batch of watch) events.push(...batch);
  for (const { type, entry, revision } of events) {
    const { name = "", resourceVersion = revision } = entry ? JSON.parse(entry.json).metadata : {};
    lines.push(`${type} ${name}@${resourceVersion}`);
  }
  return lines;
}

test("later pages show the collection as it was at the first", async () => {
  const { cache, reads } = withPods("d", "b", "c", "a");
  const first = await reads.list({ ...target, limit: 2 });
  expect(namesOf(first)).toEqual(["a", "b"]);
  expect(first.metadata.remainingItemCount).toBe(2);

  cache.remove(pods, aPod("c"));
  cache.put(pods, labelled("d", "changed"));
  cache.put(pods, aPod("e"));
  expect(namesOf(await reads.list(target))).toEqual(["a", "b", "d", "e"]);

  const second = await reads.list({
    ...target,
    limit: 2,
    labelSelector: "app=web",
    continueToken: first.metadata.continue,
  });
  expect(namesOf(second)).toEqual(["c", "d"]);
  expect(second.metadata).toEqual({ resourceVersion: "4" });
});

test("what is forgotten gives 410, and what is not yet 504", async () => {
  const { cache, reads } = withPods("a", "b");
  const { metadata } = await reads.list({ ...target, limit: 1 });
  cache.put(pods, aPod("c"));
  cache.collection(pods.id).forgetUpTo(3);

  await expect(reads.list({ ...target, continueToken: metadata.continue })).rejects.toMatchObject({
    code: 410,
  });
  await expect(reads.watch({ ...target, resourceVersion: "2" })).rejects.toThrow(
    "too old resource version: 2 (3)",
  );
  expect(await drain(await reads.watch({ ...target, resourceVersion: "3" }))).toEqual([]);
  await expect(reads.list({ ...target, resourceVersion: "4" })).rejects.toMatchObject({ code: 504 });
});

test("a watch resumes, and sees objects enter and leave its selection", async () => {
  const { cache, reads } = withPods("a", "b");
  const watch = await reads.watch({ ...target, resourceVersion: "1", labelSelector: "app=web" });
  cache.put(pods, labelled("a", "web"));
  cache.put(pods, labelled("a", "db"));
  cache.put(pods, labelled("a", "web"));
  cache.put(pods, aPod("elsewhere", { metadata: { namespace: "other", labels: { app: "web" } } }));
  cache.remove(pods, aPod("b"));
  expect(await drain(watch)).toEqual([
    "ADDED b@2",
    "MODIFIED a@3",
    "DELETED a@4",
    "ADDED a@5",
    "DELETED b@7",
  ]);
});

test("initial events end with a bookmark", async () => {
  const { cache, reads } = withPods("a");
  const watch = await reads.watch({
    ...target,
    sendInitialEvents: true,
    resourceVersionMatch: "NotOlderThan",
  });
  cache.put(pods, aPod("b"));
  expect(await drain(watch)).toEqual(["ADDED a@1", "BOOKMARK @1", "ADDED b@2"]);
});

test("neither a watcher that does not read nor the history grows without bound", async () => {
  const { cache, reads } = withPods();
  const watch = await reads.watch(target);
  let overflows = 0;
  watch.onOverflow = () => overflows++;
  const entry = { key: "default/a", object: aPod("a"), json: Buffer.alloc(MAX_BACKLOG_BYTES / 4) };
  for (let revision = 1; revision <= 20; revision++) cache.collection(pods.id).put({ ...entry, revision }, 1);

  expect(overflows).toBe(1);
  expect(await drain(watch)).toEqual([]);
  expect(cache.collection(pods.id).changesAfter(0).length).toBeLessThanOrEqual(8);
});
