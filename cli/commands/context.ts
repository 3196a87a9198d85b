import type { Command } from "commander";
import type { Clock } from "#base/clock";
import { systemClock } from "#base/system-clock";
import type { SupervisorClient } from "#client/supervisor-client";
import { clusterNamed, type ClusterHandle } from "#client/handle";
import { remark } from "../output/terminal.ts";

/** What every command works with. */
export interface Context {
  readonly cluster: ClusterHandle;
  /** Undefined unless `-n` was given. */
  readonly namespace?: string;
  readonly clock: Clock;
}

export function contextOf(command: Command): Context {
  const { name, namespace } = command.optsWithGlobals<{ name: string; namespace?: string }>();
  return { cluster: clusterNamed(name), namespace, clock: systemClock() };
}

/** Loaded on demand, so that `kubectl` and `--help` do not wait for gRPC to load. */
export async function controlOf({ cluster, clock }: Context): Promise<SupervisorClient> {
  const onSlow = (): void => remark(`Waiting for cluster ${cluster.name}, which is starting or busy.`);
  return new (await import("#client/supervisor-client")).SupervisorClient(cluster, clock, onSlow);
}

export const examples = (...lines: string[]): string =>
  `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  kubedrill ${line}`).join("\n")}`;
