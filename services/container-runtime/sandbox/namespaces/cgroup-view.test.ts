import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { NO_USAGE } from "../../limits/cgroup-texts.ts";
import { v1HierarchiesIn, v1View, v2View } from "./cgroup-view.ts";

const LIMITS = { cpuRequestMillis: 1000, cpuLimitMillis: 1500, memoryLimitBytes: 100_000_000 };

function show(view, resources = LIMITS) {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-cgroup-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const mounts = [];
  const builder = { ensure: (path) => path, mount: (_source, path, type) => mounts.push(`${type} ${path}`) };
  const files = view(builder, folder, resources);
  return {
    folder,
    mounts,
    files,
    read: (...names) => names.map((name) => readFileSync(join(folder, name), "utf8")),
  };
}

test.each([
  ["0::/user.slice\n", []],
  ["1:name=systemd:/\n0::/\n", []],
  ["4:cpu,cpuacct:/a:b\n3:net_cls,net_prio:/\n2:memory:/\n0::/\n", ["cpu,cpuacct", "memory"]],
])("a process in %j has the v1 hierarchies %j", (text, hierarchies) => {
  expect(v1HierarchiesIn(text)).toEqual(hierarchies);
});

test("on v1, controllers that share a hierarchy share a folder, and the files cover the real mounts", () => {
  const { mounts, read } = show(v1View(["cpu,cpuacct", "memory"], "/points", "0-1"));
  expect(
    read(
      "cpu/cpu.cfs_quota_us",
      "cpu,cpuacct/cpu.shares",
      "cpuacct/cpuacct.usage",
      "memory/memory.limit_in_bytes",
    ),
  ).toEqual(["150000\n", "1024\n", "0\n", "99999744\n"]);
  expect(mounts.slice(1)).toEqual([
    "cgroup /sys/fs/cgroup/cpu,cpuacct",
    "cgroup /sys/fs/cgroup/memory",
    "none /sys/fs/cgroup",
  ]);
});

test("on v2, a file is mounted only over one that exists, and two more mounts have those that do not", () => {
  expect(show(v2View(() => ["cpu.max", "memory.max", "io.stat"])).mounts).toEqual([
    "cgroup2 /sys/fs/cgroup",
    "none /sys/fs/cgroup/memory.max",
    "none /sys/fs/cgroup/cpu.max",
  ]);
  expect(show(v2View(() => ["memory.max"])).mounts).toEqual([
    "cgroup2 /sys/fs/cgroup.first",
    "none /sys/fs/cgroup.first",
    "cgroup2 /sys/fs/cgroup",
    "none /sys/fs/cgroup/memory.max",
    "cgroup2 /sys/fs/cgroup.last",
    "none /sys/fs/cgroup.last",
  ]);
});

test("the files follow limits and usage in place, and the peak stays", () => {
  const { folder, files, read } = show(v2View(() => []));
  const inode = () => statSync(join(folder, "memory.max")).ino;
  const before = inode();
  expect(read("cpu.max", "cpu.weight")).toEqual(["150000 100000\n", "39\n"]);
  files.setUsage({ ...NO_USAGE, memoryBytes: 10_000, cpuMs: 1.5 });
  files.setUsage({ ...NO_USAGE, memoryBytes: 9, cpuMs: 1.5 });
  files.setLimits({});
  expect(read("memory.max", "cpu.max", "memory.current", "memory.peak")).toEqual([
    "max\n",
    "max 100000\n",
    "9\n",
    "10000\n",
  ]);
  expect([read("cpu.stat")[0].split("\n")[0], inode()]).toEqual(["usage_usec 1500", before]);
});
