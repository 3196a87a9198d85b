import { expect, test } from "vitest";
import { chooseAddresses } from "./kept-addresses.ts";

test("a cluster gets its addresses back, but a new port and a new token in place of one that is taken", async () => {
  let [value, nextPort, taken] = [undefined, 12_001, undefined];
  const saved = { read: () => value, write: (next) => (value = next) };
  const pool = { take: async () => nextPort++, retake: async (port) => port !== taken };
  const first = await chooseAddresses(pool, saved);
  expect(await chooseAddresses(pool, saved)).toEqual(first);

  taken = first.dashboard.port;
  const { dashboard, ...others } = await chooseAddresses(pool, saved);
  expect(first).toMatchObject(others);
  expect(dashboard.port).not.toBe(taken);
  expect(dashboard.token).not.toBe(first.dashboard.token);
  expect(value.dashboard).toEqual(dashboard);
});
