import type { Command } from "commander";
import { UserError } from "#base/errors";
import { formatTable } from "#base/text";
import { requireRunning } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import type * as ExternalMetrics from "#driver/external-metrics";
import { outputOption, type OutputFlag } from "#input/flags";
import type { Labels } from "#kube/types";
import { formatLabels } from "#protocol/messages/external-metrics";
import { contextOf, examples, type CommandContext } from "../context.ts";
import { print, printJson } from "../terminal.ts";

/** Imports the module on demand, as it brings the cluster file's schema with it. */
const importMetrics = (): Promise<typeof ExternalMetrics> => import("#driver/external-metrics");

function parseLabels(words: readonly string[]): Labels {
  const pairs = words.flatMap((word) => word.split(","));
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (!key) throw new UserError(`${JSON.stringify(pair)} must be a label, such as queue=orders`);
      return [key, value];
    }),
  );
}

function apiOf({ cluster }: CommandContext): KubeClient {
  requireRunning(cluster);
  return new KubeClient(cluster.folder);
}

export function addMetric(program: Command): void {
  const metric = program
    .command("metric")
    .description("set the external metrics that autoscalers read")
    .addHelpText("after", examples("metric set queue_length 90 queue=orders", "metric unset queue_length"));

  metric
    .command("set")
    .description("set a value, for every namespace unless -n names one")
    .argument("<name>")
    .argument("<value>", "a number or quantity")
    .argument("[labels...]", "KEY=VALUE, for an autoscaler's selector")
    .addHelpText("after", examples("metric set queue_length 90 queue=orders"))
    .action(async (name: string, value: string, labels: string[]) => {
      const { checkMetric, setMetric, formatSeries } = await importMetrics();
      const context = contextOf(metric);
      const series = { name, value, labels: parseLabels(labels), namespace: context.namespace };
      checkMetric(series);
      await setMetric(series, apiOf(context));
      print(`Set ${formatSeries(series)} to ${value}.`);
    });

  metric
    .command("unset")
    .description("remove a metric, or its series with these labels; reading it then fails")
    .argument("<name>")
    .argument("[labels...]", "KEY=VALUE")
    .addHelpText("after", examples("metric unset queue_length"))
    .action(async (name: string, labels: string[]) => {
      const { unsetMetric, formatSeries } = await importMetrics();
      const context = contextOf(metric);
      const wanted = { name, labels: parseLabels(labels), namespace: context.namespace };
      print(`Unset ${(await unsetMetric(wanted, apiOf(context))).map(formatSeries).join(", ")}.`);
    });

  metric
    .command("list")
    .description("list the values that are set")
    .addOption(outputOption())
    .addHelpText("after", examples("metric list"))
    .action(async ({ output }: OutputFlag) => {
      const context = contextOf(metric);
      const all = await (await importMetrics()).listMetrics(apiOf(context), context.namespace);
      if (output === "json") return printJson(all);
      if (all.length === 0) return print("No external metrics are set.");
      const rows = all.map((each) => [
        ...[each.name, formatLabels(each.labels) || "-"],
        ...[each.namespace ?? "(all)", each.value],
      ]);
      print(formatTable([["NAME", "LABELS", "NAMESPACE", "VALUE"], ...rows]));
    });
}
