import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** Identifies a process, even after its id has been reused. */
export interface ProcessIdentity {
  readonly pid: number;
  /** The process's start time, in the system's own terms. This key is stored in state folders. */
  readonly birth: string;
}

/**
 * Reads a process's state, as the letter that `ps` shows, and its start time. Returns undefined if there is no
 * such process.
 */
function statusOf(pid: number): { readonly state?: string; readonly birth?: string } | undefined {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("ps", ["-o", "stat=,lstart=", "-p", String(pid)], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, TZ: "UTC" },
    });
    return /^\s*(?<state>\S)\S*\s+(?<birth>.+)/.exec(stdout)?.groups;
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim();
    return { state, birth: `${boot}:${fields[18] ?? ""}` };
  } catch {
    return undefined;
  }
}

/** Returns a process's start time, in the system's own terms, or undefined once it has exited. */
export function processStartTimeOf(pid: number): string | undefined {
  const status = statusOf(pid);
  return status?.state === "Z" ? undefined : status?.birth;
}

export const ownIdentity = (): ProcessIdentity => ({
  pid: process.pid,
  birth: processStartTimeOf(process.pid) ?? "",
});

export const isAlive = ({ pid, birth }: ProcessIdentity): boolean => processStartTimeOf(pid) === birth;

/** Tells whether a process is stopped, as by SIGSTOP. */
export const isSuspended = ({ pid }: ProcessIdentity): boolean => statusOf(pid)?.state === "T";
