// The faults and remedies that the page offers for a target.
import type { RemedyVerb } from "./table.ts";
import {
  acceptsTarget,
  definitionOf,
  faultsUndoneBy,
  isForNodesOnly,
  outageCausedBy,
  PARAMETERLESS_VERBS,
  type ParameterlessVerb,
} from "./verbs.ts";

export interface FaultButton {
  /** Stays the same when a remedy takes its fault's place, so that the keyboard's focus stays there too. */
  readonly key: string;
  readonly verb: ParameterlessVerb | RemedyVerb;
}

/** A button for each fault that needs no parameter. A remedy that the target needs replaces its faults' buttons. */
export function buttonsFor(target: string, needed: readonly RemedyVerb[]): FaultButton[] {
  const unplaced = new Set(needed);
  const buttons: FaultButton[] = [];
  for (const verb of PARAMETERLESS_VERBS) {
    const { remedy } = definitionOf(verb);
    const isOffered = acceptsTarget(verb, target);
    if (unplaced.has(remedy)) buttons.push({ key: verb, verb: remedy });
    else if (isOffered && !needed.includes(remedy)) buttons.push({ key: verb, verb });
    unplaced.delete(remedy);
  }
  return [...buttons, ...[...unplaced].map((verb) => ({ key: verb, verb }))];
}

/** Narrows a node's remedies to those that can be given to one of its processes alone. */
export const remediesForProcess = (remedies: readonly RemedyVerb[]): RemedyVerb[] =>
  remedies.filter(
    (remedy) => !faultsUndoneBy(remedy).some((verb) => isForNodesOnly(verb) && outageCausedBy(verb)),
  );

export const labelOf = (verb: string): string => verb.charAt(0).toUpperCase() + verb.slice(1);
