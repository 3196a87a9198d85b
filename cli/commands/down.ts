import { Option, type Command } from "commander";
import { plural } from "#base/words";
import type { ClusterHandle } from "#client/handle";
import type { DownFlags, DownResult } from "#launcher/down";
import { contextOf, examples } from "../context.ts";
import { print } from "../terminal.ts";

const listed = (items: readonly string[]): string => new Intl.ListFormat("en-GB").format(items);

function downText(
  { name, folder }: ClusterHandle,
  { keep }: DownFlags,
  { wasRunning, data, volumeCount }: DownResult,
): string {
  const state = `Cluster ${name} ${wasRunning ? "is down" : "was not running"}.`;
  const files = [
    ...(volumeCount > 0 ? [plural(volumeCount, "volume")] : []),
    "node disks",
    "settings",
    "logs",
  ];
  switch (data) {
    case "none":
      return state;
    case "kept": {
      const hint = keep ? "" : ` To erase them, run ${folder.eraseCommand}.`;
      return `${state} Its ${listed(["objects", ...files])} are kept.${hint}`;
    }
    case "erased":
      return `${state} Its ${listed(["objects", ...files])} are erased.`;
    case "files-erased":
      return `${state} Its ${listed(files)} are erased.`;
  }
}

export function addDown(program: Command): void {
  program
    .command("down")
    .description("stop the cluster, and erase its objects, volumes, settings and logs")
    .option("--keep", "keep all of those for the next `up`")
    .addOption(new Option("--erase", "erase them even if an earlier `down` kept them").conflicts("keep"))
    .addHelpText("after", examples("down --keep", "down --erase"))
    .action(async (flags: DownFlags, command: Command) => {
      const { takeDown } = await import("#launcher/down");
      const context = contextOf(command);
      print(downText(context.cluster, flags, await takeDown(context, flags)));
    });
}
