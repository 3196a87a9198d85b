import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { systemClock } from "#base/system-clock";
import { ProcTable } from "../../services/container-runtime/processes/proc-table.ts";
import { ProcessIndex, ProcessSet } from "../../services/container-runtime/processes/process-set.ts";
import { PsTable } from "../../services/container-runtime/processes/ps-table.ts";
import { processesWith, uniqueSeconds } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";

const TABLES = [
  { name: "ps", open: () => new PsTable(testDeps(systemClock())) },
  ...(existsSync("/proc/self/stat") ? [{ name: "/proc", open: () => new ProcTable() }] : []),
];

describe.each(TABLES)("sampled through $name", ({ open }) => {
  test("a container's processes are found and measured, and resume only when no reason to suspend them is left", async () => {
    const seconds = uniqueSeconds();
    const index = new ProcessIndex(open());
    const set = new ProcessSet(index);
    const script = `sleep ${seconds} & while :; do :; done`;
    set.addLeader(spawn("sh", ["-c", script], { detached: true, stdio: "ignore" }).pid);
    onTestFinished(() => set.kill());
    await waitFor("both to be measured", () => {
      index.discover();
      set.sample();
      return set.size === 2 && set.cpuMs > 0 && set.memory.boundBytes > 0;
    });

    const stopped = () => processesWith(seconds).filter(({ state }) => state === "T").length;
    set.suspend("throttled");
    set.suspend("contended");
    await waitFor("both to stop", () => stopped() === 2);
    set.resume("throttled");
    expect(stopped()).toBe(2);
    set.resume("contended");
    expect(stopped()).toBe(0);
  });

  test("children that were listed before their container was known are still its own", async () => {
    const seconds = uniqueSeconds();
    const index = new ProcessIndex(open());
    const { pid } = spawn("sh", ["-c", `(sleep ${seconds}; :) & wait`], { detached: true, stdio: "ignore" });
    onTestFinished(() => process.kill(-pid, "SIGKILL"));
    const sleeper = await waitFor("all three to run", () =>
      processesWith(seconds).find(({ args }) => args.startsWith("sleep")),
    );
    await waitFor("a listing that has them", () => {
      const listed = index.table.read(sleeper.pid);
      index.discover();
      return listed;
    });
    const set = new ProcessSet(index);
    set.addLeader(pid);
    expect(set.size).toBe(3);
  });
});
