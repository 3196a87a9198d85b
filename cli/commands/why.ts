import type { Command } from "commander";
import { KubeClient } from "#client/kube-client";
import type { Subject } from "#diagnosis/diagnose";
import { outputOption, type OutputFlag } from "#input/flags";
import { contextOf, controlOf, examples } from "../context.ts";
import { print, printJson } from "../terminal.ts";

export function addWhy(program: Command): void {
  program
    .command("why")
    .description("say what is stuck, the evidence, and what to change")
    .argument(
      "<object>",
      "KIND/NAME: a workload, Job, pod, Service, Ingress, Gateway, HTTPRoute, NetworkPolicy, HPA, ScaledObject, ScaledJob, budget, claim or node",
    )
    .option("--from <client>", "a workload or pod: say whether NetworkPolicies let it reach the Service")
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples("why deploy/web -n demo", "why svc/db --from deploy/web", "why node/node-2 -o json"),
    )
    .action(async (target: string, { output, from }: OutputFlag & { from?: string }, command: Command) => {
      const [
        { DIAGNOSED_KINDS, diagnoseConnection },
        { formatDiagnosis },
        { diagnoseExisting, takeSnapshot },
        { NameResolver, POD_OWNER_KINDS },
      ] = await Promise.all([
        import("#diagnosis/diagnose"),
        import("#diagnosis/format"),
        import("#driver/snapshot"),
        import("#drill/objects/names"),
      ]);
      const context = contextOf(command);
      const names = new NameResolver(
        context.namespace ?? "default",
        (kind) =>
          `there is no built-in kind ${kind} (for a custom object, ask about its operator's Deployment)`,
      );
      const subjectOf = (text: string, kinds: readonly string[]): Subject => {
        const { resource, namespace, name } = names.resolveAmong(text, kinds);
        return { kind: resource.kind, namespace, name };
      };
      const client = from === undefined ? undefined : subjectOf(from, POD_OWNER_KINDS);
      const subject = subjectOf(target, client ? ["Service"] : DIAGNOSED_KINDS);
      const control = await controlOf(context);
      const api = new KubeClient(context.cluster.folder);
      const access = { api, control, clock: context.clock };
      const diagnosis = client
        ? diagnoseConnection(await takeSnapshot(access), subject, client)
        : await diagnoseExisting(access, subject);
      if (output === "json") printJson(diagnosis);
      else print(formatDiagnosis(diagnosis));
    });
}
