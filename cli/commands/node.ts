import { Option, type Command } from "commander";
import { durationUpTo, numberFrom } from "#input/flags";
import { MAX_NODES } from "#protocol/names/network";
import type { AddFlags, RemoveFlags } from "./change-nodes.ts";
import { contextOf, examples } from "./context.ts";

const HOUR_MS = 3_600_000;

const another = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addNode(program: Command): void {
  const node = program
    .command("node")
    .description("add nodes to the running cluster, or remove them")
    .addHelpText("after", examples("node add --count 2", "node remove node-3"));
  node
    .command("add")
    .description("start a node, and return when it takes pods")
    .argument("[name]", "by default node-N, or POOL-N")
    .addOption(
      new Option("--pool <pool>", "make it one of this pool").conflicts([
        "cpu",
        "memory",
        "maxPods",
        "label",
        "taint",
        "hollow",
      ]),
    )
    .option("--count <count>", "how many (default: 1)", numberFrom(1, MAX_NODES, { whole: true }))
    .option("--hollow", "one that runs no programs; by default named hollow-N")
    .option("--zone <zone>", "by default the one with the fewest nodes")
    .option("--cpu <cpus>", "its capacity (default: 2)")
    .option("--memory <size>", "its capacity (default: 4Gi)")
    .option("--max-pods <count>", "its capacity (default: 110)", numberFrom(1, 250, { whole: true }))
    .option("--label <key=value>", "may be repeated", another)
    .option("--taint <key[=value]:effect>", "may be repeated", another)
    .addHelpText(
      "after",
      examples("node add", "node add big --cpu 8 --label disk=ssd", "node add --pool burst"),
    )
    .action(async (name: string | undefined, flags: AddFlags, command: Command) => {
      await (await import("./change-nodes.ts")).addNodes(contextOf(command), name, flags);
    });

  node
    .command("remove")
    .description("drain a node within disruption budgets, then end it and delete its Node")
    .argument("<name>", "which node")
    .option(
      "--timeout <duration>",
      "for the evictions, and again for the pods to end (default: 2m)",
      durationUpTo(HOUR_MS),
    )
    .option("--force", "do not drain it: its pods die with it")
    .addHelpText("after", examples("node remove node-3"))
    .action(async (name: string, flags: RemoveFlags, command: Command) => {
      await (await import("./change-nodes.ts")).removeNode(contextOf(command), name, flags);
    });
}
