import { Argument, InvalidArgumentError, type Command } from "commander";
import { someOf } from "#base/words";
import { durationUpTo } from "#input/flags";
import { formatGoDuration } from "#kube/go-duration";
import {
  MAX_DELAY_MS,
  MAX_FAULT_MS,
  REMEDIES,
  type FaultVerb,
  type RemedyVerb,
} from "#protocol/messages/faults";
import { print } from "../output/terminal.ts";
import { contextOf, controlOf, examples } from "./context.ts";

const MACHINES = "hollow-nodes, node/NAME or zone/NAME";
const CLIENTS = `node-agent/NAME, controllers, scheduler, hpa (all replicas, or …/leader), proxy, ${MACHINES}`;
const ANYTHING = `api-server, etcd-store, nats, ${CLIENTS}`;

function parseShare(text: string): number {
  const share = /^\d+(\.\d+)?%$/.test(text) ? Number.parseFloat(text) / 100 : 0;
  if (share > 0 && share <= 1) return share;
  throw new InvalidArgumentError("It must be a percentage, such as 30%.");
}

interface Verb {
  readonly name: FaultVerb | RemedyVerb;
  readonly does: string;
  readonly done: string;
  readonly needless: string;
  readonly example: string;
  readonly targets?: string;
  readonly amount?: Argument;
}

const VERBS: readonly Verb[] = [
  {
    name: "kill",
    does: "end a node or a component with SIGKILL; it stays down until `start`",
    done: "Killed",
    needless: "is already down",
    example: "node/node-2 --for 2m",
  },
  {
    name: "start",
    does: "bring back what `kill` ended",
    done: "Started",
    needless: "is already up",
    example: "node/node-2",
  },
  {
    name: "pause",
    does: "freeze a node or a component until `resume`",
    done: "Paused",
    needless: "is already paused or down",
    example: "controllers/leader --for 30s",
  },
  {
    name: "resume",
    does: "wake what `pause` froze",
    done: "Resumed",
    needless: "is not paused",
    example: "controllers",
  },
  {
    name: "partition",
    does: "cut a node off the network until `heal`; its pods run on",
    done: "Partitioned",
    needless: "is already partitioned or down",
    example: "zone/zone-b --for 90s",
    targets: MACHINES,
  },
  {
    name: "delay",
    does: "slow a component's API calls until `heal`",
    done: "Delaying the API calls of",
    needless: "already has that delay",
    example: "scheduler 500ms --for 1m",
    targets: `api-server (for every caller), ${CLIENTS}`,
    amount: new Argument("<time>", "added to each call").argParser(durationUpTo(MAX_DELAY_MS)),
  },
  {
    name: "drop",
    does: "lose a share of the change feed on its way to a component until `heal`",
    done: "Dropping feed messages for",
    needless: "already loses that share",
    example: "nats 30%",
    targets: `nats (for every reader), ${CLIENTS}`,
    amount: new Argument("<share>", "such as 30%").argParser(parseShare),
  },
  {
    name: "heal",
    does: "end a partition, a delay or a drop",
    done: "Healed",
    needless: "has nothing to heal",
    example: "zone/zone-b",
  },
];

export function addFaults(program: Command): void {
  for (const { name, does, done, needless, example, targets = ANYTHING, amount } of VERBS) {
    const command = program.command(name).description(does).argument("<target>", targets);
    if (amount) command.addArgument(amount);
    if (name in REMEDIES)
      command.option("--for <time>", "undo it after this much real time", durationUpTo(MAX_FAULT_MS));
    command.addHelpText("after", examples(`${name} ${example}`)).action(async () => {
      const [target, size] = command.processedArgs as [string, number?];
      const { for: forMs } = command.opts<{ for?: number }>();
      const control = await controlOf(contextOf(command));
      const changed = await control.fault({ verb: name, target, forMs, amount: size });
      if (changed.length === 0) return print(`${target} ${needless}.`);
      const parts = changed.includes(target) ? "" : ` (${someOf(changed)})`;
      print(`${done} ${target}${parts}${forMs ? ` for ${formatGoDuration(forMs)}` : ""}.`);
    });
  }
}
