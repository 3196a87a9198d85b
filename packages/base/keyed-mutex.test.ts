import { expect, test } from "vitest";
import { deferred } from "./deps.fixtures.ts";
import { KeyedMutex } from "./keyed-mutex.ts";

test("a change waits for the one before it with its key, even one that fails, and for no other", async () => {
  const [mutex, first, done] = [new KeyedMutex(), deferred(), []];
  const failing = mutex.runExclusive(() => first.promise, "a");
  const second = mutex.runExclusive(() => done.push("a"), "a");
  await mutex.runExclusive(() => done.push("b"), "b");
  expect(done).toEqual(["b"]);

  first.reject(new Error("no room"));
  await expect(failing).rejects.toThrow("no room");
  await second;
  expect(done).toEqual(["b", "a"]);
});
