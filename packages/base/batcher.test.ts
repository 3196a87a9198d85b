import { expect, test } from "vitest";
import { Batcher } from "./batcher.ts";
import { FakeClock } from "./fake-clock.ts";

function batching() {
  const [clock, batches] = [new FakeClock(), []];
  return { clock, batches, batcher: new Batcher(clock, (items) => batches.push(items)) };
}

test("the items of one turn make one batch, and those of the next another", async () => {
  const { clock, batches, batcher } = batching();
  batcher.add("a");
  batcher.add("b");
  expect(batches).toEqual([]);
  await clock.advance(0);
  batcher.add("c");
  await clock.advance(0);
  expect(batches).toEqual([["a", "b"], ["c"]]);
});

test("cleared items are never flushed, and no batch is empty", async () => {
  const { clock, batches, batcher } = batching();
  batcher.add("a");
  batcher.clear();
  batcher.add("b");
  await clock.advance(0);
  expect(batches).toEqual([["b"]]);
});
