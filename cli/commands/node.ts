import { Option, type Command } from "commander";
import { UserError } from "#base/errors";
import { durationUpTo, numberFrom } from "#input/flags";
import type { RemoveFlags } from "#launcher/nodes";
import { MAX_NODES } from "#protocol/names/network";
import { contextOf, examples } from "../context.ts";
import { print } from "../terminal.ts";

const HOUR_MS = 3_600_000;

const append = (value: string, earlier: string[] = []): string[] => [...earlier, value];

interface AddFlags {
  readonly pool?: string;
  readonly count?: number;
  readonly hollow?: boolean;
  readonly zone?: string;
  readonly cpu?: string;
  readonly memory?: string;
  readonly maxPods?: number;
  readonly label?: readonly string[];
  readonly taint?: readonly string[];
}

function matchGroups(text: string, pattern: RegExp, form: string): (string | undefined)[] {
  const match = pattern.exec(text);
  if (!match) throw new UserError(`${JSON.stringify(text)} must have the form ${form}`);
  return match.slice(1);
}

function parseTaint(text: string): object {
  const [key, value, effect] = matchGroups(text, /^([^=:]*)(?:=([^:]*))?:(.*)$/, "KEY[=VALUE]:EFFECT");
  return { key, value, effect };
}

const parseLabels = (texts: readonly string[]): unknown =>
  Object.fromEntries(texts.map((text) => matchGroups(text, /^([^=]*)=(.*)$/, "KEY=VALUE")));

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
    .option("--label <key=value>", "may be repeated", append)
    .option("--taint <key[=value]:effect>", "may be repeated", append)
    .addHelpText(
      "after",
      examples("node add", "node add big --cpu 8 --label disk=ssd", "node add --pool burst"),
    )
    .action(async (name: string | undefined, flags: AddFlags, command: Command) => {
      const { pool, count, label = [], taint = [], ...rest } = flags;
      const settings = { labels: parseLabels(label), taints: taint.map(parseTaint), ...rest };
      const { addNodes } = await import("#launcher/nodes");
      for (const added of await addNodes(contextOf(command), { name, pool, count, settings }))
        print(`${added.hollow ? "Hollow node" : "Node"} ${added.name} is ready, in ${added.zone}.`);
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
      const { removeNode } = await import("#launcher/nodes");
      await removeNode(contextOf(command), name, flags);
      print(`Node ${name} is removed.`);
    });
}
