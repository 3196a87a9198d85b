import { InvalidArgumentError, type Command } from "commander";
import { someOf } from "#base/words";
import type { CommandWords } from "#faults/definition";
import { isNumberOption, optionOf, optionsIn, type FaultOptions } from "#faults/options";
import { checkRequest, describeFault, detailOf, type CheckedRequest } from "#faults/request";
import { isInForce, rulesIn, type RuleRecord } from "#faults/rules";
import { ALL_TARGETS_HELP, REMEDIES, type FaultVerb, type RemedyVerb } from "#faults/table";
import { isProcessTarget } from "#faults/targets";
import { expectedNumber, parseNumber, type NumberRange } from "#faults/values";
import { definitionOf, FAULT_VERBS, faultsUndoneBy, MAX_FAULT_MS, optionsOf } from "#faults/verbs";
import { durationUpTo } from "#input/flags";
import { formatGoDuration } from "#kube/go-duration";
import { contextOf, controlOf, examples } from "../context.ts";
import { print, remark } from "../terminal.ts";

const parserOf =
  (range: NumberRange) =>
  (text: string): number => {
    const value = parseNumber(range, text);
    if (value !== undefined) return value;
    throw new InvalidArgumentError(`It must be ${expectedNumber(range)}.`);
  };

const lasting = (forMs: number): string => (forMs > 0 ? ` for ${formatGoDuration(forMs)}` : "");

/** Prints the outcome of a request that concerns rules. `rules` are those in force after it. */
function printRuleOutcome(
  request: CheckedRequest,
  words: CommandWords,
  hasChanged: boolean,
  rules: readonly RuleRecord[],
): void {
  const { target, forMs, form } = request;
  const subject = `${target} ${detailOf(request)}`.trimEnd();
  if (!hasChanged) {
    print(form ? `Already in force: ${describeFault(request)}.` : `${subject} ${words.unchanged}.`);
  } else if (form) {
    const { pods } = rules.at(-1) ?? {};
    print(`${form.done} ${subject}${lasting(forMs)}.`);
    if (pods?.length === 0)
      remark(`${target} has no running pod now. The fault will strike those that come.`);
  } else print(`${words.done} ${subject}.`);
  if (!form && rules.length > 0) remark(`Still in force: ${rules.map(describeFault).join("; ")}.`);
}

function addVerb(program: Command, verb: FaultVerb | RemedyVerb, words: CommandWords): Command {
  const command = program
    .command(verb)
    .description(words.help)
    .argument("<target>", words.targets ?? ALL_TARGETS_HELP)
    .addHelpText("after", examples(...[words.example].flat().map((example) => `${verb} ${example}`)));
  for (const option of optionsOf(verb).map(optionOf)) {
    if (isNumberOption(option)) command.option(option.flag, option.help, parserOf(option));
    else command.option(option.flag, option.help);
  }
  return command.action(async () => {
    const [written, amount] = command.processedArgs as [string, number?];
    const flags = command.opts<FaultOptions & { for?: number }>();
    const context = contextOf(command);
    const { namespace } = context;
    const control = await controlOf(context);
    const request = { verb, target: written, namespace, forMs: flags.for, amount, options: optionsIn(flags) };
    const changed = await control.fault(request);
    const checked = checkRequest(request);
    const { target, forMs, form, options } = checked;
    if (form || options.from || !isProcessTarget(target)) {
      const rules = rulesIn(await control.status()).filter(isInForce);
      return printRuleOutcome(checked, words, changed.length > 0, rules);
    }
    if (changed.length === 0) return print(`${target} ${words.unchanged}.`);
    const parts = changed.includes(target) ? "" : ` (${someOf(changed)})`;
    const detail = Object.keys(options).length > 0 ? ` ${detailOf(checked)}` : "";
    print(`${words.done} ${target}${parts}${detail}${lasting(forMs)}.`);
  });
}

function addFault(program: Command, verb: FaultVerb): void {
  const { command: words, parameter } = definitionOf(verb);
  const command = addVerb(program, verb, words);
  if (parameter) command.argument(`<${parameter.argument}>`, parameter.help, parserOf(parameter));
  command.option("--for <time>", "undo it after this much real time", durationUpTo(MAX_FAULT_MS));
}

/** Adds a command for each fault of the table. Each remedy is listed after the last fault that it undoes. */
export function addFaults(program: Command): void {
  for (const verb of FAULT_VERBS) {
    addFault(program, verb);
    const { remedy } = definitionOf(verb);
    const undone = faultsUndoneBy(remedy);
    const words = REMEDIES[remedy].command;
    if (undone.at(-1) === verb) addVerb(program, remedy, { ...words, help: words.help(undone) });
  }
}
