import { spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { signal } from "../../processes/process-table.ts";
import { TOOL_ENV } from "../../processes/tools.ts";

// Reads "+ GROUP" and "- GROUP" until every writer is gone, then kills the groups that are left.
const SCRIPT = `trap '' HUP INT TERM
live=' '
while read -r sign group; do
  case $live in
    *" $group "*) [ "$sign" = + ] || live="\${live%% $group *} \${live#* $group }" ;;
    *) [ "$sign" = - ] || live="$live$group " ;;
  esac
done
for group in $live; do kill -s KILL -- "-$group"; done`;

/** A shell that outlives the runtime just long enough to kill its containers, however the runtime ends. */
export class Watchdog {
  /**
   * The watchdog's stdin. A new process registers its own group here before it runs its program, so that none is
   * ever untracked.
   */
  readonly input: Writable;
  private readonly tracked = new Set<number>();

  constructor() {
    const child = spawn("/bin/sh", ["-c", SCRIPT, "kubedrill-watchdog"], {
      stdio: ["pipe", "ignore", "ignore"],
      env: TOOL_ENV,
      cwd: "/",
      detached: true,
    });
    this.input = child.stdin;
    child.once("exit", () => {
      for (const group of this.tracked) signal(-group, "SIGKILL");
      throw new Error("the watchdog has died, so containers could outlive the runtime");
    });
  }

  /** Starts tracking a container. The returned function replaces that container's set of process groups. */
  trackContainer(): (groups: ReadonlySet<number>) => void {
    let before: ReadonlySet<number> = new Set();
    return (groups) => {
      for (const group of groups) if (!before.has(group)) this.send("+", group);
      for (const group of before) if (!groups.has(group)) this.send("-", group);
      before = new Set(groups);
    };
  }

  private send(sign: "+" | "-", group: number): void {
    if (sign === "+") this.tracked.add(group);
    else this.tracked.delete(group);
    this.input.write(`${sign} ${group}\n`);
  }
}
