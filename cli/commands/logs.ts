import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { UserError } from "#kit/errors";
import { numberFrom, outputOption, type OutputFlag } from "../input/flags.ts";
import { parseLog } from "../output/log-lines.ts";
import { print } from "../output/terminal.ts";
import { requireRunning } from "#client/handle";
import { contextOf, controlOf, examples, type Context } from "./context.ts";

export function addLogs(program: Command): void {
  program
    .command("logs")
    .description("show a component's log; pods' logs are in `kubectl logs`")
    .argument("<component>", "as `status` lists it, or several: controllers, scheduler/leader, node/node-1")
    .option("--tail <lines>", "only the last lines", numberFrom(1, 1e9, { whole: true }))
    .addOption(outputOption())
    .addHelpText("after", examples("logs controllers/leader --tail 20", "logs node-agent/node-1 -o json"))
    .action(async (wanted: string, flags: OutputFlag & { tail?: number }, command: Command) => {
      const context = contextOf(command);
      const lines = (await componentsFor(wanted, context))
        .flatMap((name) =>
          parseLog(name, readFileSync(context.cluster.folder.logOf(name), "utf8"), flags.output),
        )
        .sort((a, b) => a.epochMs - b.epochMs);
      for (const { text } of lines.slice(-(flags.tail ?? Infinity))) print(text);
    });
}

async function componentsFor(wanted: string, context: Context): Promise<string[]> {
  const known = context.cluster.folder.loggedComponents();
  if (known.length === 0) requireRunning(context.cluster);
  const [kind, which] = wanted.split("/");
  if (which === "leader" && known.includes(`${kind}/1`)) {
    const { components } = await (await controlOf(context)).status();
    const leader = components.find(({ name, leader }) => leader && name.startsWith(`${kind}/`));
    if (!leader) throw new UserError(`${kind} has no leader at the moment`);
    return [leader.name];
  }
  const names = kind === "node" ? [`node-agent/${which}`, `container-runtime/${which}`] : [wanted];
  const chosen = known.filter((name) => names.includes(name) || name.startsWith(`${wanted}/`));
  if (chosen.length > 0) return chosen;
  throw new UserError(`there is no component ${JSON.stringify(wanted)}; there is ${known.join(", ")}`);
}
