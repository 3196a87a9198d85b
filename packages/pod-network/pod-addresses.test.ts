import { expect, test } from "vitest";
import { AddressPool } from "./pod-addresses.ts";

test("a freed address is the last to be used again, and a full pool says so", () => {
  const pool = new AddressPool(3, 0, () => {});
  pool.release(pool.take());
  const taken = Array.from({ length: 253 }, () => pool.take());
  expect([taken[0], ...taken.slice(-2)]).toEqual(["10.244.3.3", "10.244.3.254", "10.244.3.2"]);
  expect(() => pool.take()).toThrow("all 253 pod addresses");
});

test("peeking gives the address that is taken next, and does not take it", () => {
  const pool = new AddressPool(3, 250, () => {});
  for (let count = 0; count < 253; count++)
    expect([pool.peek(), pool.peek()]).toEqual(Array(2).fill(pool.take()));
  expect(pool.peek()).toBeUndefined();
  pool.release("10.244.3.9");
  expect([pool.peek(), pool.take()]).toEqual(["10.244.3.9", "10.244.3.9"]);
});
