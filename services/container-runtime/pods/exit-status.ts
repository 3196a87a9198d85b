import type { ContainerExitInit } from "#proto/node";
import { MAX_PROCESSES, type Breach } from "../limits/container-limiter.ts";

export type Ending = Omit<ContainerExitInit, "finishedAtMs">;

/** The exit code that SIGKILL gives. */
export const KILLED = 137;

/** `written` is what the container left in its termination message file. */
export function endingOf(code: number, breach: Breach | undefined, written: string): Ending {
  // It may have ended by itself just before our signal.
  if (code === KILLED && breach === "processes") {
    return { code, reason: "Error", message: `killed for running more than ${MAX_PROCESSES} processes` };
  }
  if (code === KILLED && breach) return { code, reason: "OOMKilled", message: written };
  return { code, reason: code === 0 ? "Completed" : "Error", message: written };
}

export const failedStart = (cause: string): Ending => ({
  code: 128,
  reason: "StartError",
  message: `unable to start container process: ${cause}`,
});
