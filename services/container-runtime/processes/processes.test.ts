import { expect, test } from "vitest";
import { cpuUsed } from "./cpu-account.ts";
import { parseStat } from "./proc-table.ts";
import { parsePs } from "./ps-table.ts";

/** Builds readings from a table of PID to `[parent, cpuMs]`. */
const readings = (table) =>
  new Map(Object.entries(table).map(([pid, [parent, cpuMs]]) => [Number(pid), { parent, cpuMs }]));

test.each([
  { name: "growth counts", steps: [{ 1: [0, 10] }, { 1: [0, 30], 2: [1, 5] }], want: [25] },
  { name: "a child's time counts once", steps: [{ 1: [0, 0], 2: [1, 50] }, { 1: [0, 60] }], want: [10] },
  {
    name: "so does a grandchild's",
    steps: [{ 1: [0, 0], 2: [1, 10], 3: [2, 40] }, { 1: [0, 60] }],
    want: [10],
  },
  {
    name: "even if its parent shows it a reading later",
    steps: [{ 1: [0, 0], 2: [1, 50] }, { 1: [0, 0] }, { 1: [0, 60] }],
    want: [0, 10],
  },
  {
    name: "a parent that never waits gains no lasting credit",
    steps: [{ 1: [0, 0], 2: [1, 5000] }, { 1: [0, 0] }, { 1: [0, 20] }, { 1: [0, 40] }],
    want: [0, 0, 20],
  },
  {
    name: "an exec's end takes nothing back",
    steps: [{ 1: [0, 0], 2: [0, 50] }, { 1: [0, 20] }],
    want: [20],
  },
])("CPU time: $name", ({ steps, want }) => {
  let awaitedMs = 0;
  const used = steps.slice(1).map((step, at) => {
    const result = cpuUsed(readings(steps[at]), readings(step), awaitedMs);
    awaitedMs = result.awaitedMs;
    return result.usedMs;
  });
  expect(used).toEqual(want);
});

test("a process cannot forge its figures with its name", () => {
  const text = "42 (a) R 1 1 (b) T 7 9 9 0 -1 0 0 0 0 0 1 2 3 4 20 0 1 0 500 1000 77 0 0\n";
  expect(parseStat(text)).toEqual({
    pid: 42,
    parent: 7,
    group: 9,
    stopped: true,
    cpuMs: 100,
    residentPages: 77,
  });
});

test.each([
  ["0:01.25", 1250],
  ["125:00.00", 7_500_000],
  ["1-02:03:04", 93_784_000],
])("ps's time %s is %i ms", (time, cpuMs) => {
  expect(parsePs(`  42     7     9   2048 ${time}\n`)).toMatchObject([
    { pid: 42, parent: 7, group: 9, memoryBytes: 2 ** 21, cpuMs },
  ]);
});
