import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { hostSampleOf } from "./host-monitor.ts";
import { hostReader } from "./host-reading.ts";

/** The processes with ids from 0, each of which has `[ranMs, waitedMs]`. */
const times = (...all) => new Map(all.map(([ranMs, waitedMs], pid) => [pid, { ranMs, waitedMs }]));
const START = {
  ...{ atMs: 0, cpuCount: 2, idleMs: 0, stolenMs: 0, runnable: 1, throttledMs: 0 },
  own: { ranMs: 0, waitedMs: 0 },
  components: times(),
  requestPath: times(),
};

test.each([
  ["a CPU was free throughout", { idleMs: 300 }, undefined],
  ["both CPUs were taken, by few tasks", { runnable: 3 }, [100, 0]],
  ["both CPUs were taken, by many tasks", { runnable: 20 }, [180, 0]],
  ["the system does not count its tasks", { runnable: Infinity, idleMs: 100 }, [100, 0]],
  ["a quota stopped the cgroup, with CPUs free", { idleMs: 300, throttledMs: 120 }, [120, 0]],
  ["nothing ran, with CPUs free", { atMs: 3200, idleMs: 6000 }, [3000, 3000]],
  [
    "this process was busy itself",
    { atMs: 3200, idleMs: 3400, own: { ranMs: 3000, waitedMs: 0 } },
    undefined,
  ],
  ["this process worked on half a CPU", { atMs: 2200, own: { ranMs: 1000, waitedMs: 1000 } }, [1100, 0]],
  ["this process only waited for a CPU", { atMs: 2200, own: { ranMs: 0, waitedMs: 2000 } }, [2000, 2000]],
])("where waits are not known, the host's delay when %s", (_, change, wanted) => {
  const sample = hostSampleOf(START, { ...START, atMs: 200, ...change });
  expect(sample && [sample.delayMs, sample.stallMs]).toEqual(wanted);
});

test.each([
  ["woke a little late", { components: times([1, 4], [1, 5]) }, [0, 0]],
  ["worked and never waited", { components: times([190, 0], [190, 0]) }, [0, 0]],
  ["woke together", { components: times(...Array.from({ length: 16 }, (_, at) => [1, at])) }, [54, 0]],
  ["took turns, and waited", { components: times([20, 60], [20, 50]) }, [110, 0]],
  ["worked side by side, on half a CPU each", { components: times([100, 100], [100, 100]) }, [100, 0]],
  ["worked side by side, and one was starved", { components: times([20, 180], [200, 0]) }, [180, 0]],
  ["were joined by one with a long past", { components: times([1, 0], [1, 0], [9000, 1000]) }, [20, 0]],
  ["had their CPUs taken by a hypervisor", { stolenMs: 160 }, [80, 80]],
  ["were idle while the load generator waited", { requestPath: times([50, 70]) }, [0, 70]],
  ["did not run in a stall", { atMs: 1200 }, [1000, 1000]],
])("with no CPU free, the delays of components that %s", (_, change, wanted) => {
  const before = { ...START, components: times([0, 0], [0, 0]), requestPath: times([0, 0]) };
  const sample = hostSampleOf(before, { ...before, atMs: 200, ...change });
  expect([sample.delayMs, sample.requestDelayMs]).toEqual(wanted);
  expect(sample.contentionMs).toBeGreaterThanOrEqual(100);
});

test.runIf(existsSync("/proc/self/schedstat"))("a reading has the processes that are alive", async () => {
  const ended = spawn("true");
  await once(ended, "exit");
  const reading = hostReader()(0, { components: [process.pid, ended.pid], requestPath: [] });
  expect([...reading.components.keys()]).toEqual([process.pid]);
  expect(reading.components.get(process.pid).ranMs).toBeGreaterThan(1);
  expect(reading.cpuCount).toBeGreaterThan(0);
});
