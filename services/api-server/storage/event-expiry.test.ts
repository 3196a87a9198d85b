import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ObjectCache } from "#component/object-cache";
import { storedObject } from "#kube/objects.fixtures";
import { events } from "#kube/resources";
import { expireEvents } from "./event-expiry.ts";

const MINUTE_MS = 60_000;

test("an event goes one cluster hour after its last write, even if the first try fails", async () => {
  const deps = testDeps();
  const { clock } = deps;
  const stored = new ObjectCache();
  let storeIsUp = true;
  const remove = async ({ metadata }) => {
    if (!storeIsUp) throw new Error("down");
    stored.remove(metadata.name);
  };
  expireEvents(stored, remove, deps);
  clock.setSpeed(60);
  for (const name of ["repeated", "once"]) stored.put(name, storedObject(events, name));
  await clock.advance(MINUTE_MS / 2);
  stored.put("repeated", storedObject(events, "repeated"));

  await clock.advance(MINUTE_MS / 2 - 1);
  expect(stored.keys()).toEqual(["repeated", "once"]);
  await clock.advance(1);
  expect(stored.keys()).toEqual(["repeated"]);

  storeIsUp = false;
  await clock.advance(MINUTE_MS);
  expect(stored.keys()).toEqual(["repeated"]);
  storeIsUp = true;
  await clock.advance(5000);
  expect(stored.keys()).toEqual([]);
});
