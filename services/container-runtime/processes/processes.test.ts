import { expect, test } from "vitest";
import { cpuUsed } from "./cpu-account.ts";
import { parseSegments, parseStat } from "./proc-table.ts";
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
    const result = cpuUsed(readings(steps[at]), readings(step), awaitedMs, 4);
    awaitedMs = result.awaitedMs;
    return result.usedMs;
  });
  expect(used).toEqual(want);
});

test.each([
  { name: "half an interval for one that was running", child: { cpuMs: 12, runnable: true }, want: 2 },
  { name: "a whole one, in all, for one that had just begun", child: { cpuMs: 1, runnable: true }, want: 3 },
  { name: "nothing for one that slept", child: { cpuMs: 12 }, want: 0 },
])("a child that nobody waits for keeps its time, and gains $name", ({ child, want }) => {
  const parent = { parent: 0, cpuMs: 100, childFaults: 7 };
  const before = new Map([
    [1, parent],
    [2, { parent: 1, ...child }],
  ]);
  expect(cpuUsed(before, new Map([[1, { ...parent, cpuMs: 110 }]]), 0, 4)).toEqual({
    usedMs: 10 + want,
    awaitedMs: 0,
    hasLostChild: true,
  });
  const waited = new Map([[1, { ...parent, cpuMs: 120, childFaults: 9 }]]);
  expect(cpuUsed(before, waited, 0, 4)).toMatchObject({ usedMs: 20 - child.cpuMs, hasLostChild: false });
});

test("shared segments are told from files by their names", () => {
  const mapping = (inode, name, kibibytes) =>
    `7f00-7f10 rw-s 00000000 00:01 ${inode}      ${name}\nSize: 9 kB\nRss: 8 kB\nPss:    ${kibibytes} kB\nPss_Dirty: 7 kB\n`;
  const smaps = [
    mapping(1, "/dev/zero (deleted)", 1),
    mapping(2, "/dev/shm/a", 2),
    mapping(3, "/SYSV0000002a (deleted)", 3),
    mapping(4, "/data/memfd:x", 4),
    mapping(5, "/memfd:java_heap (deleted)", 5),
  ];
  expect(parseSegments(smaps.join(""))).toEqual([
    { id: "00:01 1", bytes: 1024, isFixed: true },
    { id: "00:01 3", bytes: 3072, isFixed: true },
    { id: "00:01 5", bytes: 5120, isFixed: false },
  ]);
});

test("a process cannot forge its figures with its name", () => {
  const text = "42 (a) R 1 1 (b) T 7 9 9 0 -1 0 0 0 0 0 1 2 3 4 20 0 1 0 500 1000 77 0 0\n";
  expect(parseStat(text)).toEqual({
    pid: 42,
    parent: 7,
    group: 9,
    stopped: true,
    runnable: false,
    faults: 0,
    childFaults: 0,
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
