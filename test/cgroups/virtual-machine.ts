// A small Debian 12 machine under qemu's software emulation, which needs no KVM. Making its disk needs root.
import { createHash } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { attempt, PROJECT, run } from "../support/programs.ts";

const SUITE = "bookworm";
const PACKAGES =
  "linux-image-cloud-amd64,tiny-initramfs,kmod,mount,iproute2,procps,busybox,crun,openjdk-17-jre-headless";
/** The first process. It mounts the second disk, runs its script, and powers off. */
const INIT = `#!/bin/sh
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t tmpfs run /run
mount -t devtmpfs dev /dev; ln -s /proc/self/fd /dev/fd
ip link set lo up
mount /dev/nvme0n2 /opt
sh -e /opt/script
busybox poweroff -f
`;

async function cachedMachine() {
  const key = createHash("sha256")
    .update(PACKAGES + INIT)
    .digest("hex")
    .slice(0, 8);
  const folder = join(PROJECT, ".cache", "machines", `${SUITE}-${key}`);
  if (existsSync(folder)) return folder;
  const mirrors = await run("apt-get", ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]);
  const mirror = mirrors.split("\n").filter(Boolean).slice(0, 1);
  const draft = `${folder}.new`;
  const root = join(draft, "root");
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  const build = [
    "mmdebstrap",
    "--quiet",
    "--variant=essential",
    `--include=${PACKAGES}`,
    SUITE,
    root,
    ...mirror,
  ];
  // If it is killed, its mounts end with it, and the next run's removal cannot reach the host's /dev.
  await run("unshare", ["--mount", ...build], { timeout: 800_000 });
  writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  const kernel = readdirSync(join(root, "boot")).find((name) => name.startsWith("vmlinuz"));
  copyFileSync(join(root, "boot", kernel), join(draft, "kernel"));
  await makeDisk(root, join(draft, "disk"));
  rmSync(root, { recursive: true });
  renameSync(draft, folder);
  return folder;
}

const makeDisk = (folder, disk) => run("/sbin/mke2fs", ["-q", "-t", "ext4", "-d", folder, disk, "2G"]);

/** Boots the machine with the folder `payload` at /opt, runs its file `script` as root, and gives the console's text. */
export async function runInVirtualMachine(payload, { cpus }) {
  const machine = await cachedMachine();
  await makeDisk(payload, `${payload}.disk`);
  const drive = (file, id) => ["-drive", `file=${file},format=raw,if=none,snapshot=on,id=${id}`];
  const { stderr } = await attempt(
    "qemu-system-x86_64",
    [
      ...["-accel", "tcg", "-smp", cpus, "-m", 2048, "-display", "none", "-no-reboot", "-nic", "none"],
      ...[...drive(join(machine, "disk"), "root"), ...drive(`${payload}.disk`, "payload")],
      // Two namespaces of one controller get their names in a fixed order.
      ...[
        "-device",
        "nvme,serial=disks",
        "-device",
        "nvme-ns,drive=root",
        "-device",
        "nvme-ns,drive=payload",
      ],
      ...["-serial", `file:${payload}.console`, "-kernel", join(machine, "kernel")],
      ...["-append", "root=/dev/nvme0n1 rw init=/init console=ttyS0 quiet panic=-1 mitigations=off"],
    ],
    { timeout: 850_000 },
  );
  return readFileSync(`${payload}.console`, "utf8") + stderr;
}
