import type { Command } from "commander";
import { UserError } from "#base/errors";
import { KubeClient } from "#client/kube-client";
import { outputOption, type OutputFlag } from "#input/flags";
import { suggestion } from "#input/validate";
import { print, printJson } from "../output/terminal.ts";
import { contextOf, controlOf, examples } from "./context.ts";

export function addWhy(program: Command): void {
  program
    .command("why")
    .description("say what is stuck, the evidence, and what to change")
    .argument("<object>", "KIND/NAME: a workload, Job, pod, Service, HPA, budget, claim or node")
    .addOption(outputOption())
    .addHelpText("after", examples("why deploy/web -n demo", "why node/node-2 -o json"))
    .action(async (target: string, { output }: OutputFlag, command: Command) => {
      const [{ diagnose, DIAGNOSED_KINDS }, { SOURCES }, { formatDiagnosis }, { takeSnapshot }, { Names }] =
        await Promise.all([
          import("#diagnosis/diagnose"),
          import("#diagnosis/snapshot"),
          import("#diagnosis/format"),
          import("#driver/snapshot"),
          import("#drill/file/names"),
        ]);
      const context = contextOf(command);
      const names = new Names(context.namespace ?? "default");
      const { resource, namespace, name } = names.resolveAmong(target, DIAGNOSED_KINDS);
      const control = await controlOf(context);
      const api = new KubeClient(context.cluster.folder);
      const snapshot = await takeSnapshot({ api, control, clock: context.clock }, namespace);
      const diagnosis = diagnose(snapshot, { kind: resource.kind, namespace, name });
      if (!diagnosis) {
        const source = (Object.keys(SOURCES) as (keyof typeof SOURCES)[]).find(
          (each) => SOURCES[each].id === resource.id,
        );
        const others = ((source && snapshot[source]) ?? []).map(({ metadata }) => metadata.name);
        const where = namespace ? ` in namespace ${namespace}` : "";
        throw new UserError(`${resource.kind} ${name} was not found${where}${suggestion(name, others, "")}`);
      }
      if (output === "json") printJson(diagnosis);
      else print(formatDiagnosis(diagnosis));
    });
}
