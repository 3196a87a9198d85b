// Memory that is not a process's own, and the cgroup files that show a container its limits.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { waitFor } from "../support/wait.ts";
import { TestNode } from "./node.ts";

const MIB = 2 ** 20;
const limitedTo = (mebibytes) => ({
  memoryLimitBytes: mebibytes * MIB,
  podMemoryLimitBytes: mebibytes * MIB,
});
const fill = (file, mebibytes) => `dd if=/dev/zero of=${file} bs=1M count=${mebibytes} 2>/dev/null`;
const python = (program) => ({
  image: "debian",
  command: ["python3", "-uc", `import mmap, os, time\n${program}`],
});
const touch = (map, mebibytes) => `m = ${map}\nfor at in range(0, ${mebibytes} << 20, 4096): m[at] = 1\n`;
const HOLD = "print('up'); time.sleep(100)";

let node;
beforeAll(async () => {
  node = await TestNode.start("namespaces", { unprivileged: true, memoryBytes: 256 * MIB });
});
afterEach(() => node.removePods());
afterAll(() => node.stop());

const mebibytesOf = async (...containers) =>
  (await node.usage(...containers)).map(({ memoryBytes }) => Math.round(memoryBytes / MIB));

async function podWithMemoryVolume(mebibytes) {
  const { podUid } = await node.pod();
  await node.call("putVolume", { podUid, name: "v", emptyDir: { memoryBytes: mebibytes * MIB } });
  return { podUid, mounts: [{ volume: "v", path: "/v" }] };
}

test("anonymous shared memory counts against the limit", async () => {
  const container = await node.run([], {
    ...python(touch("mmap.mmap(-1, 200 << 20)", 200) + HOLD),
    resources: limitedTo(48),
  });
  expect(await node.exitOf(container)).toMatchObject({ code: 137, reason: "OOMKilled" });
});

test("memory counts once, though forks share it or it is both a file and mapped", async () => {
  const file = "f = os.open('/dev/shm/a', os.O_RDWR | os.O_CREAT); os.ftruncate(f, 20 << 20)\n";
  const forks =
    "for _ in range(9):\n  if os.fork() == 0:\n    sum(m[::4096]); os.write(1, b'read\\n'); time.sleep(100)\n";
  const program = `${file}${touch("mmap.mmap(f, 0)", 20)}kept = m\n${touch("mmap.mmap(-1, 30 << 20)", 30)}${forks}time.sleep(100)`;
  const container = await node.run([], { ...python(program), resources: limitedTo(80) });
  await node.logged(container, "read\n".repeat(9));
  const [mebibytes] = await mebibytesOf(container);
  expect(mebibytes).toBeGreaterThanOrEqual(50);
  expect(mebibytes).toBeLessThan(69);
});

test("a write that fills the limit is an OOM kill, however soon the program ends", async () => {
  const container = await node.run(fill("/v/a", 100), {
    ...(await podWithMemoryVolume(8)),
    resources: limitedTo(8),
  });
  expect(await node.exitOf(container)).toMatchObject({ code: 137, reason: "OOMKilled" });
});

test("a write fails beyond a memory volume's size, and beyond 64 MiB of /dev/shm, which the next pod finds empty", async () => {
  const script = `${fill("/v/a", 20)} || ${fill("/dev/shm/a", 100)} || stat -c %s /v/a /dev/shm/a`;
  expect(await node.output(script, await podWithMemoryVolume(8))).toBe(`${8 * MIB}\n${64 * MIB}\n`);
  await node.removePods();
  expect(await node.output("ls -A /dev/shm; stat -c %a /dev/shm")).toBe("1777\n");
  expect((await node.call("usage")).memoryBytes).toBe(0);
});

test("files count for the container that wrote them, and for the pod and the node once it has ended", async () => {
  const pod = await podWithMemoryVolume(200);
  const idle = await node.run("sleep 100", {
    ...pod,
    name: "idle",
    resources: { memoryLimitBytes: 16 * MIB },
  });
  const writer = await node.run(`${fill("/v/a", 40)}; echo up; sleep 100`, { ...pod, name: "writer" });
  await node.logged(writer, "up");
  expect(await mebibytesOf(idle, writer)).toEqual([0, 40]);

  await node.call("stopContainer", { id: writer.id });
  const { memoryBytes, leftInMemory } = await node.call("usage");
  expect([Math.round(memoryBytes / MIB), leftInMemory]).toMatchObject([
    40,
    [{ podUid: pod.podUid, bytes: 40 * MIB }],
  ]);
  const hold = ["dd", "if=/dev/zero", "of=/dev/null", "bs=40M", "count=100000"];
  const next = await node.run(hold, { ...pod, name: "next", resources: limitedTo(64), oomScoreAdj: 1000 });
  expect((await node.exitOf(next)).reason).toBe("OOMKilled");
});

test("cgroup files show a container's limits and usage, follow a resize, and cannot be written", async () => {
  const resources = { cpuLimitMillis: 500, memoryLimitBytes: 128 * MIB };
  const container = await node.run(`${fill("/dev/shm/a", 20)}; sleep 100`, { resources });
  const read = async (v2, v1) =>
    parseInt((await node.exec(container, `cd /sys/fs/cgroup; cat ${v2} 2>/dev/null || cat ${v1}`)).output);
  const limits = async () => [
    await read("memory.max", "memory/memory.limit_in_bytes"),
    await read("../cgroup*/cpu.max", "cpu/cpu.cfs_quota_us"),
  ];
  expect(await limits()).toEqual([128 * MIB, 50_000]);
  await waitFor(
    "its usage",
    async () => Math.floor((await read("memory.current", "memory/memory.usage_in_bytes")) / (10 * MIB)) === 2,
  );

  await node.call("updateResources", {
    id: container.id,
    resources: { cpuLimitMillis: 1500, memoryLimitBytes: 64 * MIB },
  });
  expect(await limits()).toEqual([64 * MIB, 150_000]);
  const write =
    "cd /sys/fs/cgroup; [ ! -d memory ] || cd memory; for f in memory.stat new; do echo >$f; done";
  expect((await node.exec(container, write)).output.match(/Read-only file system/g)).toHaveLength(2);
});

test("Node sizes its heap by the limit", async () => {
  const command = ["node", "-p", "process.constrainedMemory()"];
  expect(await node.output(command, { image: "debian", resources: limitedTo(200) })).toBe(`${200 * MIB}\n`);
});
