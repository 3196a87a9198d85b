import { Option, type Command } from "commander";
import { contextOf, examples } from "./context.ts";
import type { DownFlags } from "./take-down.ts";

export function addDown(program: Command): void {
  program
    .command("down")
    .description("stop the cluster, and erase its objects, volumes, settings and logs")
    .option("--keep", "keep all of those for the next `up`")
    .addOption(new Option("--erase", "erase them even if an earlier `down` kept them").conflicts("keep"))
    .addHelpText("after", examples("down --keep", "down --erase"))
    .action(async (flags: DownFlags, command: Command) => {
      const { takeDown } = await import("./take-down.ts");
      await takeDown(contextOf(command), flags);
    });
}
