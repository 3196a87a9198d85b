// The shape of an entry in the table of faults.
import type { FaultOptions, OptionName } from "./options.ts";
import type { TargetKind } from "./targets.ts";
import type { NumberRange } from "./values.ts";

/** The wording of a fault or a remedy on the command line. */
export interface CommandWords {
  /** The command's line in `--help`. */
  readonly help: string;
  /** The arguments of each example in `--help`. */
  readonly example: string | readonly string[];
  /** Printed before the target when the command changed something, such as "Killed". */
  readonly done: string;
  /** Printed after the target when the command changed nothing, such as "is already down". */
  readonly unchanged: string;
  /** Describes `<target>` in `--help`. The default lists every target. */
  readonly targets?: string;
}

/** A number that a fault requires. The supervisor receives it as the request's `amount`. */
export interface FaultParameter extends NumberRange {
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

/** The parts of the supervisor that put rules into effect. `traffic` acts on packets, and `api` on API requests. */
export type EnforcerName = "traffic" | "api";

/**
 * A use of a fault's verb that makes a rule: a fault that is not done to processes, but holds for whatever matches it
 * until it ends. Several rules can be in force on one target.
 */
export interface RuleForm {
  readonly enforcer: EnforcerName;
  readonly targets: readonly TargetKind[];
  /** The option without which the request is not of this form. */
  readonly onlyWith?: OptionName;
  readonly options?: readonly OptionName[];
  /** Printed before the target once the rule is in force, such as "Delaying traffic to". */
  readonly done: string;
  /** Throws a `UserError` for values that do not go together. */
  readonly check?: (request: { target: string; amount: number; options: FaultOptions }) => void;
}

export interface FaultDefinition<Remedy extends string = string> {
  /** The targets on which the fault is done to processes, by a `FaultEffect`. */
  readonly targets: readonly TargetKind[];
  /** The options that the fault takes on those targets. */
  readonly options?: readonly OptionName[];
  /** The first of these forms that fits a request wins, also over `targets`. */
  readonly rules?: readonly RuleForm[];
  /** The message for a target of any other kind. */
  readonly wrongTarget?: (target: string) => string | undefined;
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
  /** Set if the remedy ends every rule on its target, and not only those of its own faults. */
  readonly endsEveryRule?: boolean;
  readonly command: Omit<CommandWords, "help"> & {
    /** Builds the command's line in `--help` from the faults that the remedy undoes. */
    readonly help: (faults: readonly string[]) => string;
  };
}
