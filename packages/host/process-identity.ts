import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

export interface ProcessIdentity {
  readonly pid: number;
  /** Tells it from a later process that is given the same id. */
  readonly birth: string;
}

/** `state` is the letter that `ps` shows. Undefined if there is no such process. */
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

/** When a process started, in the system's own terms. Undefined once it has exited. */
export function birthOf(pid: number): string | undefined {
  const status = statusOf(pid);
  return status?.state === "Z" ? undefined : status?.birth;
}

export const ownIdentity = (): ProcessIdentity => ({ pid: process.pid, birth: birthOf(process.pid) ?? "" });

export const isAlive = ({ pid, birth }: ProcessIdentity): boolean => birthOf(pid) === birth;

/** As by SIGSTOP. */
export const isSuspended = ({ pid }: ProcessIdentity): boolean => statusOf(pid)?.state === "T";
