import { InvalidArgumentError, type Command } from "commander";
import { someOf } from "#base/words";
import type { CommandWords, FaultParameter } from "#faults/definition";
import { ALL_TARGETS_HELP, REMEDIES, type FaultVerb, type RemedyVerb } from "#faults/table";
import { definitionOf, FAULT_VERBS, faultsUndoneBy, MAX_FAULT_MS } from "#faults/verbs";
import { durationUpTo } from "#input/flags";
import { formatGoDuration } from "#kube/go-duration";
import { contextOf, controlOf, examples } from "../context.ts";
import { print } from "../terminal.ts";

const shareUpTo =
  (max: number) =>
  (text: string): number => {
    const share = /^\d+(\.\d+)?%$/.test(text) ? Number.parseFloat(text) / 100 : 0;
    if (share > 0 && share <= max) return share;
    throw new InvalidArgumentError("It must be a percentage, such as 30%.");
  };

const PARSERS: Record<FaultParameter["type"], (max: number) => (text: string) => number> = {
  duration: durationUpTo,
  share: shareUpTo,
};

function addVerb(program: Command, verb: FaultVerb | RemedyVerb, words: CommandWords): Command {
  const command = program
    .command(verb)
    .description(words.help)
    .argument("<target>", words.targets ?? ALL_TARGETS_HELP)
    .addHelpText("after", examples(`${verb} ${words.example}`));
  return command.action(async () => {
    const [target, amount] = command.processedArgs as [string, number?];
    const { for: forMs } = command.opts<{ for?: number }>();
    const control = await controlOf(contextOf(command));
    const changed = await control.fault({ verb, target, forMs, amount });
    if (changed.length === 0) return print(`${target} ${words.unchanged}.`);
    const parts = changed.includes(target) ? "" : ` (${someOf(changed)})`;
    print(`${words.done} ${target}${parts}${forMs ? ` for ${formatGoDuration(forMs)}` : ""}.`);
  });
}

function addFault(program: Command, verb: FaultVerb): void {
  const { command: words, parameter } = definitionOf(verb);
  const command = addVerb(program, verb, words);
  if (parameter)
    command.argument(`<${parameter.argument}>`, parameter.help, PARSERS[parameter.type](parameter.max));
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
