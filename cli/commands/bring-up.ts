import { existsSync } from "node:fs";
import { relative } from "node:path";
import { UserError } from "#base/errors";
import { shellWord } from "#base/shell-word";
import { formatTable } from "#base/text";
import { plural } from "#base/words";
import { nameFlagOf, type ClusterHandle } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import { ignoreNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import { nodes } from "#kube/resources";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { nodesTakePods } from "#driver/readiness";
import { deploySample, SAMPLE } from "#launcher/sample-app";
import * as settingsOf from "#launcher/settings";
import { startCluster } from "#launcher/start";
import { stopCluster } from "#launcher/stop";
import type { ClusterStatus, NodeStatus } from "#proto/supervisor";
import { parseIsolation, type Isolation } from "#protocol/settings/isolation";
import { OS_IMAGE } from "#protocol/settings/node-traits";
import { releaseStore } from "#state/store-claim";
import { liveContact } from "#state/supervisor-contact";
import { print, remark } from "../output/terminal.ts";
import { controlOf, type Context } from "./context.ts";

export interface UpFlags extends settingsOf.SettingFlags {
  readonly sample?: boolean;
}

export async function bringUp(context: Context, flags: UpFlags): Promise<void> {
  const { cluster, clock } = context;
  const { name, folder } = cluster;
  const written = settingsOf.chooseSettings(flags, settingsOf.storedSettings(folder));
  const settings = settingsOf.checkedSettings(written, folder);
  const options = { clock, remark, settingsFile: settingsOf.settingsFileOf(written) };
  const hadData = existsSync(folder.store);

  if (liveContact(folder) || !(await startCluster(cluster, settings, options))) {
    await acceptRunning(context, settings, flags);
    print(`Cluster ${name} is already up.`);
    return welcome(context, flags);
  }

  let settled = false;
  try {
    await settleNodes(context);
    settled = true;
    const members = await provisionedNodes(context);
    const hollow = members.filter((node) => node.hollow).length;
    const seconds = process.uptime().toFixed(1);
    print(
      `Cluster ${name} is up${hadData ? " again" : ""}, with ${plural(members.length, "node")}${hollow > 0 ? ` (${hollow} hollow)` : ""}, in ${seconds} s.`,
    );
    await welcome(context, flags);
  } catch (error) {
    // Then the error is only a sign of that, and whoever ended it decides what becomes of its files.
    if (!(await answers(context))) throw new UserError(`cluster ${name} ended as it started: it was stopped`);
    if (settled) throw error;
    await stopCluster(folder, clock);
    if (!hadData) await releaseStore(folder, clock);
    folder.clear({ keepData: hadData });
    throw error;
  }
}

/** Deploys the sample if asked, and says how to go on. */
async function welcome(context: Context, { sample }: UpFlags): Promise<void> {
  const { cluster, clock } = context;
  if (sample) {
    await deploySample(new KubeClient(cluster.folder), clock);
    print(`The sample app, deployment ${SAMPLE.name}, is in namespace ${SAMPLE.namespace}.`);
  }
  print(`Watch it at ${(await statusOf(context)).dashboardUrl}`);
  print(`\n  export KUBECONFIG=${shellWord(cluster.folder.kubeconfig)}\n`);
  if (!sample) return;
  const [first, second = first] = await provisionedNodes(context);
  print(thingsToTry(cluster, second?.name ?? ""));
}

const statusOf = async (context: Context): Promise<ClusterStatus> => (await controlOf(context)).status();

const answers = (context: Context): Promise<boolean> => statusOf(context).then(Boolean, () => false);

const provisionedNodes = async (context: Context): Promise<NodeStatus[]> =>
  (await statusOf(context)).nodes.filter(({ provisioning }) => !provisioning);

/** A kept cluster can hold Nodes whose machines are no longer in its file. A cloud would delete those too. */
async function settleNodes(context: Context): Promise<void> {
  const api = new KubeClient(context.cluster.folder);
  // Listed first, so that a node which the autoscaler adds meanwhile is not taken for one of them.
  const registered = await api.list(nodes);
  const names = (await provisionedNodes(context)).map(({ name }) => name);
  for (const { metadata, status } of registered) {
    if (!status.nodeInfo?.osImage?.startsWith(OS_IMAGE) || names.includes(metadata.name)) continue;
    await api.delete(nodes, metadata).catch(ignoreNotFound);
  }
  await nodesTakePods(api, names, context.clock);
}

/** A second `up` is harmless, but must not seem to have applied settings that it could not. */
async function acceptRunning(context: Context, wanted: ClusterSettings, flags: UpFlags): Promise<void> {
  const { name, folder } = context.cluster;
  const control = await controlOf(context);
  const isolation = parseIsolation((await control.status()).isolation);
  const stored = settingsOf.storedSettings(folder);
  const running = stored ? settingsOf.checkedSettings(stored, folder) : wanted;
  const essence = (settings: ClusterSettings, mode: Isolation): unknown => [
    configOf(name, settings, mode),
    settings.store,
    settings.nats,
  ];
  if (!sameJson(essence(running, isolation), essence(wanted, wanted.isolation ?? isolation))) {
    throw new UserError(
      `cluster ${name} is already up with other settings; stop it first with ` +
        `\`kubedrill down --keep${nameFlagOf(context.cluster)}\`, or give this one a --name of its own`,
    );
  }
  const speedGiven = flags.speed !== undefined || flags.file !== undefined;
  if (speedGiven && wanted.speed !== undefined) await control.setSpeed(wanted.speed);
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
