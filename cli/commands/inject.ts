import { Argument, type Command } from "commander";
import { KubeClient } from "#client/kube-client";
import { inject } from "#driver/inject";
import {
  parseInjection,
  ANY_PROCESS_HELP,
  INJECTION_TYPES,
  injectionOf,
  type InjectionType,
} from "#faults/injections";
import { numberFrom } from "#input/flags";
import { contextOf, controlOf, examples } from "../context.ts";
import { print } from "../terminal.ts";

interface InjectFlags {
  readonly container?: string;
  readonly count?: number;
}

const AMOUNT_HELP = INJECTION_TYPES.flatMap((type) => {
  const { amount } = injectionOf(type);
  return amount ? `${amount.meaning} of ${type} (default: ${amount.default})` : [];
}).join(", or ");

export function addInject(program: Command): void {
  const command = program
    .command("inject")
    .description("make running containers misbehave, until `clear` or their restart")
    .argument("<target>", "pod/NAME, deploy/NAME, sts/NAME or ds/NAME")
    .addArgument(
      new Argument("<fault>", `${ANY_PROCESS_HELP}; the rest on the stand-in`).choices(INJECTION_TYPES),
    )
    .argument("[amount]", AMOUNT_HELP)
    .option("-c, --container <name>", "only this container of each pod")
    .option("--count <pods>", "only this many of a workload's pods", numberFrom(1, 1e6, { whole: true }))
    .addHelpText("after", examples("inject deploy/web hang --count 1 -n demo", "inject pod/web-0 slow 300ms"))
    .action(async (target: string, type: InjectionType, amount: string | undefined, flags: InjectFlags) => {
      const fault = parseInjection(type, amount);
      const context = contextOf(command);
      const control = await controlOf(context);
      const request = { ...flags, namespace: context.namespace ?? "default", target, fault };
      const names = await inject(request, new KubeClient(context.cluster.folder), control);
      print(`${type === "clear" ? "Cleared" : `Injected ${type} into`} ${names.join(", ")}.`);
    });
}
