import { errnoOf } from "#base/errors";

/** Sends a signal to a process or a process group. It is no error if the process has just exited. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (errnoOf(error) !== "ESRCH") throw error;
  }
}
