// The shape of an entry in the table of faults.
import type { TargetKind } from "./targets.ts";

/** The wording of a fault or a remedy on the command line. */
export interface CommandWords {
  /** The command's line in `--help`. */
  readonly help: string;
  /** The arguments of the example in `--help`. */
  readonly example: string;
  /** Printed before the target when the command changed something, such as "Killed". */
  readonly done: string;
  /** Printed after the target when the command changed nothing, such as "is already down". */
  readonly unchanged: string;
  /** Describes `<target>` in `--help`. The default lists every target. */
  readonly targets?: string;
}

/** A number that a fault requires. The supervisor receives it as the request's `amount`. */
export interface FaultParameter {
  /** A `duration` is held in milliseconds, and a `share` as a number from 0 to 1. */
  readonly type: "duration" | "share";
  /** The largest value allowed. Every value must be above 0. */
  readonly max: number;
  /** The name of the argument on the command line. */
  readonly argument: string;
  readonly help: string;
  /** The key in a drill's step. */
  readonly key: string;
  /** The word before the value when a step is narrated, as in "delay scheduler by 1s". */
  readonly preposition?: string;
  /** The supervisor's message for a value that is out of range. */
  readonly outOfRange: string;
}

/** The way in which a fault takes a node out of service, whether or not Kubernetes has noticed. */
export interface NodeOutage {
  /** Completes "node-2 was …" in a report. */
  readonly reportedAs: string;
  /** The fault ends the processes that it is done to, so a node comes back without its containers. */
  readonly endsProcesses?: boolean;
}

export interface FaultDefinition<Remedy extends string = string> {
  readonly targets: readonly TargetKind[];
  /** The message for a target of any other kind. */
  readonly wrongTarget?: (target: string) => string;
  readonly parameter?: FaultParameter;
  /** The verb that undoes the fault. */
  readonly remedy: Remedy;
  /** Set if a node that has the fault cannot serve. Availability is measured from this. */
  readonly outage?: NodeOutage;
  /** The single word that `status` shows on a component that has the fault. The parameter's value follows it. */
  readonly status: string;
  readonly command: CommandWords;
  /** The step's description in the drill schema. */
  readonly step: string;
}

export interface RemedyDefinition {
  readonly command: Omit<CommandWords, "help"> & {
    /** Builds the command's line in `--help` from the faults that the remedy undoes. */
    readonly help: (faults: readonly string[]) => string;
  };
}
