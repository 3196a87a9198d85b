import type { Command } from "commander";
import { KubeClient } from "#client/kube-client";
import { outputOption, type OutputFlag } from "#input/flags";
import { contextOf, controlOf, examples } from "../context.ts";
import { print, printJson } from "../terminal.ts";

export function addWhy(program: Command): void {
  program
    .command("why")
    .description("say what is stuck, the evidence, and what to change")
    .argument("<object>", "KIND/NAME: a workload, Job, pod, Service, HPA, budget, claim or node")
    .addOption(outputOption())
    .addHelpText("after", examples("why deploy/web -n demo", "why node/node-2 -o json"))
    .action(async (target: string, { output }: OutputFlag, command: Command) => {
      const [{ DIAGNOSED_KINDS }, { formatDiagnosis }, { diagnoseExisting }, { NameResolver }] =
        await Promise.all([
          import("#diagnosis/diagnose"),
          import("#diagnosis/format"),
          import("#driver/snapshot"),
          import("#drill/objects/names"),
        ]);
      const context = contextOf(command);
      const names = new NameResolver(context.namespace ?? "default");
      const { resource, namespace, name } = names.resolveAmong(target, DIAGNOSED_KINDS);
      const control = await controlOf(context);
      const api = new KubeClient(context.cluster.folder);
      const access = { api, control, clock: context.clock };
      const diagnosis = await diagnoseExisting(access, { kind: resource.kind, namespace, name });
      if (output === "json") printJson(diagnosis);
      else print(formatDiagnosis(diagnosis));
    });
}
