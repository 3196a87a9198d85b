export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly stopped: boolean;
  /** Whether it is on a CPU or waits for one. */
  readonly runnable: boolean;
  /** The CPU time of the process, and of the children that it has waited for. */
  readonly cpuMs: number;
  /** Its resident anonymous pages. */
  readonly memoryBytes: number;
  /** The pages of shared memory and of files in memory that it has mapped. */
  readonly sharedBytes: number;
  /** Its minor page faults. Every page that it gains takes one. */
  readonly faults: number;
  /** The faults of the children that it has waited for, which grow with each. Absent if the host does not report them. */
  readonly childFaults?: number;
}

export type ProcessIds = Pick<ProcessInfo, "pid" | "parent" | "group">;

/** A process's part of the pages that it shares with others. */
export type ProportionalMemory = Pick<ProcessInfo, "memoryBytes" | "sharedBytes">;

/** A mapping of shared memory that no folder shows: anonymous, System V or a memfd. */
export interface SharedSegment {
  readonly id: string;
  /** The process's proportional part of the pages that are mapped. */
  readonly bytes: number;
  /** Whether it has a fixed size, and so keeps its pages for as long as it is mapped. A memfd can shrink. */
  readonly isFixed: boolean;
}

/** The machine's processes, as /proc or `ps` shows them. The optional methods need /proc. */
export interface ProcessTable {
  /** Lists the processes that no earlier call listed. */
  newProcesses(): readonly ProcessIds[];
  /**
   * Reads a process, or gives undefined if it is gone. Later reads are cheap, until `forget` is called, and may give
   * the same object if nothing has changed.
   */
  read(pid: number): ProcessInfo | undefined;
  forget(pid: number): void;
  /** Whether a process was sent SIGSTOP while it was already stopped. SIGCONT would cancel that signal too. */
  wasStoppedAgain(pid: number): boolean;
  /** The memory of a process, with shared pages divided among their users. This is slow to read. */
  readonly proportionalMemory?: (pid: number) => ProportionalMemory | undefined;
  /** This is slower still. */
  readonly sharedSegments?: (pid: number) => SharedSegment[];
  readonly mountNamespaceOf?: (pid: number) => string | undefined;
  /** The CPU time of a process's first thread, which is finer than the 10 ms steps of `cpuMs`. */
  readonly fineCpuMs?: (pid: number) => number;
  /** What a process and the children that it has waited for have written: by any `write` call, and to a disk. */
  readonly writtenBytes?: (pid: number) => { readonly all: number; readonly toDisk: number };
  /** How long each thread has waited for a CPU, which is slow to read for all. Absent if the host does not report it. */
  readonly runQueueMs?: (
    pid: number,
    threads: "first" | "all",
  ) => Iterable<readonly [thread: string, ms: number]>;
}

/** Signals a process, or its group if the PID is negative. A process that has already exited is ignored. */
export function signal(pid: number, name: NodeJS.Signals | number): void {
  try {
    process.kill(pid, name);
  } catch {
    // The process is gone or, on macOS, is a zombie.
  }
}
