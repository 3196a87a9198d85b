export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly stopped: boolean;
  /** The CPU time of the process, and of the children that it has waited for. */
  readonly cpuMs: number;
  readonly memoryBytes: number;
}

export type ProcessIds = Pick<ProcessInfo, "pid" | "parent" | "group">;

/** The machine's processes, as /proc or `ps` shows them. */
export interface ProcessTable {
  /** Lists the processes that no earlier call listed. */
  newProcesses(): readonly ProcessIds[];
  /** Reads a process, or gives undefined if it is gone. Later reads are cheap, until `forget` is called. */
  read(pid: number): ProcessInfo | undefined;
  forget(pid: number): void;
  /** Whether a process was sent SIGSTOP while it was already stopped. SIGCONT would cancel that signal too. */
  wasStoppedAgain(pid: number): boolean;
  /** The memory of a process, with pages that are shared since a fork divided among their users. This is slow to read. */
  proportionalMemoryBytes(pid: number): number | undefined;
  /** How long each thread has waited for a CPU, which is slow to read. Absent if the host does not report it. */
  readonly runQueueMs?: (pid: number) => Iterable<readonly [thread: string, ms: number]>;
}

/** Signals a process, or its group if the PID is negative. A process that has already exited is ignored. */
export function signal(pid: number, name: NodeJS.Signals | number): void {
  try {
    process.kill(pid, name);
  } catch {
    // The process is gone or, on macOS, is a zombie.
  }
}
