// Remembers the trials that have passed, since they would take a quarter of every `up`. A pass counts only until
// the machine restarts, and only for the same programs, libraries, user and restrictions. A failure is never remembered.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, readlinkSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { searchPath } from "#toolbox/programs";

const SETTINGS = [
  "/proc/self/uid_map",
  "/proc/self/attr/current",
  "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
  "/proc/sys/kernel/unprivileged_userns_clone",
  "/proc/sys/user/max_user_namespaces",
  "/proc/sys/user/max_net_namespaces",
  "/etc/subuid",
  "/etc/subgid",
];
/** The lines of /proc/self/status that say what this process may do. */
const PRIVILEGES = /^(Uid|Gid|Groups|Cap\w+|NoNewPrivs|Seccomp\w*):.*/gm;
/** This file is written anew whenever a library is installed or removed. */
const LIBRARY_INDEX = "/etc/ld.so.cache";

const trialsFolder = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubedrill", "trials");

/** A file that is missing or forbidden is a fact like any other, and a cache that cannot be written only costs time. */
function orNothing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const textOf = (path: string): string | undefined => orNothing(() => readFileSync(path, "utf8"));

function versionOf(path: string | undefined): unknown {
  const stats = path === undefined ? undefined : orNothing(() => statSync(path));
  return [path, stats?.ino, stats?.ctimeMs];
}

export interface TrialMemory {
  hasPassed(): boolean;
  notePass(): void;
}

/** The memory of a trial that runs these files, with this input. */
export function trialOf(files: readonly (string | undefined)[], input = ""): TrialMemory {
  const boot = textOf("/proc/sys/kernel/random/boot_id")?.trim();
  const conditions = [
    input,
    [...files, LIBRARY_INDEX, ...searchPath().split(delimiter)].map(versionOf),
    SETTINGS.map(textOf),
    textOf("/proc/self/status")?.match(PRIVILEGES),
    ["user", "mnt"].map((kind) => orNothing(() => readlinkSync(`/proc/self/ns/${kind}`))),
    process.env.LD_LIBRARY_PATH,
  ];
  const folder = join(trialsFolder(), boot ?? "");
  const file = join(folder, createHash("sha256").update(JSON.stringify(conditions)).digest("hex"));
  return {
    hasPassed: () => boot !== undefined && existsSync(file),
    notePass() {
      if (!existsSync(folder)) forgetTrials();
      orNothing(() => {
        mkdirSync(folder, { recursive: true });
        writeFileSync(file, "");
      });
    },
  };
}

export function forgetTrials(): void {
  orNothing(() => rmSync(trialsFolder(), { recursive: true, force: true }));
}
