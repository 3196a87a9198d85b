import { chmodSync, copyFileSync, cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { testFolder } from "../support/folders.ts";
import { PROJECT } from "../support/programs.ts";
import { AS_IN_A_POD, goProgram, sizesOfRuntimes } from "./runtimes.ts";
import { runInVirtualMachine } from "./virtual-machine.ts";

/** The layouts are those that systemd makes: v2 with and without its `cpu` controller, and v1. */
const SCRIPT = `
measure() { /opt/bin/node /opt/kubedrill/test/cgroups/guest.cjs "$1" /opt/bin/maxprocs; }
mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup2 /sys/fs/cgroup; cd /sys/fs/cgroup
mkdir session
echo +cpu +memory +pids >cgroup.subtree_control; echo $$ >session/cgroup.procs
measure v2
echo -cpu >cgroup.subtree_control
measure "v2 without cpu"
echo $$ >cgroup.procs; rmdir session; echo -memory -pids >cgroup.subtree_control
mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup
for each in cpu,cpuacct cpuset memory; do
  mkdir $each
  for try in $(seq 30); do mount -t cgroup -o $each cgroup $each && break; sleep 1; done
done
mkdir memory/session; echo $$ >memory/session/cgroup.procs
measure v1`;

test("the JVM, Go and Node size themselves by their limits on this machine", async () => {
  const folder = testFolder();
  const go = join(folder, "maxprocs");
  chmodSync(folder, 0o755);
  copyFileSync(await goProgram(), go);
  expect(await sizesOfRuntimes({ go })).toMatchObject(AS_IN_A_POD);
});

test.runIf(process.getuid() === 0 && process.arch === "x64")(
  "and in a virtual machine, under cgroup v2 and v1",
  { timeout: 1_800_000 },
  async () => {
    const payload = join(testFolder(), "payload");
    mkdirSync(join(payload, "bin"), { recursive: true });
    copyFileSync(process.execPath, join(payload, "bin/node"));
    copyFileSync(await goProgram(), join(payload, "bin/maxprocs"));
    cpSync(join(PROJECT, "dist"), join(payload, "kubedrill/dist"), { recursive: true });
    writeFileSync(join(payload, "script"), SCRIPT);
    const guest = "kubedrill/test/cgroups/guest.cjs";
    await build({
      entryPoints: [join(PROJECT, "test/cgroups/guest.ts")],
      outfile: join(payload, guest),
      bundle: true,
      platform: "node",
      define: { "import.meta.url": JSON.stringify(`file:///opt/${guest}`) },
    });

    // With three processors, Go's two can only come from the limit.
    const output = await runInVirtualMachine(payload, { cpus: 3 });
    const results = [...output.matchAll(/RESULT (.*\])/g)].map(([, json]) => JSON.parse(json));
    expect(Object.fromEntries(results), output).toEqual({
      v2: { ...AS_IN_A_POD, files: "536870912 100000 100000" },
      "v2 without cpu": { ...AS_IN_A_POD, files: "536870912" },
      v1: { ...AS_IN_A_POD, files: "536870912 100000" },
    });
  },
);
