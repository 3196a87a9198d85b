import { expect, test } from "vitest";
import { planStress } from "./plan.ts";

const MI = 2 ** 20;

test.each([
  ["-cpus 2", { busyThreads: 2, memoryBytes: 0 }],
  [
    "-mem-total 150Mi -mem-alloc-size=10Mi -mem-alloc-sleep 1s",
    { memoryBytes: 150 * MI, step: { bytes: 10 * MI, pauseMs: 1000 } },
  ],
  ["--vm 1 --vm-bytes 250M --vm-hang 1", { busyThreads: 0, memoryBytes: 250 * MI }],
  ["-c 1 -m 2 -t 1m -q", { busyThreads: 3, memoryBytes: 512 * MI, timeoutMs: 60_000 }],
])("stress %s", (line, plan) => {
  expect(planStress(line.split(" "))).toMatchObject(plan);
});

test.each([
  ["--io 4", 'does not implement "--io"'],
  ["--cpu", "--cpu needs a value"],
  ["--cpu 65", "from 0 to 64"],
  ["--vm 1 --vm-bytes lots", 'a size such as 250M, not "lots"'],
  ["-mem-total 1Mi -mem-alloc-size 0", "--mem-alloc-size must be"],
  ["--timeout 5", "nothing to do"],
])("refuses stress %s", (line, message) => {
  expect(() => planStress(line.split(" "))).toThrow(message);
});
