// A request for a fault or a remedy, and the checks on it that need no cluster.
import { UserError } from "#base/errors";
import type { RuleForm } from "./definition.ts";
import { isNumberOption, OPTION_NAMES, optionOf, optionsIn, type FaultOptions } from "./options.ts";
import type { FaultVerb, RemedyVerb } from "./table.ts";
import { canonicalTarget, kindOfTarget } from "./targets.ts";
import { expectedNumber, formatNumber, isInRange } from "./values.ts";
import {
  acceptsTarget,
  definitionOf,
  faultsUndoneBy,
  isFaultVerb,
  isRemedyVerb,
  MAX_FAULT_MS,
  optionsOf,
  rulesEndedBy,
} from "./verbs.ts";

export interface FaultRequest {
  /** A fault or a remedy of the table. */
  readonly verb: string;
  /** Such as `node/node-2`, `controllers/leader` or `svc/redis`. */
  readonly target: string;
  /** The namespace of the targets that name none. */
  readonly namespace?: string;
  /** The real time after which the fault is undone. */
  readonly forMs?: number;
  /** The value of the fault's parameter, such as the milliseconds of a delay. */
  readonly amount?: number;
  readonly options?: FaultOptions;
}

/** A request that has passed `checkRequest`. Its targets are spelt as `canonicalTarget` spells them. */
export interface CheckedRequest {
  readonly verb: FaultVerb | RemedyVerb;
  readonly target: string;
  /** 0 if the fault lasts until its remedy. */
  readonly forMs: number;
  readonly amount: number;
  readonly options: FaultOptions;
  /** Set if the request is for a fault that is a rule, and not done to processes. */
  readonly form?: RuleForm;
}

/** The form of rule that a request is for. Undefined if it is a remedy, or a fault on processes. */
export function ruleFormOf({ verb, target, options = {} }: FaultRequest): RuleForm | undefined {
  if (!isFaultVerb(verb)) return undefined;
  return definitionOf(verb).rules?.find(
    ({ targets, onlyWith }) =>
      targets.includes(kindOfTarget(target)) && (!onlyWith || options[onlyWith] !== undefined),
  );
}

function wrongTarget(verbs: readonly FaultVerb[], target: string): UserError {
  const reason = verbs.flatMap((verb) => definitionOf(verb).wrongTarget?.(target) ?? []).at(0);
  return new UserError(reason ?? `${target} is not a target of ${verbs.join(" or ")}`);
}

function checkOptions({ verb, target, amount, options, form }: CheckedRequest): void {
  const allowed = isFaultVerb(verb) ? ((form ?? definitionOf(verb)).options ?? []) : optionsOf(verb);
  for (const name of OPTION_NAMES) {
    const [option, value] = [optionOf(name), options[name]];
    if (value === undefined) continue;
    const [flag] = option.flag.split(" ");
    if (!allowed.includes(name)) {
      const needed = ruleFormOf({ verb, target, options: { from: target } })?.onlyWith;
      throw new UserError(`${verb} ${target} takes no ${flag}${needed ? ` without --${needed}` : ""}`);
    }
    if (isNumberOption(option) && !isInRange(option, Number(value)))
      throw new UserError(`${flag} must be ${expectedNumber(option)}`);
  }
  form?.check?.({ target, amount, options });
}

function checkFault(verb: FaultVerb, { target, amount, form }: CheckedRequest): void {
  const { parameter } = definitionOf(verb);
  if (parameter && !isInRange(parameter, amount)) throw new UserError(parameter.outOfRange);
  if (!form && !acceptsTarget(verb, target)) throw wrongTarget([verb], target);
}

function checkRemedy(verb: RemedyVerb, target: string): void {
  const faults = faultsUndoneBy(verb);
  const endsRules = rulesEndedBy(verb).some((fault) =>
    definitionOf(fault).rules?.some(({ targets }) => targets.includes(kindOfTarget(target))),
  );
  if (endsRules || faults.some((fault) => acceptsTarget(fault, target))) return;
  throw new UserError(`${target} has no fault that ${verb} could end`);
}

/** Throws a `UserError` for a request that no cluster could carry out. */
export function checkRequest(request: FaultRequest): CheckedRequest {
  const { verb, namespace, forMs = 0, amount = 0 } = request;
  if (!isFaultVerb(verb) && !isRemedyVerb(verb)) throw new UserError(`${verb} is not a fault`);
  if (!(forMs >= 0 && forMs <= MAX_FAULT_MS)) throw new UserError("a fault can last a day at most");
  const target = canonicalTarget(request.target, namespace);
  const { from } = request.options ?? {};
  const options = optionsIn({ ...request.options, from: from && canonicalTarget(from, namespace) });
  const checked = { verb, target, forMs, amount, options, form: ruleFormOf({ verb, target, options }) };
  if (isFaultVerb(verb)) checkFault(verb, checked);
  else checkRemedy(verb, target);
  checkOptions(checked);
  return checked;
}

/** The words that follow a fault's verb and target, such as "by 200ms from deploy/web". Empty if there are none. */
export function detailOf({ verb, amount = 0, options = {} }: Omit<FaultRequest, "target">): string {
  const parameter = isFaultVerb(verb) ? definitionOf(verb).parameter : undefined;
  const optionWords = OPTION_NAMES.map((name) => {
    const [option, value] = [optionOf(name), options[name]];
    if (value === undefined || value === false) return undefined;
    return option.words(isNumberOption(option) ? formatNumber(option, Number(value)) : String(value));
  });
  const amountWords = parameter ? [parameter.preposition, formatNumber(parameter, amount)] : [];
  return [...amountWords, ...optionWords].filter(Boolean).join(" ");
}

/** A fault or a remedy in a few words, such as "delay svc/redis by 200ms from deploy/web". */
export const describeFault = (request: FaultRequest): string =>
  `${request.verb} ${request.target} ${detailOf(request)}`.trimEnd();
