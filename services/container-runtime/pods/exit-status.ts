import { fromUnits } from "#kube/quantity";
import type { ContainerExitInit } from "#proto/node";
import type { HostCaps } from "#protocol/settings/node-resources";
import { OWN_CAP } from "#protocol/messages/start-errors";
import type { LimitViolation } from "../limits/container-limiter.ts";

export type ExitStatus = Omit<ContainerExitInit, "finishedAtMs">;

/** The exit code that SIGKILL gives. */
export const SIGKILL_EXIT_CODE = 137;

function capMessage(
  violation: LimitViolation,
  { maxProcesses, diskReserveBytes }: HostCaps,
): string | undefined {
  if (violation === "processes")
    return `${OWN_CAP}: it had more than ${maxProcesses} processes. The node's maxProcesses sets that.`;
  if (violation === "host-disk") {
    const reserve = fromUnits(diskReserveBytes);
    return `${OWN_CAP}: it kept writing with less than ${reserve} free on this machine's disk. The node's hostDiskReserve sets that.`;
  }
  return undefined;
}

/** Builds a container's exit status. `written` is the content of its termination message file. */
export function exitStatusOf(
  code: number,
  violation: LimitViolation | undefined,
  written: string,
  caps: HostCaps,
): ExitStatus {
  // The exit code is checked too, because the container may have exited by itself just before it was killed.
  if (code === SIGKILL_EXIT_CODE && violation) {
    const message = capMessage(violation, caps);
    return message ? { code, reason: "Error", message } : { code, reason: "OOMKilled", message: written };
  }
  return { code, reason: code === 0 ? "Completed" : "Error", message: written };
}

export const failedStart = (cause: string): ExitStatus => ({
  code: 128,
  reason: "StartError",
  message: `unable to start container process: ${cause}`,
});
