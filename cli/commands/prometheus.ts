import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { requireRunning } from "#client/handle";
import { numberFrom } from "#input/flags";
import { prometheusConfigFor } from "#launcher/prometheus-config";
import { LOOPBACK_IP } from "#protocol/names/network";
import { provideTool } from "#toolbox/provide";
import { contextOf, examples } from "../context.ts";
import { runInForeground } from "../run-in-foreground.ts";
import { print, remark } from "../terminal.ts";

interface Flags {
  readonly port: number;
  readonly data?: string;
  readonly printConfig?: boolean;
}

export function addPrometheus(program: Command): void {
  program
    .command("prometheus")
    .description("run Prometheus on this cluster with the shipped alerts, fetching it first if need be")
    .option("--port <port>", "its port on loopback", numberFrom(1, 65_535, { whole: true }), 9090)
    .option("--data <folder>", "keep its samples there; by default they go when it stops")
    .option("--print-config", "only print the configuration, for a Prometheus of your own")
    .addHelpText("after", examples("prometheus", "prometheus --print-config > prometheus.yml"))
    .action(async ({ port, data, printConfig }: Flags, command: Command) => {
      const { cluster } = contextOf(command);
      if (printConfig) return print(prometheusConfigFor(cluster.folder).trimEnd());
      requireRunning(cluster);
      const prometheus = await provideTool("prometheus", {
        onFetch: () => remark("Fetching Prometheus, this once."),
      });
      const scratch = mkdtempSync(join(tmpdir(), "kubedrill-prometheus-"));
      try {
        writeFileSync(join(scratch, "prometheus.yml"), prometheusConfigFor(cluster.folder));
        remark(`Starting Prometheus at http://${LOOPBACK_IP}:${port}; Ctrl-C stops it.`);
        const flags = [
          `--config.file=${join(scratch, "prometheus.yml")}`,
          `--storage.tsdb.path=${data ?? join(scratch, "data")}`,
          `--web.listen-address=${LOOPBACK_IP}:${port}`,
          "--log.level=warn",
        ];
        await runInForeground(prometheus, flags, {});
      } finally {
        rmSync(scratch, { recursive: true, force: true });
      }
    });
}
