import type { ComponentDeps } from "#base/component-deps";
import type { ProcessIds, ProcessInfo, ProcessTable } from "./process-table.ts";
import { runTool } from "./tools.ts";

const PS = ["ps", "-A", ...["pid", "ppid", "pgid", "rss", "time"].flatMap((field) => ["-o", `${field}=`])];
const FRESH_MS = 90;

/** Parses a CPU time of the form `[DAYS-][HOURS:]MINUTES:SECONDS[.FRACTION]`. */
function parseCpuMs(text: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = text.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}

export function parsePs(text: string): ProcessInfo[] {
  return [...text.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\d+) +([\d:.-]+)/gm)].map(
    ([, pid, parent, group, kibibytes, time = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      // A listing is too old to say whether our own SIGCONT has taken effect.
      stopped: false,
      runnable: false,
      sharedBytes: 0,
      faults: 0,
      cpuMs: parseCpuMs(time),
      memoryBytes: Number(kibibytes) * 1024,
    }),
  );
}

/**
 * Reads processes with `ps`, for machines without /proc. Answers come from the last listing while the next is
 * being made.
 */
export class PsTable implements ProcessTable {
  private processes = new Map<number, ProcessInfo>();
  private unreported: ProcessIds[] = [];
  private staleAtMs = 0;

  constructor(private readonly deps: ComponentDeps) {}

  newProcesses(): readonly ProcessIds[] {
    if (this.deps.clock.monotonicMs() >= this.staleAtMs) void this.refresh();
    return this.unreported.splice(0);
  }

  read(pid: number): ProcessInfo | undefined {
    return this.processes.get(pid);
  }

  forget(): void {}

  wasStoppedAgain(): boolean {
    return false;
  }

  private async refresh(): Promise<void> {
    const startedMs = this.deps.clock.monotonicMs();
    this.staleAtMs = Infinity;
    try {
      const listed = parsePs(await runTool(PS));
      this.unreported.push(...listed.filter(({ pid }) => !this.processes.has(pid)));
      this.processes = new Map(listed.map((info) => [info.pid, info]));
    } catch (error) {
      this.deps.log.error({ err: error }, "could not list processes");
    }
    this.staleAtMs = startedMs + FRESH_MS;
  }
}
