import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { GeneratorPool } from "./generator-pool.ts";

function aPool() {
  const clock = new FakeClock();
  let count = 0;
  const pool = new GeneratorPool(() => ({ number: count++, isUsable: true, close: async () => {} }), clock);
  return { clock, pool };
}

test.each([
  ["small runs share a generator", [50, 50, 1900], [0, 0, 0]],
  ["a large run is kept apart from the others", [50, 10_000, 50, 1950], [0, 1, 0, 2]],
  [
    "beyond eight, the least busy is shared",
    [9e3, 9e3, 3e3, 9e3, 9e3, 9e3, 9e3, 9e3, 50],
    [0, 1, 2, 3, 4, 5, 6, 7, 2],
  ],
])("%s", (_, rates, numbers) => {
  const { pool } = aPool();
  expect(rates.map((rate) => pool.place(rate).generator.number)).toEqual(numbers);
});

test("a generator is kept for the next run, and ends once it has had none for a while", async () => {
  const { clock, pool } = aPool();
  pool.place(50).release();
  await clock.advance(29_000);
  const large = pool.place(10_000);
  await clock.advance(60_000);
  expect([...pool.generators]).toMatchObject([{ number: 0 }]);
  large.release();
  await clock.advance(30_000);
  expect(pool.generators.size).toBe(0);
});

test("a generator that has died gets no new run, and ends with its last", async () => {
  const { clock, pool } = aPool();
  const first = pool.place(50);
  first.generator.isUsable = false;
  pool.place(50);
  first.release();
  await clock.advance(0);
  expect([...pool.generators]).toMatchObject([{ number: 1 }]);
});
