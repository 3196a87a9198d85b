import { once } from "node:events";
import { Option, type Command } from "commander";
import { LEVELS, formatEntry } from "#component-logs/entries";
import { queryLogs, type LogQuery } from "#component-logs/query";
import { durationUpTo, numberFrom, outputOption, type OutputFlag } from "#input/flags";
import type { ClusterStatus } from "#proto/supervisor";
import { contextOf, controlOf, examples, type CommandContext } from "../context.ts";
import { print } from "../terminal.ts";

const YEAR_MS = 365 * 86_400_000;

type Flags = OutputFlag & Omit<LogQuery, "components" | "namespace">;

export function addLogs(program: Command): void {
  program
    .command("logs")
    .description("show the components' logs, merged in time order; pods' logs are in `kubectl logs`")
    .argument(
      "[components...]",
      "as `status` lists them, or groups: controllers, scheduler/leader, node/node-1",
    )
    .option("-f, --follow", "go on printing new lines")
    .option("--object <kind/name>", "only lines about this object and what it owns")
    .addOption(
      new Option("--level <level>", "only lines of this level or above").choices(Object.keys(LEVELS)),
    )
    .option("--since <duration>", "only lines newer than this", durationUpTo(YEAR_MS))
    .option("--tail <lines>", "only the last lines", numberFrom(0, 1e9, { whole: true }))
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples(
        "logs -f --level warn",
        "logs --object deploy/web -n demo",
        "logs controllers/leader --tail 20 -o json",
      ),
    )
    .action((components: string[], flags: Flags, command: Command) =>
      showLogs(components, flags, contextOf(command)),
    );
}

async function showLogs(components: readonly string[], flags: Flags, context: CommandContext): Promise<void> {
  const query = { ...flags, components, namespace: context.namespace };
  const statusOf = async (): Promise<ClusterStatus> => (await controlOf(context)).status();
  for await (const entries of queryLogs(query, { ...context, statusOf })) {
    for (const entry of entries) {
      print(flags.output === "json" ? JSON.stringify(entry) : formatEntry(entry));
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  }
}
