// Questions about faults and remedies, answered from the table.
import type { FaultDefinition, NodeOutage, RemedyDefinition } from "./definition.ts";
import { optionOf, type OptionName } from "./options.ts";
import { FAULTS, REMEDIES, type FaultVerb, type RemedyVerb } from "./table.ts";
import { kindOfTarget } from "./targets.ts";

/** The longest time for which a fault can be given with `--for`. */
export const MAX_FAULT_MS = 86_400_000;

export const FAULT_VERBS = Object.keys(FAULTS) as readonly FaultVerb[];
export const REMEDY_VERBS = Object.keys(REMEDIES) as readonly RemedyVerb[];

export const isFaultVerb = (verb: string): verb is FaultVerb => Object.hasOwn(FAULTS, verb);
export const isRemedyVerb = (verb: string): verb is RemedyVerb => Object.hasOwn(REMEDIES, verb);

export const definitionOf = (verb: FaultVerb): FaultDefinition<RemedyVerb> => FAULTS[verb];

export const faultsUndoneBy = (remedy: RemedyVerb): FaultVerb[] =>
  FAULT_VERBS.filter((verb) => definitionOf(verb).remedy === remedy);

/** The faults whose rules a remedy ends. */
export function rulesEndedBy(remedy: RemedyVerb): readonly FaultVerb[] {
  const { endsEveryRule }: RemedyDefinition = REMEDIES[remedy];
  return endsEveryRule ? FAULT_VERBS : faultsUndoneBy(remedy);
}

/** Every option that a verb takes on some target. A remedy takes those that tell its rules apart. */
export function optionsOf(verb: FaultVerb | RemedyVerb): OptionName[] {
  if (!isFaultVerb(verb))
    return [...new Set(rulesEndedBy(verb).flatMap(optionsOf))].filter((name) => optionOf(name).identifies);
  const { options = [], rules = [] } = definitionOf(verb);
  return [...new Set([...options, ...rules.flatMap((form) => form.options ?? [])])];
}

/** A fault that can be done to processes, and so needs a `FaultEffect`. */
export type ProcessVerb = {
  [Verb in FaultVerb]: (typeof FAULTS)[Verb]["targets"] extends readonly [] ? never : Verb;
}[FaultVerb];

export const isProcessVerb = (verb: string): verb is ProcessVerb =>
  isFaultVerb(verb) && definitionOf(verb).targets.length > 0;

/** A fault that needs only a target, and so can be a button on the page. */
export type ParameterlessVerb = {
  [Verb in FaultVerb]: (typeof FAULTS)[Verb] extends { parameter: object } ? never : Verb;
}[FaultVerb];

export const PARAMETERLESS_VERBS = FAULT_VERBS.filter(
  (verb): verb is ParameterlessVerb => !definitionOf(verb).parameter,
);

/** Whether the fault can be done to the processes of that target. */
export const acceptsTarget = (verb: FaultVerb, target: string): boolean =>
  definitionOf(verb).targets.includes(kindOfTarget(target));

export const isForNodesOnly = (verb: FaultVerb): boolean =>
  isProcessVerb(verb) && definitionOf(verb).targets.every((kind) => kind === "node");

/** The verb of the fault log for the end of a shutdown. Until then the node's pods can serve. */
export const POWER_OFF = "power-off";

/** The outage that a verb of the fault log causes on a node, if it causes one. */
export function outageCausedBy(verb: string): NodeOutage | undefined {
  if (verb === POWER_OFF) return { reportedAs: "powered off", endsProcesses: true };
  return isFaultVerb(verb) ? definitionOf(verb).outage : undefined;
}

/** Whether a later verb of the fault log ends a fault. A restart ends every outage, and leaves a delay or a drop. */
export function endsFault(later: string, fault: string): boolean {
  if (!isRemedyVerb(later)) return false;
  return faultsUndoneBy(later).some(
    (verb) => verb === fault || (outageCausedBy(verb)?.endsProcesses && outageCausedBy(fault)),
  );
}

/** The faults behind a component's state and impairments in `status`, such as "paused" and "delay 500ms". */
function faultsShownAs(statuses: readonly string[]): FaultVerb[] {
  const words = statuses.flatMap((status) => status.split(" "));
  return FAULT_VERBS.filter((verb) => words.includes(definitionOf(verb).status));
}

/** The remedies that a component with this state and these impairments needs, in the table's order. */
export const remediesFor = (statuses: readonly string[]): RemedyVerb[] => [
  ...new Set(faultsShownAs(statuses).map((verb) => definitionOf(verb).remedy)),
];

/** Whether a state or an impairment shows a fault that takes a node out of service. */
export const showsOutage = (statuses: readonly string[]): boolean =>
  faultsShownAs(statuses).some((verb) => outageCausedBy(verb));
