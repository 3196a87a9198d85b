import { relative } from "node:path";
import type { Isolation } from "#cluster/config";
import { liveContact } from "#cluster/supervisor-contact";
import { UserError } from "#kit/errors";
import { sameJson } from "#kube/meta";
import { configOf, type ClusterSettings } from "../cluster/cluster-file.ts";
import { nameFlagOf, type ClusterHandle } from "../cluster/handle.ts";
import { HttpApi } from "../cluster/http-api.ts";
import { nodesTakePods } from "../cluster/readiness.ts";
import { deploySample, SAMPLE } from "../cluster/sample-app.ts";
import * as settingsOf from "../cluster/settings.ts";
import { startCluster } from "../cluster/start.ts";
import { stopCluster } from "../cluster/stop.ts";
import { formatTable, plural, print, remark, shellWord } from "../output/terminal.ts";
import { controlOf, type Context } from "./context.ts";

export interface UpFlags extends settingsOf.SettingFlags {
  readonly sample?: boolean;
}

export async function bringUp(context: Context, flags: UpFlags): Promise<void> {
  const { cluster, clock } = context;
  const { name, folder } = cluster;
  const stored = settingsOf.storedSettings(folder);
  const written = settingsOf.chooseSettings(flags, stored);
  const settings = settingsOf.checkedSettings(written, folder);
  const nodeNames = configOf(name, settings, "none").nodes.map((node) => node.name);

  if (!liveContact(folder) && (await startCluster(cluster, settings, { clock, remark }))) {
    settingsOf.storeSettings(folder, written);
    await nodesTakePods(new HttpApi(folder), nodeNames, clock).catch(async (error: unknown) => {
      await stopCluster(folder, clock);
      folder.clear({ keepData: stored !== undefined });
      throw error;
    });
    const seconds = process.uptime().toFixed(1);
    print(
      `Cluster ${name} is up${stored ? " again" : ""}, with ${plural(nodeNames.length, "node")}, in ${seconds} s.`,
    );
  } else {
    await acceptRunning(context, settings, flags);
    print(`Cluster ${name} is already up.`);
  }

  if (flags.sample) {
    await deploySample(new HttpApi(folder), clock);
    print(`The sample app, deployment ${SAMPLE.name}, is in namespace ${SAMPLE.namespace}.`);
  }
  print(`\n  export KUBECONFIG=${shellWord(folder.kubeconfig)}\n`);
  if (flags.sample) print(thingsToTry(cluster, nodeNames[1] ?? nodeNames[0] ?? ""));
}

/** A second `up` is harmless, but must not seem to have applied settings that it could not. */
async function acceptRunning(context: Context, wanted: ClusterSettings, flags: UpFlags): Promise<void> {
  const { name, folder } = context.cluster;
  const control = await controlOf(context);
  const isolation = (await control.status()).isolation as Isolation;
  const stored = settingsOf.storedSettings(folder);
  const running = stored ? settingsOf.checkedSettings(stored, folder) : wanted;
  if (!sameJson(configOf(name, running, isolation), configOf(name, wanted, wanted.isolation ?? isolation))) {
    throw new UserError(
      `cluster ${name} is already up with other settings; stop it first with ` +
        `\`kubedrill down${nameFlagOf(context.cluster)}\`, or give this one a --name of its own`,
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
