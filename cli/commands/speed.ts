import type { Command } from "commander";
import { numberFrom } from "#input/flags";
import { MAX_SPEED } from "#protocol/settings/cluster-config";
import { contextOf, controlOf, examples } from "../context.ts";
import { print } from "../terminal.ts";

export function addSpeed(program: Command): void {
  program
    .command("speed")
    .description("shorten the cluster's own waits; probes and grace periods stay in real time")
    .argument("<factor>", `from 1 to ${MAX_SPEED}`, numberFrom(1, MAX_SPEED))
    .addHelpText("after", examples("speed 30"))
    .action(async (speed: number, _flags, command: Command) => {
      await (await controlOf(contextOf(command))).setSpeed(speed);
      print(`The speed is ${speed}.`);
    });
}
