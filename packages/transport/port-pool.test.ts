import { expect, onTestFinished, test } from "vitest";
import { listenPaused } from "./forward.ts";
import { PortPool } from "./port-pool.ts";

function newPool() {
  const pool = new PortPool();
  onTestFinished(() => pool.close());
  return pool;
}

const takeMany = (pool, count) => Promise.all(Array.from({ length: count }, () => pool.take()));
const blocksOf = (ports) => new Set(ports.map((port) => Math.floor(port / 16)));

test("pools share no port, and a burst of takers claims only the blocks that it fills", async () => {
  const pools = [newPool(), newPool()];
  const ports = (await Promise.all(pools.map((pool) => takeMany(pool, 20)))).flat();
  expect(new Set(ports).size).toBe(40);
  expect(pools[0].claims).toHaveLength(blocksOf(ports.slice(0, 20)).size);
});

test("a released port comes back last, and once even if released twice", async () => {
  const pool = newPool();
  const port = await pool.take();
  pool.release(port);
  pool.release(port);
  const taken = [];
  while (taken.length < 17) taken.push(await pool.take());
  expect(taken[0]).not.toBe(port);
  expect(taken.filter((other) => other === port)).toHaveLength(1);
});

test("skips a port that something else listens on", async () => {
  const pool = newPool();
  const port = await pool.take();
  const squatter = await listenPaused({ host: "127.0.0.1", port }, (socket) => socket.destroy());
  onTestFinished(() => void squatter.close());
  pool.release(port);
  expect(await takeMany(pool, 16)).not.toContain(port);
});

test("a successor retakes ports only once their pool is gone, and each only once", async () => {
  const [earlier, successor] = [newPool(), newPool()];
  const ports = await takeMany(earlier, 2);
  const retakeAll = () => Promise.all(ports.map((port) => successor.retake(port)));
  expect(await retakeAll()).toEqual([false, false]);
  earlier.close();
  expect(await retakeAll()).toEqual([true, true]);
  expect(await retakeAll()).toEqual([false, false]);
  expect(await successor.retake(80)).toBe(false);
});
