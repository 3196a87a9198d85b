import type { Command } from "commander";
import { FaultVerb } from "#proto/supervisor";
import { print } from "../output/terminal.ts";
import { contextOf, controlOf, examples } from "./context.ts";

const TARGETS =
  "node/NAME, zone/NAME, node-agent/NAME, controllers, scheduler, hpa (all replicas, or …/leader), " +
  "api-server, etcd-store, nats or proxy";

const VERBS = [
  {
    name: "kill",
    verb: FaultVerb.KILL,
    description: "end a node or a component with SIGKILL; it stays down until `start`",
    done: "Killed",
    nothingToDo: "is already down",
  },
  {
    name: "start",
    verb: FaultVerb.START,
    description: "bring back what `kill` ended",
    done: "Started",
    nothingToDo: "is already up",
  },
] as const;

export function addFaults(program: Command): void {
  for (const { name, verb, description, done, nothingToDo } of VERBS) {
    program
      .command(name)
      .description(description)
      .argument("<target>", TARGETS)
      .addHelpText("after", examples(`${name} node/node-2`, `${name} controllers/leader`))
      .action(async (target: string, _flags, command: Command) => {
        const changed = await (await controlOf(contextOf(command))).fault(verb, target);
        if (changed.length === 0) return print(`${target} ${nothingToDo}.`);
        print(changed.includes(target) ? `${done} ${target}.` : `${done} ${target} (${changed.join(", ")}).`);
      });
  }
}
