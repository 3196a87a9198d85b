import { expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { ProcessIndex, ProcessSet } from "./process-set.ts";

/** Above Linux's highest PID, so that no group of this number exists. */
const LEADER = 5_000_000;
const born = (pid, parent, group = LEADER) => ({
  pid,
  parent,
  group,
  cpuMs: 0,
  faults: 0,
  childFaults: 0,
  memoryBytes: 4096,
  sharedBytes: 0,
  runnable: true,
  stopped: false,
});

test.each([1, 2, 3])("skipping the samples in which nothing changed alters no figure (seed %i)", (seed) => {
  const random = seededRandom(seed);
  const living = new Map([[LEADER, born(LEADER, 1)]]);
  const change = (pid, fields) => living.set(pid, { ...living.get(pid), ...fields });
  // A table that always gives a new object lets nothing be skipped.
  const [skipping, full] = [(info) => info, (info) => info && { ...info }].map((give) => {
    const seen = { groups: [] };
    const table = { read: (pid) => give(living.get(pid)), forget() {} };
    const set = new ProcessSet(new ProcessIndex(table), (groups) => (seen.groups = [...groups]));
    set.addLeader(LEADER);
    return { set, seen };
  });
  for (let step = 1; step < 600; step++) {
    const { pid, cpuMs, faults, memoryBytes } = [...living.values()][random.below(living.size)];
    const [child, action] = [LEADER + step, random.below(20)];
    if (action === 0) change(pid, { cpuMs: cpuMs + 10 });
    if (action === 1) change(pid, { faults: faults + 1, memoryBytes: memoryBytes + 4096 });
    if (action === 2) living.set(child, born(child, pid));
    if (action === 2) for (const { set } of [skipping, full]) set.add(child);
    // A command of `kubectl exec` may have ended before it is first read.
    if (action === 3) living.set(child, born(child, 1, child));
    if (action === 3 || action === 4) for (const { set } of [skipping, full]) set.addLeader(child);
    if ((action === 5 || action === 6) && pid !== LEADER) living.delete(pid);
    if (action === 6) change(LEADER, { childFaults: step });
    const [got, want] = [skipping, full].map(({ set, seen }) => {
      set.sample(100);
      const { wasActive, losesChildren, size, memory } = set;
      return [set.cpuMs, wasActive, losesChildren, size, memory.boundBytes, seen.groups];
    });
    expect(got).toEqual(want);
  }
});

test("a thread's wait is counted once, whichever threads are read", () => {
  const waits = { 7: 0, 8: 0 };
  const runQueueMs = (_pid, threads) => Object.entries(waits).slice(0, threads === "first" ? 1 : 2);
  const set = new ProcessSet(new ProcessIndex({ runQueueMs }));
  set.add(7);
  const take = (threads, more) => (Object.assign(waits, more), set.takeRunQueueMs(threads));
  expect([take("all", { 7: 1, 8: 10 }), take("first", { 7: 3, 8: 30 }), take("all", { 7: 7 })]).toEqual([
    11, 2, 24,
  ]);
});
