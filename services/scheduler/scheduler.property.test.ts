import fc from "fast-check";
import { expect, test } from "vitest";
import { node, pod } from "#scheduling/cluster.fixtures";
import { startScheduler } from "./scheduler.fixtures.ts";

const ROOM = { cpu: 2000, memory: 4096, pods: 4 };
const nodes = ["a", "b"].map((name) => node(name, { room: { pods: String(ROOM.pods) } }));

const size = fc.record({
  cpu: fc.nat(15).map((n) => n * 100),
  memory: fc.nat(12).map((n) => n * 256),
  priority: fc.nat(2),
});
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ type: fc.constant("create"), size }) },
  {
    weight: 6,
    arbitrary: fc.record({ type: fc.constantFrom("land", "land", "land", "fail"), pick: fc.nat() }),
  },
  { weight: 2, arbitrary: fc.record({ type: fc.constant("delete"), pick: fc.nat() }) },
  { weight: 4, arbitrary: fc.record({ type: fc.constant("hear"), pick: fc.nat(4) }) },
  { weight: 1, arbitrary: fc.record({ type: fc.constantFrom("elect", "wait") }) },
);

test("a node's requests never pass its allocatable, and in the end no pod waits that would fit", async () => {
  const seen = { bound: 0, evicted: 0, waiting: 0 };
  const scenario = fc.asyncProperty(
    fc.array(step, { minLength: 30, maxLength: 60 }),
    fc.nat(),
    async (steps, seed) => {
      const sizes = new Map();
      const writes = [];
      let calm = false;
      const beforeWrite = () => calm || new Promise((land, fail) => writes.push({ land, fail }));
      const run = startScheduler({ nodes, beforeWrite, seed, lags: () => !calm });
      const namesOn = (nodeName) =>
        [...run.store].filter(([, { spec }]) => spec.nodeName === nodeName).map(([name]) => name);
      const fit = (names) =>
        names.length <= ROOM.pods &&
        ["cpu", "memory"].every(
          (kind) => names.reduce((sum, name) => sum + sizes.get(name)[kind], 0) <= ROOM[kind],
        );
      const expectRoom = () => expect([fit(namesOn("a")), fit(namesOn("b"))]).toEqual([true, true]);

      for (const { type, size, pick } of steps) {
        if (type === "create") {
          const name = `p${sizes.size}`;
          sizes.set(name, size);
          run.put(
            pod(name, {
              requests: { cpu: `${size.cpu}m`, memory: `${size.memory}Mi` },
              priority: size.priority,
            }),
          );
        } else if (type === "delete") run.remove([...run.store.keys()][pick % run.store.size]);
        else if (type === "hear") run.hear(pick);
        else if (type === "elect") run.elect();
        else if (type !== "wait") writes.splice(pick % writes.length, 1)[0]?.[type](new Error("refused"));
        await run.clock.advance(type === "wait" ? 3000 : 0);
        expectRoom();
      }

      calm = true;
      run.hear();
      for (const { land } of writes) land();
      // Too short for the five-minute retry to hide a missed wake-up.
      for (let round = 0; round < 5; round++) {
        await run.settle(10_000);
        expectRoom();
        run.evicted.forEach(run.remove);
      }
      const waiting = namesOn(undefined);
      expect(waiting.filter((name) => fit([...namesOn("a"), name]) || fit([...namesOn("b"), name]))).toEqual(
        [],
      );
      seen.bound += run.bound.length;
      seen.evicted += run.evicted.length;
      seen.waiting += waiting.length;
    },
  );
  await fc.assert(scenario, { seed: 1, numRuns: 30 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(20);
});
