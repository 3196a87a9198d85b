// A node's scratch space in memory, and the shell that ends the node's containers when the runtime ends.
import { mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { shell } from "../../processes/tools.ts";
import { startHelperShell } from "./helper-shell.ts";
import { bindOptions, parseMountinfo } from "./mount-table.ts";

export const SCRATCH = "/run/kubedrill";
/** It holds containers' configuration and cgroup files. No container can write to it. */
const SCRATCH_SIZE = "1g";
const NULL_DEVICE = join(SCRATCH, "null");

// The lock makes a new runtime wait until the containers of the last one are gone. A new mount then drops all that it
// left. crun refuses a host with hybrid cgroups, so it is shown none.
const SET_UP = `scratch=$1 size=$2 null_options=$3 trial=$4
exec 9>"$scratch.lock"; flock 9
mkdir -p "$scratch"; umount -n -l "$scratch" 2>/dev/null || :
mount -n -t tmpfs -o "size=$size,mode=711" kubedrill "$scratch"
[ ! -d /sys/fs/cgroup ] || mount -n -t tmpfs -o ro kubedrill /sys/fs/cgroup
: >"$scratch/null"; mount -n -o "$null_options" /dev/null "$scratch/null"
cd "$trial"
if unshare --mount mount -n -t overlay -o userxattr,volatile,lowerdir=lower,upperdir=upper,workdir=work overlay lower
then echo disk; else echo memory; fi
cd /`;

// A container outlives a killed crun. Only containers and their cruns have a mount namespace other than the node's.
const WATCHDOG = `trap '' HUP INT TERM
read -r _ || :
found=yes
while [ "$found" ]; do
  found=
  for process in /proc/[0-9]*; do
    if [ -e "$process/ns/mnt" ] && ! [ "$process/ns/mnt" -ef /proc/$$/ns/mnt ]; then
      kill -s KILL "\${process#/proc/}" 2>/dev/null || :
      found=yes
    fi
  done
done`;

export interface NodeScratch {
  /** A descriptor of /dev/null through which its owner and mode cannot be changed. */
  readonly nullDevice: number;
  readonly hasLayersOnDisk: boolean;
}

/** `disk` is the node's folder. */
export async function prepareScratch(disk: string): Promise<NodeScratch> {
  const trial = join(disk, "runtime", "overlay-trial");
  for (const name of ["lower", "upper", "work"]) mkdirSync(join(trial, name), { recursive: true });
  const mounts = parseMountinfo(readFileSync("/proc/self/mountinfo", "utf8"));
  const nullOptions = bindOptions("/dev/null", mounts, { readOnly: true, device: true }).join(",");
  const { child, firstLine } = await startHelperShell(
    shell('eval "$SCRIPT"', SCRATCH, SCRATCH_SIZE, nullOptions, trial),
    { SCRIPT: `${SET_UP}\n${WATCHDOG}` },
  );
  child.once("exit", () => {
    throw new Error("the watchdog has died, so containers could outlive the runtime");
  });
  rmSync(trial, { recursive: true });
  return { nullDevice: openSync(NULL_DEVICE, "r+"), hasLayersOnDisk: firstLine === "disk" };
}
