// The action of `kubedrill up`. It is loaded on demand, so that other commands do not wait for the launcher.
import { relative } from "node:path";
import { shellWord } from "#base/shell-word";
import { formatTable } from "#base/text";
import { plural } from "#base/words";
import { nameFlagOf, type ClusterHandle } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import { deploySample, SAMPLE } from "#launcher/sample-app";
import type { SettingFlags } from "#launcher/stored-settings";
import { bringUp, type UpOutcome } from "#launcher/up";
import type { ClusterSummary } from "#protocol/messages/parent-channel";
import type { CommandContext } from "../context.ts";
import { print } from "../terminal.ts";

export interface UpFlags extends SettingFlags {
  readonly sample?: boolean;
}

export function up(context: CommandContext, flags: UpFlags): Promise<void> {
  const { cluster, clock } = context;
  return bringUp(context, flags, async (outcome, { nodes, dashboardUrl }) => {
    print(headline(cluster, outcome, nodes));
    if (flags.sample) {
      await deploySample(new KubeClient(cluster.folder), clock);
      print(`The sample app, deployment ${SAMPLE.name}, is in namespace ${SAMPLE.namespace}.`);
    }
    print(`Watch it at ${dashboardUrl}`);
    print(`\n  export KUBECONFIG=${shellWord(cluster.folder.kubeconfig)}\n`);
    if (!flags.sample) return;
    const [first, second = first] = nodes;
    print(thingsToTry(cluster, second?.name ?? ""));
  });
}

function headline({ name }: ClusterHandle, outcome: UpOutcome, nodes: ClusterSummary["nodes"]): string {
  if (outcome === "already-up") return `Cluster ${name} is already up.`;
  const hollowCount = nodes.filter((node) => node.hollow).length;
  const size = plural(nodes.length, "node") + (hollowCount > 0 ? ` (${hollowCount} hollow)` : "");
  const state = outcome === "restarted" ? "up again" : "up";
  return `Cluster ${name} is ${state}, with ${size}, in ${process.uptime().toFixed(1)} s.`;
}

function thingsToTry(cluster: ClusterHandle, node: string): string {
  const path = relative(process.cwd(), process.argv[1] ?? "");
  const self = (path === "bin/kubedrill" ? path : "kubedrill") + nameFlagOf(cluster);
  const demo = `-n ${SAMPLE.namespace}`;
  return `Three things to try:\n${formatTable([
    [`  ${self} kubectl ${demo} get pods,hpa -o wide`, "# look around"],
    [`  ${self} load svc/${SAMPLE.name} ${demo} --rate 60 --duration 60s`, "# watch the HPA add pods"],
    [`  ${self} speed 30 && ${self} kill node/${node}`, "# watch its pods move"],
  ])}`;
}
