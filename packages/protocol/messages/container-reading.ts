import type { Injection } from "./faults.ts";
import type { ProfileText } from "../settings/stand-in-profile.ts";

/**
 * The kind of program that a container runs. `own` is the user's: a real image, or a program that an `images:` rule
 * maps. A `hollow` container runs none.
 */
export type ProgramKind = "own" | "built-in" | "stand-in" | "hollow";

/** A fault of `kubedrill inject` that lasts until it is cleared, or until its container ends. */
export type LastingFault = Exclude<Injection["type"], "crash" | "clear">;

/**
 * The usage of a running container, read on request rather than at the metrics resolution. Totals count from its
 * start.
 */
export interface ContainerReading {
  readonly id: string;
  readonly podUid: string;
  readonly name: string;
  readonly atMs: number;
  readonly startedAtMs: number;
  readonly program: ProgramKind;
  /** The stand-in's settings. */
  readonly profile?: ProfileText;
  /** The injected faults that are in force. Absent if there are none. */
  readonly injected?: readonly LastingFault[];
  readonly cpuMs: number;
  readonly cpuPeriods: number;
  readonly throttledPeriods: number;
  readonly starvedMs: number;
  readonly memoryBytes: number;
  /** The most that was used since the previous reading, from a runtime that is read seldom. */
  readonly peakCpuMillis?: number;
  readonly peakMemoryBytes?: number;
}

/** The faults that are in force after one more injection. */
export function faultsAfter(
  before: ContainerReading["injected"],
  type: Injection["type"],
): ContainerReading["injected"] {
  return type === "clear" || type === "crash" ? undefined : [...new Set([...(before ?? []), type])];
}
