import { existsSync } from "node:fs";
import type { Command } from "commander";
import { stopCluster } from "../cluster/stop.ts";
import { print, remark } from "../output/terminal.ts";
import { contextOf, examples } from "./context.ts";

export function addDown(program: Command): void {
  program
    .command("down")
    .description("stop the cluster and remove its files")
    .option("--keep", "keep the stored objects for the next `up`")
    .addHelpText("after", examples("down --keep"))
    .action(async ({ keep = false }: { keep?: boolean }, command: Command) => {
      const { cluster, clock } = contextOf(command);
      const { name, folder } = cluster;
      const wasRunning = await stopCluster(folder, clock);
      const hadData = existsSync(folder.store);
      const problem = keep
        ? undefined
        : await (await import("#cluster/store-claim")).releaseStore(folder, clock);
      if (problem) remark(problem);
      folder.clear({ keepData: keep });
      const fate = keep ? "; its objects are kept" : wasRunning ? "" : "; its stored objects are removed";
      print(
        `Cluster ${name} ${wasRunning ? "is down" : "was not running"}${hadData && !problem ? fate : ""}.`,
      );
    });
}
