// The steps of a drill that come from the table of faults.
import { z } from "zod";
import { formatMs, formatShare } from "#base/amounts";
import { listInWords } from "#base/words";
import type { FaultParameter } from "#faults/definition";
import type { FaultVerb, RemedyVerb } from "#faults/table";
import {
  definitionOf,
  FAULT_VERBS,
  faultsUndoneBy,
  isFaultVerb,
  isRemedyVerb,
  MAX_FAULT_MS,
  REMEDY_VERBS,
} from "#faults/verbs";
import { duration, orJust, percentage } from "#input/drill-values";

/** A fault with a parameter also has that parameter's key: read it with `amountOf`. */
interface FaultFields {
  readonly target: string;
  readonly for?: number;
}

export type FaultStep = FaultFields & { readonly type: FaultVerb | RemedyVerb };

interface ParameterType {
  readonly schema: (max: number) => z.ZodType<number>;
  readonly format: (amount: number) => string;
}

const PARAMETER_TYPES: Record<FaultParameter["type"], ParameterType> = {
  duration: { schema: (max) => duration(max, 1), format: formatMs },
  share: { schema: () => percentage, format: formatShare },
};

export const target = z
  .string()
  .describe("As on the command line, or node-of/KIND/NAME or zone-of/KIND/NAME");
export const targetOnly = orJust("target", z.strictObject({ target }));

const timed = { target, for: duration(MAX_FAULT_MS, 1).optional() };
const withoutParameter = orJust("target", z.strictObject(timed));

function faultSchema(verb: FaultVerb): z.ZodType {
  const { parameter, step } = definitionOf(verb);
  if (!parameter) return withoutParameter.describe(step);
  const value = PARAMETER_TYPES[parameter.type].schema(parameter.max);
  return z.strictObject({ ...timed, [parameter.key]: value }).describe(step);
}

const remedySchema = (verb: RemedyVerb): z.ZodType =>
  targetOnly.describe(`Undoes ${listInWords(faultsUndoneBy(verb), "and")}`);

export const FAULT_STEPS = Object.fromEntries([
  ...FAULT_VERBS.map((verb) => [verb, faultSchema(verb)]),
  ...REMEDY_VERBS.map((verb) => [verb, remedySchema(verb)]),
]) as Record<FaultStep["type"], z.ZodType<FaultFields>>;

/** Whether a step is a fault or a remedy of the table. */
export const isFaultStep = <S extends { readonly type: string }>(
  step: S,
): step is Extract<S, { type: FaultStep["type"] }> => isFaultVerb(step.type) || isRemedyVerb(step.type);

const parameterOf = ({ type }: FaultStep): FaultParameter | undefined =>
  isFaultVerb(type) ? definitionOf(type).parameter : undefined;

/** The value of the step's parameter, if its fault has one. */
export function amountOf(step: FaultStep): number | undefined {
  const parameter = parameterOf(step);
  return parameter && (Reflect.get(step, parameter.key) as number);
}

/** The step in a few words, such as "delay scheduler by 1s for 30s". */
export function describeFaultStep(step: FaultStep): string {
  const parameter = parameterOf(step);
  const amount = parameter && PARAMETER_TYPES[parameter.type].format(amountOf(step) ?? 0);
  const lasting = step.for ? `for ${formatMs(step.for)}` : undefined;
  return [step.type, step.target, parameter?.preposition, amount, lasting].filter(Boolean).join(" ");
}
