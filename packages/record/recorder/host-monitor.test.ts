import { expect, test } from "vitest";
import { hostSampleOf } from "./host-monitor.ts";

test.each([
  ["a CPU was free throughout", { idleMs: 300 }, undefined],
  ["both CPUs were taken, by few tasks", { runnable: 3 }, [100, 0]],
  ["both CPUs were taken, by many tasks", { runnable: 20 }, [180, 0]],
  ["the system does not count its tasks", { runnable: Infinity, idleMs: 100 }, [100, 0]],
  ["a quota stopped the cgroup, with CPUs free", { idleMs: 300, throttledMs: 120 }, [120, 0]],
  ["nothing ran, with CPUs free", { atMs: 3200, idleMs: 6000 }, [3000, 3000]],
  ["this process was busy itself", { atMs: 3200, idleMs: 3400, ownCpuMs: 3000 }, undefined],
])("the host's delay when %s", (_, change, wanted) => {
  const before = { atMs: 0, cpuCount: 2, idleMs: 0, runnable: 1, throttledMs: 0, ownCpuMs: 0 };
  const sample = hostSampleOf(before, { ...before, atMs: 200, ...change });
  expect(sample && [sample.delayMs, sample.stallMs]).toEqual(wanted);
});
