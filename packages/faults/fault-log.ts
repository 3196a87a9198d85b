// The verbs of the supervisor's fault log, which also lists injections and changes such as `drain` and `speed`.
import { isFaultVerb, isRemedyVerb } from "./verbs.ts";

const CLEAR = "inject clear";

/** Whether an entry of the fault log is a fault of the table, or an injection other than `clear`. */
export const logsFault = (verb: string): boolean =>
  isFaultVerb(verb) || (verb.startsWith("inject ") && verb !== CLEAR);

/** An entry of the fault log in a few words. */
export const entryText = (entry: { verb: string; target: string; detail?: string }): string =>
  `${entry.verb} ${entry.target} ${entry.detail ?? ""}`.trimEnd();

export const logsRemedy = (verb: string): boolean => isRemedyVerb(verb) || verb === CLEAR;
