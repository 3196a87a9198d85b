export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly stopped: boolean;
  /** Its own, and that of the children it has waited for. */
  readonly cpuMs: number;
  readonly memoryBytes: number;
}

export type ProcessIds = Pick<ProcessInfo, "pid" | "parent" | "group">;

/** The machine's processes, as /proc or `ps` shows them. */
export interface ProcessTable {
  /** Processes that no earlier call gave. */
  newProcesses(): readonly ProcessIds[];
  /** Undefined once it is gone. Reading it again is cheap, until `forget`. */
  read(pid: number): ProcessInfo | undefined;
  forget(pid: number): void;
  /** Whether someone sent it SIGSTOP while it was already stopped. SIGCONT would undo that too. */
  wasStoppedAgain(pid: number): boolean;
  /** Slow: its memory with pages shared since a fork divided among their users. */
  proportionalMemoryBytes(pid: number): number | undefined;
  /** Slow: by thread, how long it has waited for a processor. Absent where the host does not tell. */
  readonly runQueueMs?: (pid: number) => Iterable<readonly [thread: string, ms: number]>;
}

/** Signals a process, or with a negative id its group. That it has already ended is no error. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // Gone, or on macOS a zombie.
  }
}
