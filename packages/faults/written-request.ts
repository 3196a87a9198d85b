// A fault as a user writes it, with units, where no command line or drill has read it: on the page, and in advice.
import { UserError } from "#base/errors";
import { isNumberOption, OPTION_NAMES, optionOf, type FaultOptions, type OptionName } from "./options.ts";
import type { FaultRequest } from "./request.ts";
import type { FaultRule } from "./rules.ts";
import type { FaultVerb, RemedyVerb } from "./table.ts";
import { expectedNumber, formatNumber, parseNumber, type NumberRange } from "./values.ts";
import { definitionOf, isFaultVerb } from "./verbs.ts";

export interface WrittenRequest {
  readonly verb: FaultVerb | RemedyVerb;
  readonly target: string;
  readonly amount?: string;
  readonly options?: Readonly<Partial<Record<OptionName, string | boolean>>>;
}

function readNumber(name: string, range: NumberRange, text: string | boolean = ""): number {
  const value = parseNumber(range, String(text));
  if (value === undefined) throw new UserError(`the ${name} must be ${expectedNumber(range)}`);
  return value;
}

export function readRequest({ verb, target, amount, options = {} }: WrittenRequest): FaultRequest {
  const parameter = isFaultVerb(verb) ? definitionOf(verb).parameter : undefined;
  const entries = OPTION_NAMES.flatMap((name): [OptionName, unknown][] => {
    const [option, value] = [optionOf(name), options[name]];
    if (value === undefined) return [];
    if (isNumberOption(option)) return [[name, readNumber(name, option, value)]];
    return [[name, option.type === "switch" ? value === true : String(value)]];
  });
  return {
    verb,
    target,
    amount: parameter && readNumber(parameter.argument, parameter, amount),
    options: Object.fromEntries(entries) as FaultOptions,
  };
}

/** The arguments of `kubedrill` that make the request. */
export function argumentsOf({ verb, target, amount, options = {} }: WrittenRequest): string[] {
  const flags = OPTION_NAMES.flatMap((name) => {
    const [[flag = ""], value = false] = [optionOf(name).flag.split(" "), options[name]];
    if (value === false) return [];
    return value === true ? [flag] : [flag, value];
  });
  return [verb, target, ...(amount === undefined ? [] : [amount]), ...flags];
}

/** The request that ends a rule, and as few others as a remedy can. */
export function remedyOf({ verb, target, options }: FaultRule): WrittenRequest & { verb: RemedyVerb } {
  const entries = OPTION_NAMES.flatMap((name) => {
    const [option, value] = [optionOf(name), options[name]];
    if (!option.identifies || value === undefined) return [];
    return [[name, isNumberOption(option) ? formatNumber(option, Number(value)) : value] as const];
  });
  const remedy = isFaultVerb(verb) ? definitionOf(verb).remedy : "heal";
  return { verb: remedy, target, options: Object.fromEntries(entries) };
}
