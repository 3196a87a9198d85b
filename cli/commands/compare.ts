import type { Command } from "commander";
import { examples } from "../context.ts";
import { terminalOutput } from "../terminal.ts";

export function addCompare(program: Command): void {
  program
    .command("compare")
    .description("set two runs of drills side by side")
    .argument("<first>", "a run's folder, or its run.json")
    .argument("<second>", "another")
    .option("--out <file>", "also write a page with both runs' charts")
    .addHelpText("after", examples("compare before/node-loss after/node-loss --out comparison.html"))
    .action(async (first: string, second: string, { out }: { out?: string }) => {
      const { compareFiles } = await import("#report/compare-files");
      compareFiles([first, second], out, terminalOutput());
    });
}
