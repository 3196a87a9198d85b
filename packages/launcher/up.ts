// `kubedrill up`: starts a cluster that outlasts the command, or accepts the one that runs.
import { existsSync, statSync } from "node:fs";
import { UserError } from "#base/errors";
import { nameFlagOf, type CommandDeps } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import { SupervisorClient } from "#client/supervisor-client";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { nodesTakePods } from "#driver/readiness";
import { ignoreNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import { nodes } from "#kube/resources";
import type { ClusterStatus, NodeStatus } from "#proto/supervisor";
import { parseIsolation, type Isolation } from "#protocol/settings/isolation";
import { OS_IMAGE } from "#protocol/settings/node-traits";
import { releaseStore } from "#state/store-claim";
import { liveContact } from "#state/supervisor-contact";
import { startCluster } from "./start-cluster.ts";
import { stopCluster } from "./stop-cluster.ts";
import {
  checkedSettings,
  chooseSettings,
  settingsFileOf,
  storedSettings,
  type SettingFlags,
} from "./stored-settings.ts";

/** `restarted` means that the cluster started from kept data. */
export type UpOutcome = "already-up" | "created" | "restarted";

/**
 * Starts the cluster unless it runs, and calls `onUp` once its nodes take pods. A cluster whose nodes never do is
 * stopped again. A start that fails keeps its logs.
 */
export async function bringUp(
  deps: CommandDeps,
  flags: SettingFlags,
  onUp: (outcome: UpOutcome) => Promise<void>,
): Promise<void> {
  const { cluster, clock, remark } = deps;
  const { name, folder } = cluster;
  const written = chooseSettings(flags, storedSettings(folder));
  const settings = checkedSettings(written, folder);
  const options = { clock, remark, settingsFile: settingsFileOf(written) };
  const hadData = existsSync(folder.store);

  const startedAtMs = clock.now().epochMs;
  const failWithLogs = (error: unknown): never => {
    const loggedAtMs = statSync(folder.logOf("supervisor"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (!(error instanceof UserError) || loggedAtMs < startedAtMs) throw error;
    throw new UserError(`${error.message}\nRead its logs with \`kubedrill logs${nameFlagOf(cluster)}\`.`);
  };

  if (liveContact(folder) || !(await startCluster(cluster, settings, options).catch(failWithLogs))) {
    await acceptRunning(deps, settings, flags);
    return onUp("already-up");
  }

  let areNodesReady = false;
  try {
    await reconcileNodes(deps);
    areNodesReady = true;
    await onUp(hadData ? "restarted" : "created");
  } catch (error) {
    // If something else stopped the cluster, the error only follows from that, and its files are not ours to remove.
    const isRunning = await statusOf(deps).then(Boolean, () => false);
    if (!isRunning) throw new UserError(`cluster ${name} ended as it started: it was stopped`);
    if (areNodesReady) throw error;
    await stopCluster(folder, clock);
    if (!hadData) await releaseStore(folder, clock);
    folder.clear({ keepData: hadData, keepLogs: true });
    failWithLogs(error);
  }
}

export const statusOf = async ({ cluster, clock, remark }: CommandDeps): Promise<ClusterStatus> =>
  new SupervisorClient(cluster, clock, remark).status();

/** The nodes that have processes, without those that the node autoscaler has only ordered. */
export const provisionedNodes = async (deps: CommandDeps): Promise<NodeStatus[]> =>
  (await statusOf(deps)).nodes.filter(({ provisioning }) => !provisioning);

/**
 * Deletes the Nodes of a kept cluster whose machines are no longer in its file, as a cloud would, and waits until the
 * others take pods.
 */
async function reconcileNodes(deps: CommandDeps): Promise<void> {
  const api = new KubeClient(deps.cluster.folder);
  // The Nodes are listed first, so that one which the autoscaler adds meanwhile is not deleted.
  const registered = await api.list(nodes);
  const names = (await provisionedNodes(deps)).map(({ name }) => name);
  for (const { metadata, status } of registered) {
    if (!status.nodeInfo?.osImage?.startsWith(OS_IMAGE) || names.includes(metadata.name)) continue;
    await api.delete(nodes, metadata).catch(ignoreNotFound);
  }
  await nodesTakePods(api, names, deps.clock);
}

/** Refuses a second `up` with other settings, which must not seem to have been applied. Only the speed can change. */
async function acceptRunning(
  { cluster, clock, remark }: CommandDeps,
  wanted: ClusterSettings,
  flags: SettingFlags,
): Promise<void> {
  const { name, folder } = cluster;
  const control = new SupervisorClient(cluster, clock, remark);
  const isolation = parseIsolation((await control.status()).isolation);
  const stored = storedSettings(folder);
  const running = stored ? checkedSettings(stored, folder) : wanted;
  const fixedPartOf = (settings: ClusterSettings, mode: Isolation): unknown => [
    configOf(name, settings, mode),
    settings.store,
    settings.nats,
  ];
  if (!sameJson(fixedPartOf(running, isolation), fixedPartOf(wanted, wanted.isolation ?? isolation))) {
    throw new UserError(
      `cluster ${name} is already up with other settings; stop it first with ` +
        `\`kubedrill down --keep${nameFlagOf(cluster)}\`, or give this one a --name of its own`,
    );
  }
  const speedGiven = flags.speed !== undefined || flags.file !== undefined;
  if (speedGiven && wanted.speed !== undefined) await control.setSpeed(wanted.speed);
}
