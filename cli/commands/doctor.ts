import type { Command } from "commander";
import { formatTable } from "#base/text";
import { outputOption, type OutputFlag } from "#input/flags";
import { contextOf, examples } from "../context.ts";
import { print, printJson, remark } from "../terminal.ts";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("check that this machine has what a cluster needs, and say how to fix what it lacks")
    .addOption(outputOption())
    .addHelpText("after", examples("doctor"))
    .action(async ({ output }: OutputFlag, command: Command) => {
      const { checkHostRequirements } = await import("#launcher/preflight/host-requirements");
      const requirements = await checkHostRequirements(contextOf(command).cluster.folder, remark);
      if (output === "json") printJson(requirements);
      else print(formatTable(requirements.map(({ state, name, detail }) => [state, name, detail])));
      if (requirements.some(({ state }) => state === "missing")) process.exitCode = 2;
    });
}
