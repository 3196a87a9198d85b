// A Debian 13 machine whose coreutils are uutils', as Ubuntu's are from 25.10 on. Making one needs root.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { attempt, PROJECT, run } from "../support/programs.ts";

const SUITE = "trixie";
const PACKAGES =
  "rust-coreutils,crun,iproute2,mount,nodejs,busybox,nats-server,nftables,conntrack,python3-minimal";
const UUTILS = "/usr/lib/cargo/bin/coreutils";
const ROOTS = join(PROJECT, ".cache", "roots");
export const USER_ID = 65534;

/** The root is the mount namespace's own, since the kernel refuses user namespaces in a chroot. */
const BOOT = `cd "$1"; mount --bind . .; cd "$1"
mkdir -p opt/kubedrill; mount --bind -o ro "$2" opt/kubedrill
mount --rbind /dev dev; mount -t proc proc proc
mount -t tmpfs -o mode=1777 tmp tmp; mount -t tmpfs -o "uid=${USER_ID},mode=700" home home
ip link set lo up
pivot_root . mnt; umount -l /mnt
echo up; cat`;

/** Built once, from the first of this machine's mirrors of Debian. */
async function cachedRoot() {
  const root = join(ROOTS, `${SUITE}-${createHash("sha256").update(PACKAGES).digest("hex").slice(0, 8)}`);
  if (existsSync(root)) return root;
  const mirrors = await run("apt-get", ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]);
  const mirror = mirrors.split("\n").filter(Boolean).slice(0, 1);
  const draft = `${root}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(ROOTS, { recursive: true });
  const build = ["mmdebstrap", "--quiet", "--variant=apt", `--include=${PACKAGES}`, SUITE, draft, ...mirror];
  // If it is killed, its mounts end with it, and the next run's removal cannot reach the host's /dev.
  await run("unshare", ["--mount", ...build], { timeout: 800_000 });
  renameSync(draft, root);
  return root;
}

/** `prepare` may add files to the root's folder, but must change none: they are links to the cache's. */
export async function startDebian(prepare) {
  const cached = await cachedRoot();
  const root = mkdtempSync(join(ROOTS, "running-"));
  await run("cp", ["--archive", "--link", `${cached}/.`, root]);
  for (const name of readdirSync(join(root, UUTILS))) {
    rmSync(join(root, "usr/bin", name), { force: true });
    symlinkSync(join(UUTILS, name), join(root, "usr/bin", name));
  }
  await prepare(root);

  // With a network of its own, it can fetch nothing.
  const init = spawn("unshare", ["-mnpf", "--kill-child", "sh", "-ec", BOOT, "boot", root, PROJECT], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(init, "exit");
  await Promise.race([
    once(init.stdout, "data"),
    exited.then(() => Promise.reject(new Error("it did not boot"))),
  ]);
  const namespaces = `/proc/${init.pid}/ns`;
  const asUser = [
    ...[`--mount=${namespaces}/mnt`, `--net=${namespaces}/net`, `--pid=${namespaces}/pid_for_children`],
    ...["setpriv", `--reuid=${USER_ID}`, `--regid=${USER_ID}`, "--clear-groups", "--reset-env", "sh", "-ec"],
    'export HOME=/home PATH=/opt/kubedrill/bin:$PATH; cd; exec "$@"',
    "sh",
  ];
  return {
    run: (argv, options) => run("nsenter", [...asUser, ...argv], options),
    attempt: (argv, options) => attempt("nsenter", [...asUser, ...argv], options),
    async stop() {
      init.stdin.end();
      await exited;
      rmSync(root, { recursive: true, force: true });
    },
  };
}
