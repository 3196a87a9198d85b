import type { Command } from "commander";
import { formatTable } from "#base/text";
import { outputOption, type OutputFlag } from "#input/flags";
import { print, printJson, remark } from "../terminal.ts";
import { contextOf, examples } from "../context.ts";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("check that this machine has what a cluster needs, and say how to fix what it lacks")
    .addOption(outputOption())
    .addHelpText("after", examples("doctor"))
    .action(async ({ output }: OutputFlag, command: Command) => {
      const { checkNeeds } = await import("#launcher/preflight/host-requirements");
      const needs = await checkNeeds(contextOf(command).cluster.folder, remark);
      if (output === "json") printJson(needs);
      else print(formatTable(needs.map(({ state, name, detail }) => [state, name, detail])));
      if (needs.some(({ state }) => state === "missing")) process.exitCode = 2;
    });
}
