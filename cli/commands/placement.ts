import type { Command } from "commander";
import { UserError } from "#base/errors";
import { KubeClient } from "#client/kube-client";
import { formatPlacement, placementReport } from "#diagnosis/placement-report";
import { outputOption, type OutputFlag } from "#input/flags";
import { pods } from "#kube/resources";
import { contextOf, controlOf, examples } from "../context.ts";
import { print, printJson } from "../terminal.ts";

export function addPlacement(program: Command): void {
  program
    .command("placement")
    .description("say why a pod landed where it did, or fits nowhere")
    .argument("<pod>", "pod/NAME")
    .addOption(outputOption())
    .addHelpText("after", examples("placement pod/web-0 -n demo"))
    .action(async (target: string, { output }: OutputFlag, command: Command) => {
      const [, name] = /^(?:po(?:ds?)?\/)?([a-z0-9][a-z0-9.-]*)$/.exec(target) ?? [];
      if (!name) throw new UserError(`${JSON.stringify(target)} must be pod/NAME`);
      const context = contextOf(command);
      const control = await controlOf(context);
      const api = new KubeClient(context.cluster.folder);
      const pod = await api.get(pods, { namespace: context.namespace ?? "default", name });
      const account = await control.placementOf(pod.metadata.uid);
      const report = placementReport(pod, account);
      if (output === "json") printJson(report);
      else print(formatPlacement(report));
    });
}
