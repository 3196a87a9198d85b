import { Option, type Command } from "commander";
import { numberFrom } from "#input/flags";
import { MAX_HOLLOW_NODES, MAX_NODES } from "#protocol/names/network";
import { MAX_SPEED } from "#protocol/settings/cluster-config";
import { ISOLATION_NAMES } from "#protocol/settings/isolation";
import { contextOf, examples, pullOption } from "../context.ts";
import type { UpFlags } from "./up-action.ts";

export function addUp(program: Command): void {
  program
    .command("up")
    .description("start a cluster in the background, and return when it is usable")
    .option("-f, --file <cluster.yaml>", "read the settings from a cluster file; flags override it")
    .option("--nodes <count>", "how many nodes (default: 3)", numberFrom(0, MAX_NODES, { whole: true }))
    .option(
      "--hollow-nodes <count>",
      "how many more that run no programs, for scale",
      numberFrom(0, MAX_HOLLOW_NODES, { whole: true }),
    )
    .option("--speed <factor>", "shorten the cluster's own waits (default: 1)", numberFrom(1, MAX_SPEED))
    .addOption(
      new Option("--isolation <mode>", "how pods are kept apart; namespaces where they work").choices(
        ISOLATION_NAMES,
      ),
    )
    .addOption(pullOption())
    .option("--allow-host-commands", "without namespaces, run manifests' shell commands on this machine")
    .option("--store <urls>", "keep the objects in your own etcd; commas between its members")
    .option("--nats <urls>", "use your own NATS; commas between its members")
    .option("--sample", "also deploy the sample app into namespace demo")
    .addHelpText("after", examples("up --nodes 5 --speed 10", "up -f cluster.yaml --name staging"))
    .action(async (flags: UpFlags, command: Command) => {
      const { up } = await import("./up-action.ts");
      await up(contextOf(command), flags);
    });
}
