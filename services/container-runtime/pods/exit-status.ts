import type { ContainerExitInit } from "#proto/node";
import { MAX_PROCESSES, type LimitViolation } from "../limits/container-limiter.ts";

export type ExitStatus = Omit<ContainerExitInit, "finishedAtMs">;

/** The exit code that SIGKILL gives. */
export const SIGKILL_EXIT_CODE = 137;

/** Builds a container's exit status. `written` is the content of its termination message file. */
export function exitStatusOf(
  code: number,
  violation: LimitViolation | undefined,
  written: string,
): ExitStatus {
  // The exit code is checked too, because the container may have exited by itself just before it was killed.
  if (code === SIGKILL_EXIT_CODE && violation === "processes") {
    return { code, reason: "Error", message: `killed for running more than ${MAX_PROCESSES} processes` };
  }
  if (code === SIGKILL_EXIT_CODE && violation) return { code, reason: "OOMKilled", message: written };
  return { code, reason: code === 0 ? "Completed" : "Error", message: written };
}

export const failedStart = (cause: string): ExitStatus => ({
  code: 128,
  reason: "StartError",
  message: `unable to start container process: ${cause}`,
});
