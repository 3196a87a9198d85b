import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { storedObject } from "#kube/objects.fixtures";
import { events } from "#kube/resources";
import { testCache } from "./collection.fixtures.ts";
import { expireEvents } from "./event-expiry.ts";

const MINUTE_MS = 60_000;

test("an event goes one cluster hour after its last write, even if the first try fails", async () => {
  const deps = testDeps();
  const { clock } = deps;
  const cache = testCache();
  const put = (name) => cache.put(events, storedObject(events, name), clock.now().epochMs);
  const names = () =>
    cache
      .collection(events.id)
      .objectsIn({})
      .map(({ metadata }) => metadata.name);
  let storeIsUp = true;
  const remove = async (event) => {
    if (!storeIsUp) throw new Error("down");
    cache.remove(events, event);
  };
  put("repeated");
  expireEvents(cache.collection(events.id), remove, deps);
  clock.setSpeed(60);
  put("once");
  await clock.advance(MINUTE_MS / 2);
  put("repeated");

  await clock.advance(MINUTE_MS / 2 - 1);
  expect(names()).toEqual(["repeated", "once"]);
  await clock.advance(1);
  expect(names()).toEqual(["repeated"]);

  storeIsUp = false;
  await clock.advance(MINUTE_MS);
  expect(names()).toEqual(["repeated"]);
  storeIsUp = true;
  await clock.advance(5000);
  expect(names()).toEqual([]);
});
