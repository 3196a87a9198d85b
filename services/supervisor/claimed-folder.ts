// A supervisor's time in a state folder: it claims the folder, runs the cluster, and clears what must not stay.
import { existsSync, writeFileSync } from "node:fs";
import type { ComponentDeps } from "#base/component-deps";
import { errnoOf } from "#base/errors";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import type { FromSupervisor } from "#protocol/messages/parent-channel";
import type { Endpoint } from "#protocol/names/endpoint";
import { writePrivateFile, type StateFolder } from "#state/state-folder";
import { releaseStore } from "#state/store-claim";
import { claimCluster, holdsClaim, onClaimLost } from "#state/supervisor-contact";
import type { RpcServer } from "#transport/rpc-server";
import { keepLogsBounded } from "./processes/log-files.ts";
import type { Supervisor } from "./start.ts";

/** The size of the data in the user's own etcd cannot be measured from here. */
const ASSUMED_ETCD_BYTES = 2 ** 30;
const FOLDER_REMOVED = "its folder was removed";

export interface ClaimedFolderDeps extends ComponentDeps {
  readonly launch: SupervisorLaunch;
  readonly folder: StateFolder;
  readonly controlServer: RpcServer;
  /** The endpoint of `controlServer`, whose port is chosen as it listens. */
  readonly controlEndpoint: Endpoint;
  readonly startSupervisor: (keptStoreBytes: number) => Supervisor;
  /** Tells the command that started the supervisor how the start went. */
  readonly report: (outcome: FromSupervisor) => Promise<unknown>;
  /** Resolves with the reason when the supervisor is told to stop. */
  readonly stopped: Promise<string>;
  /** Resolves with the reason when the command that started the supervisor is gone. */
  readonly abandoned: Promise<string>;
}

/** A start that did not fail by itself, and so leaves nothing to look into. */
class EndedEarly extends Error {}

const endedEarly = ({ cluster }: SupervisorLaunch, reason: string): Error =>
  new EndedEarly(`cluster ${cluster.name} ended as it started: ${reason}`);

/** Returns false if another supervisor runs the cluster. */
async function claim({
  launch,
  folder,
  controlServer,
  controlEndpoint,
  clock,
}: ClaimedFolderDeps): Promise<boolean> {
  const port = await controlServer.listen();
  try {
    return await claimCluster(folder, { ...controlEndpoint, port }, clock);
  } catch (error) {
    throw errnoOf(error) === "ENOENT" ? endedEarly(launch, FOLDER_REMOVED) : error;
  }
}

/** Starts the cluster, unless `ended` resolves first. A start that fails leaves the folder as it was, but for its logs. */
async function startOrUndo(deps: ClaimedFolderDeps, ended: Promise<string>): Promise<Supervisor> {
  const { launch, folder, clock } = deps;
  const hadData = existsSync(folder.store);
  let supervisor: Supervisor | undefined;
  try {
    if (!hadData) writeFileSync(folder.neverKept, "");
    supervisor = deps.startSupervisor(hadData && launch.store ? ASSUMED_ETCD_BYTES : folder.storeBytes());
    await Promise.race([
      supervisor.ready,
      ended.then((reason) => Promise.reject(endedEarly(launch, reason))),
    ]);
    if (!launch.throwaway) writePrivateFile(folder.pki, JSON.stringify(launch.pki));
    if (launch.settingsFile !== undefined) writePrivateFile(folder.settings, launch.settingsFile);
    return supervisor;
  } catch (error) {
    if (holdsClaim(folder)) await supervisor?.stop();
    // The claim is checked again, since a removal that broke the start may only now have reached it.
    if (!holdsClaim(folder)) throw endedEarly(launch, FOLDER_REMOVED);
    if (!hadData) await releaseStore(folder, clock);
    folder.clear({ keepData: hadData, keepLogs: !launch.throwaway && !(error instanceof EndedEarly) });
    throw error;
  }
}

/** Runs a cluster in its state folder. Resolves when the process should exit, and rejects if the start fails. */
export async function runInClaimedFolder(deps: ClaimedFolderDeps): Promise<void> {
  const { launch, folder, log, stopped, abandoned } = deps;
  const isClaimed = await claim(deps);
  if (!isClaimed) {
    await deps.report({ type: "taken" });
    return;
  }

  const removed = new Promise<string>((resolve) => onClaimLost(folder, () => resolve(FOLDER_REMOVED)));
  const supervisor = await startOrUndo(deps, Promise.race([stopped, removed, abandoned]));
  log.info("ready");
  keepLogsBounded(folder, deps);
  await deps.report({ type: "ready", ...(await supervisor.ready) });

  const reason = await Promise.race([stopped, removed, ...(launch.throwaway ? [abandoned] : [])]);
  log.info({ reason }, "stopping");
  // Another cluster may have the folder by now, so it is left alone. Every component ends with this process.
  if (!holdsClaim(folder)) return;
  deps.controlServer.close();
  await supervisor.stop();
  if (launch.throwaway) folder.clear({ keepData: false });
}
