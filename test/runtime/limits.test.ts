import { existsSync, readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ISOLATIONS } from "../support/cluster.ts";
import { processesWith, uniqueSeconds } from "../support/processes.ts";
import { waitFor } from "../support/wait.ts";
import { TestNode } from "./node.ts";

const MIB = 2 ** 20;
const CAPACITY_MILLIS = 300;
const BUSY = "while :; do :; done";
const GROW = "awk 'BEGIN { for (i = 0; ; i++) kept[i] = sprintf(\"%1000d\", i) }'";

describe.each(ISOLATIONS)("with isolation %s", (mode) => {
  let node;
  beforeAll(async () => {
    node = await TestNode.start(mode, {
      cpuMillis: CAPACITY_MILLIS,
      memoryBytes: 200 * MIB,
      hostCaps: { maxProcesses: 300 },
    });
  });
  afterEach(() => node.removePods());
  afterAll(() => node.stop());

  test("execs finish in a throttled container", async () => {
    const container = await node.run(BUSY, { resources: { cpuLimitMillis: 100 } });
    const count = "i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; echo $i";
    const results = await Promise.all([1, 2, 3].map(() => node.exec(container, count)));
    expect(results.map(({ output }) => output)).toEqual(Array(3).fill("10000\n"));
  });

  test("a process that someone stops while it is throttled stays stopped", async () => {
    const mark = uniqueSeconds();
    // This limit keeps it stopped for seconds, so our signal cannot cross one of the runtime's.
    const container = await node.run(`${BUSY} #${mark}`, { resources: { cpuLimitMillis: 1 } });
    const { pid } = await waitFor("throttling", () => processesWith(mark).find(({ state }) => state === "T"));
    process.kill(pid, "SIGSTOP");
    await node.call("updateResources", { id: container.id, resources: {} });
    const before = await node.usage(container);
    const [after] = await node.usageAfter(before, 1500, [container]);
    expect(after.cpuSeconds).toBe(before[0].cpuSeconds);

    process.kill(pid, "SIGCONT");
    await waitFor(
      "it to run",
      async () => (await node.usage(container))[0].cpuSeconds > after.cpuSeconds + 0.05,
    );
  });

  test("passing the memory limit kills the whole container", async () => {
    const container = await node.run(`${GROW}; sleep 100`, { resources: { memoryLimitBytes: 24 * MIB } });
    expect(await node.exitOf(container)).toMatchObject({ code: 137, reason: "OOMKilled" });
  });

  test("an exec's memory counts, against a limit that was set later", async () => {
    const container = await node.run("sleep 100");
    await node.call("updateResources", { id: container.id, resources: { memoryLimitBytes: 24 * MIB } });
    await node.exec(container, GROW);
    expect((await node.exitOf(container)).reason).toBe("OOMKilled");
  });

  test("memory that forks share counts once", async () => {
    // The forks only wait on a pipe, so none is still starting a program when the memory is read.
    const forks = "for i in $(seq 20); do (read line <&3) & done";
    const script = `sleep 100 | { exec 3<&0; big=$(yes | head -c 6000000); ${forks}; echo up; wait; }`;
    const container = await node.run(script, { resources: { memoryLimitBytes: 48 * MIB } });
    await node.logged(container, "up");
    const [{ memoryBytes }] = await node.usage(container);
    expect(memoryBytes).toBeGreaterThan(5 * MIB);
    expect(memoryBytes).toBeLessThan(48 * MIB);
  });

  test("a node out of memory kills by oom_score_adj, not the one that grew", async () => {
    const hold = (mebibytes) =>
      `dd if=/dev/zero bs=${mebibytes}M count=1 iflag=fullblock | (head -c 1; echo up; sleep 100)`;
    const expendable = await node.run(hold(60), { oomScoreAdj: 1000 });
    await node.logged(expendable, "up");
    const guarded = await node.run(hold(150), { oomScoreAdj: -997 });
    const exit = await node.exitOf(expendable);
    expect([exit.reason, exit.systemOomPid > 0]).toEqual(["OOMKilled", true]);
    await node.logged(guarded, "up");
    expect((await node.usage(guarded))[0].memoryBytes).toBeGreaterThan(150 * MIB);
  });

  test("too many processes kill the container, and the message says that the cap is ours", async () => {
    const container = await node.run("for i in $(seq 400); do sleep 100 & done; wait");
    expect(await node.exitOf(container)).toMatchObject({
      code: 137,
      message: expect.stringMatching(/kubedrill's own.*more than 300 processes.*maxProcesses/),
    });
  });
});

test.runIf(existsSync("/proc/self/schedstat"))("CPU time that the host cannot give is counted", async () => {
  const node = await TestNode.start("none", { cpuMillis: 4000 });
  onTestFinished(() => node.stop());
  // The node has room for both loops, but the host lets them have only one processor.
  const [processor] = /\d+/.exec(readFileSync("/proc/self/status", "utf8").split("Cpus_allowed_list")[1]);
  const busy = await node.run(["taskset", "-c", processor, "sh", "-c", `(${BUSY}) & ${BUSY}`]);
  const idle = await node.run("sleep 100");
  const [crowded, resting] = await node.usageAfter(await node.usage(busy), 2500, [busy, idle]);
  expect(crowded.starvedSeconds).toBeGreaterThan(0.8);
  expect(resting.starvedSeconds).toBeLessThan(crowded.starvedSeconds / 4);
  expect((await node.call("usage")).starvedSeconds).toBeGreaterThanOrEqual(crowded.starvedSeconds);
});
