// The steps of a drill that come from the table of faults.
import { z } from "zod";
import { formatMs } from "#base/amounts";
import { listInWords } from "#base/words";
import {
  isNumberOption,
  optionOf,
  optionsIn,
  type FaultOptions,
  type OptionDefinition,
} from "#faults/options";
import { describeFault, type FaultRequest } from "#faults/request";
import type { FaultVerb, RemedyVerb } from "#faults/table";
import { expectedNumber, parseNumber, type NumberRange } from "#faults/values";
import {
  definitionOf,
  FAULT_VERBS,
  faultsUndoneBy,
  isFaultVerb,
  isRemedyVerb,
  MAX_FAULT_MS,
  optionsOf,
  REMEDY_VERBS,
} from "#faults/verbs";
import { duration, orJust } from "#input/drill-values";
import { scalar } from "#input/scalars";

/** A fault with a parameter also has that parameter's key: read it with `requestOf`. */
interface FaultFields extends FaultOptions {
  readonly target: string;
  readonly for?: number;
}

export type FaultStep = FaultFields & { readonly type: FaultVerb | RemedyVerb };

export const target = z
  .string()
  .describe("As on the command line, or node-of/KIND/NAME or zone-of/KIND/NAME");
export const targetOnly = orJust("target", z.strictObject({ target }));

const numberSchema = (range: NumberRange): z.ZodType<number> =>
  scalar(expectedNumber(range), (text) => parseNumber(range, text));

function optionSchema(option: OptionDefinition): z.ZodType {
  if (isNumberOption(option)) return numberSchema(option);
  return (option.type === "switch" ? z.boolean() : z.string()).describe(option.help);
}

const keysOf = (verb: FaultVerb | RemedyVerb): { target: typeof target } => ({
  target,
  ...Object.fromEntries(optionsOf(verb).map((name) => [name, optionSchema(optionOf(name)).optional()])),
});

function faultSchema(verb: FaultVerb): z.ZodType {
  const { parameter, step } = definitionOf(verb);
  const keys = { ...keysOf(verb), for: duration(MAX_FAULT_MS, 1).optional() };
  if (!parameter) return orJust("target", z.strictObject(keys)).describe(step);
  return z.strictObject({ ...keys, [parameter.key]: numberSchema(parameter) }).describe(step);
}

const remedySchema = (verb: RemedyVerb): z.ZodType =>
  orJust("target", z.strictObject(keysOf(verb))).describe(
    `Undoes ${listInWords(faultsUndoneBy(verb), "and")}`,
  );

export const FAULT_STEPS = Object.fromEntries([
  ...FAULT_VERBS.map((verb) => [verb, faultSchema(verb)]),
  ...REMEDY_VERBS.map((verb) => [verb, remedySchema(verb)]),
]) as Record<FaultStep["type"], z.ZodType<FaultFields>>;

/** Whether a step is a fault or a remedy of the table. */
export const isFaultStep = <S extends { readonly type: string }>(
  step: S,
): step is Extract<S, { type: FaultStep["type"] }> => isFaultVerb(step.type) || isRemedyVerb(step.type);

/** The request that a step makes. `namespace` is the drill's. */
export function requestOf(step: FaultStep, namespace?: string): FaultRequest {
  const parameter = isFaultVerb(step.type) ? definitionOf(step.type).parameter : undefined;
  const amount = parameter && (Reflect.get(step, parameter.key) as number);
  return {
    verb: step.type,
    target: step.target,
    namespace,
    forMs: step.for,
    amount,
    options: optionsIn(step),
  };
}

/** The step in a few words, such as "delay scheduler by 1s for 30s". */
export const describeFaultStep = (step: FaultStep): string =>
  describeFault(requestOf(step)) + (step.for ? ` for ${formatMs(step.for)}` : "");
