import { Option, type Command } from "commander";
import { systemClock } from "#base/system-clock";
import { clusterNamed, type CommandDeps } from "#client/handle";
import type { SupervisorClient } from "#client/supervisor-client";
import { remark } from "./terminal.ts";

/** The global flags and the dependencies that every command has. */
export interface CommandContext extends CommandDeps {
  /** Undefined unless `-n` was given. */
  readonly namespace?: string;
}

export function contextOf(command: Command): CommandContext {
  const { name, namespace } = command.optsWithGlobals<{ name: string; namespace?: string }>();
  return { cluster: clusterNamed(name), namespace, clock: systemClock(), remark };
}

/** Connects to the supervisor. The client is loaded on demand, so that `kubectl` and `--help` do not wait for gRPC. */
export async function controlOf({ cluster, clock }: CommandContext): Promise<SupervisorClient> {
  const client = await import("#client/supervisor-client");
  return new client.SupervisorClient(cluster, clock, remark);
}

export const pullOption = (): Option =>
  new Option("--pull", "download and run the real images that the store lacks, in place of stand-ins");

/** The "Examples" section of a command's help. */
export const examples = (...lines: string[]): string =>
  `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  kubedrill ${line}`).join("\n")}`;
