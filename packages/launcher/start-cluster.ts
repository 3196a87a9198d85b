import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import type { ClusterHandle } from "#client/handle";
import { configOf, type ClusterSettings } from "#cluster-file/schema";
import type { ClusterRequest } from "#driver/cluster-driver";
import { diskIsFull, hasRoom } from "#host/disk-space";
import { nodeArguments } from "#host/node-arguments";
import { DIST_DIRECTORY } from "#host/package-files";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import type { ClusterSummary, FromSupervisor } from "#protocol/messages/parent-channel";
import type { ClusterPki } from "#protocol/messages/pki";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { capabilitiesOf, type Isolation } from "#protocol/settings/isolation";
import { readJsonFile, type StateFolder } from "#state/state-folder";
import { provideTool } from "#toolbox/provide";
import { makePki } from "./pki.ts";
import { chooseIsolation } from "./preflight/isolation.ts";
import { chooseNetfilter } from "./preflight/netfilter.ts";
import { forgetTrials } from "./preflight/passed-trials.ts";
import { prefetchImages, withImageStore } from "./real-images.ts";
import { removeAbandonedThrowaways } from "./throwaway-owner.ts";

/**
 * The free disk space that a cluster needs. With less, it would fill the disk as it starts, and its store would never
 * be ready.
 */
const MIN_FREE_MIB = 4;

export interface StartOptions extends Pick<ClusterRequest, "images" | "remark" | "showProgress" | "signal"> {
  readonly clock: Clock;
  /** Whether the cluster ends with this process, and keeps nothing. */
  readonly throwaway?: boolean;
  /** The content of the file that the next `up` reads its settings from. */
  readonly settingsFile?: string;
}

export interface StartResult extends ClusterSummary {
  readonly config: ClusterConfig;
}

/** Starts the cluster's supervisor in the background. Gives undefined if another supervisor claimed the cluster first. */
export async function startCluster(
  { name, folder }: ClusterHandle,
  settings: ClusterSettings,
  { clock, remark, throwaway, settingsFile, images = [], showProgress, signal }: StartOptions,
): Promise<StartResult | undefined> {
  removeAbandonedThrowaways(clock);
  if (!hasRoom(folder.path, MIN_FREE_MIB * 2 ** 20)) {
    throw diskIsFull(folder.path, `a cluster needs ${MIN_FREE_MIB} MiB there to start`);
  }
  const fetching = (tool: string): { onFetch: () => void } => ({
    onFetch: () => remark(`Fetching ${tool}, this once.`),
  });
  const hasNetwork = (isolation: Isolation): boolean => capabilitiesOf({ isolation }).hasPrivateNetwork;
  const chosenIsolation = chooseIsolation(settings.isolation, folder, remark);
  const [isolation, netfilter, natsServer] = await Promise.all([
    chosenIsolation,
    settings.isolation && !hasNetwork(settings.isolation)
      ? undefined
      : chooseNetfilter(
          chosenIsolation.then(hasNetwork, () => false),
          remark,
        ),
    settings.nats ? undefined : provideTool("nats-server", fetching("nats-server")),
  ]);
  const pki = readJsonFile<ClusterPki>(folder.pki) ?? makePki();
  const busybox = capabilitiesOf({ isolation }).hasContainerRoots
    ? await provideTool("busybox", fetching("busybox")).catch(() => {
        remark("No busybox could be found or fetched, so pods have only the tools that this machine has.");
        return undefined;
      })
    : undefined;

  const cluster = withImageStore({ ...configOf(name, settings, isolation), netfilter });
  await prefetchImages(images, cluster, clock, { remark, showProgress, signal });
  const launch = {
    cluster,
    speed: settings.speed ?? 1,
    distDirectory: DIST_DIRECTORY,
    extraCaFile: process.env.NODE_EXTRA_CA_CERTS && resolve(process.env.NODE_EXTRA_CA_CERTS),
    natsServer,
    nats: settings.nats,
    store: settings.store,
    busybox,
    crun: capabilitiesOf({ isolation }).hasContainerRoots ? await provideTool("crun") : undefined,
    pki,
    throwaway,
    settingsFile,
  };
  const answered = runSupervisor(folder, launch);
  // A process's first TLS client spends 40 ms on parsing the public roots. Now, a core is free for that.
  createSecureContext();
  const answer = await answered;
  if (answer.type === "taken") return undefined;
  if (answer.type === "ready") return { ...answer, config: cluster };
  // The machine may have changed since the trials passed, and they explain that better.
  forgetTrials();
  throw new UserError(answer.message);
}

/**
 * The supervisor's environment. Extra CA certificates are left out unless an outside server may need them, as Node 20
 * takes twice its own start-up time to read them.
 */
function environmentFor({ store, nats, cluster }: SupervisorLaunch): NodeJS.ProcessEnv {
  if (store ?? nats ?? cluster.prometheus) return process.env;
  return { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
}

function runSupervisor(folder: StateFolder, launch: SupervisorLaunch): Promise<FromSupervisor> {
  const log = folder.create(() => openSync(folder.logOf("supervisor"), "a", 0o600));
  const supervisor = spawn(process.execPath, [...nodeArguments(DIST_DIRECTORY, "supervisor"), folder.path], {
    cwd: "/",
    env: environmentFor(launch),
    detached: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  supervisor.send(launch);
  return new Promise((resolve, reject) => {
    supervisor.once("message", (answer: FromSupervisor) => {
      resolve(answer);
      if (launch.throwaway) supervisor.channel?.unref();
      else supervisor.disconnect();
      supervisor.unref();
    });
    supervisor.once("error", reject);
    supervisor.once("close", () => {
      resolve({ type: "failed", message: `the supervisor died; see ${folder.logOf("supervisor")}` });
    });
  });
}
