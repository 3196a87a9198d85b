// `kubedrill up`: starts a cluster that outlasts the command, or accepts the one that runs.
import { existsSync, statSync } from "node:fs";
import { UserError } from "#base/errors";
import { nameFlagOf, type CommandDeps } from "#client/handle";
import { KubeClient } from "#client/kube-client";
import type { SupervisorClient } from "#client/supervisor-client";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import { nodesTakePods } from "#driver/readiness";
import { sameJson } from "#kube/meta";
import type { ClusterSummary } from "#protocol/messages/parent-channel";
import { parseIsolation, type Isolation } from "#protocol/settings/isolation";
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
  onUp: (outcome: UpOutcome, summary: ClusterSummary) => Promise<void>,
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

  const started = liveContact(folder)
    ? undefined
    : await startCluster(cluster, settings, options).catch(failWithLogs);
  if (!started) return onUp("already-up", await acceptRunning(deps, settings, flags));

  let areNodesReady = false;
  try {
    const api = new KubeClient(folder);
    if (hadData) {
      const { resumeKeptCluster } = await import("./kept-cluster.ts");
      await resumeKeptCluster({ api, control: await controlOf(deps), clock }, started.config);
    } else {
      await nodesTakePods(
        api,
        started.nodes.map((node) => node.name),
        clock,
      );
    }
    areNodesReady = true;
    await onUp(hadData ? "restarted" : "created", started);
  } catch (error) {
    // If something else stopped the cluster, the error only follows from that, and its files are not ours to remove.
    const isRunning = await controlOf(deps)
      .then((control) => control.status())
      .then(Boolean, () => false);
    if (!isRunning) throw new UserError(`cluster ${name} ended as it started: it was stopped`);
    if (areNodesReady) throw error;
    await stopCluster(folder, clock);
    const { releaseStore } = await import("#state/store-claim");
    if (!hadData) await releaseStore(folder, clock);
    folder.clear({ keepData: hadData, keepLogs: true });
    failWithLogs(error);
  }
}

/** The client is loaded on demand, since a new cluster's `up` makes no call to its supervisor. */
async function controlOf({ cluster, clock, remark }: CommandDeps): Promise<SupervisorClient> {
  const client = await import("#client/supervisor-client");
  return new client.SupervisorClient(cluster, clock, remark);
}

/** Refuses a second `up` with other settings, which must not seem to have been applied. Only the speed can change. */
async function acceptRunning(
  deps: CommandDeps,
  wanted: ClusterSettings,
  flags: SettingFlags,
): Promise<ClusterSummary> {
  const { cluster } = deps;
  const { name, folder } = cluster;
  const control = await controlOf(deps);
  const status = await control.status();
  const isolation = parseIsolation(status.isolation);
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
  return {
    dashboardUrl: status.dashboardUrl,
    nodes: status.nodes.filter(({ provisioning }) => !provisioning),
  };
}
