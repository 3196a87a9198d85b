// Started by `kubedrill up` with the cluster's folder as its argument; SIGTERM takes the cluster down.
import { existsSync, writeFileSync } from "node:fs";
import { Registry } from "prom-client";
import { TimeoutError } from "#base/clock";
import { errnoOf, messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import { realSeconds } from "#base/time";
import { newToken } from "#base/tokens";
import { someOf } from "#base/words";
import type { FromSupervisor, SupervisorLaunch } from "#protocol/messages/launch";
import { LOOPBACK_IP } from "#protocol/names/network";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { StateFolder, writePrivateFile } from "#state/state-folder";
import { releaseStore } from "#state/store-claim";
import { claimCluster, holdsClaim, onClaimLost } from "#state/supervisor-contact";
import { createLogger } from "#telemetry/logger";
import { registerProcessMetrics } from "#telemetry/metrics";
import { GrpcServer } from "#transport/grpc-server";
import { Cluster } from "./cluster.ts";
import { serveControl } from "./control-service.ts";
import { keepLogsBounded } from "./processes/log-files.ts";

const folder = new StateFolder(process.argv[2] ?? "");
const deps = {
  random: systemRandom,
  clock: systemClock(),
  log: createLogger("supervisor"),
  metrics: new Registry(),
};
const { clock, log } = deps;
registerProcessMetrics(deps.metrics);

const tell = (message: FromSupervisor): Promise<unknown> =>
  new Promise((resolve) => process.send?.(message, resolve));

/** Each gives the reason for ending. They listen from the start, so that nothing is missed. */
const stopped = new Promise<string>((resolve) => {
  for (const event of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => resolve("it was stopped"));
});
const abandoned = new Promise<string>((resolve) =>
  process.once("disconnect", () => resolve("the command that started it has ended")),
);
/** A kept store is checked, indexed and sent to the components before they are ready. */
const SLOWEST_LOAD_BYTES_PER_SECOND = 4 * 2 ** 20;
/** What was kept in the user's own etcd cannot be measured from here. */
const ASSUMED_ETCD_BYTES = 2 ** 30;
const FOLDER_REMOVED = "its folder was removed";

const endedEarly = ({ cluster }: SupervisorLaunch, reason: string): Error =>
  new Error(`cluster ${cluster.name} ended as it started: ${reason}`);

/** A start that fails leaves the folder as it was. */
async function start(cluster: Cluster, launch: SupervisorLaunch, ended: Promise<string>): Promise<void> {
  const hadData = existsSync(folder.store);
  const storeBytes = hadData && launch.store ? ASSUMED_ETCD_BYTES : folder.storeBytes();
  const limitSeconds = Math.ceil(
    cluster.fleet.nodes.reduce((sum, node) => sum + nodeKindOf(node).startTimeoutSeconds, 60) +
      storeBytes / SLOWEST_LOAD_BYTES_PER_SECOND,
  );
  try {
    if (!hadData) writeFileSync(folder.neverKept, "");
    const started = clock.within(realSeconds(limitSeconds), () => cluster.start());
    await Promise.race([started, ended.then((reason) => Promise.reject(endedEarly(launch, reason)))]);
    if (launch.settingsFile !== undefined) writePrivateFile(folder.settings, launch.settingsFile);
  } catch (error) {
    const late = `${someOf(cluster.unready)} did not start within ${limitSeconds} s`;
    if (holdsClaim(folder)) await cluster.stop();
    // Asked again, since a removal that broke the start may only now have reached the claim.
    if (!holdsClaim(folder)) throw endedEarly(launch, FOLDER_REMOVED);
    if (!hadData) await releaseStore(folder, clock);
    folder.clear({ keepData: hadData });
    throw error instanceof TimeoutError ? new Error(late) : error;
  }
}

async function supervise(launch: SupervisorLaunch): Promise<void> {
  const cluster = new Cluster(launch, folder, deps);
  const endpoint = { host: LOOPBACK_IP, port: 0, token: newToken() };
  const server = new GrpcServer(endpoint, log);
  let announce = (_cluster: Cluster): void => {};
  serveControl(server, new Promise((resolve) => (announce = resolve)));
  const claimed = await claimCluster(folder, { ...endpoint, port: await server.listen() }, clock).catch(
    (error: unknown) => {
      throw errnoOf(error) === "ENOENT" ? endedEarly(launch, FOLDER_REMOVED) : error;
    },
  );
  if (!claimed) {
    await tell({ type: "taken" });
    process.exit(0);
  }

  const removed = new Promise<string>((resolve) => onClaimLost(folder, () => resolve(FOLDER_REMOVED)));
  await start(cluster, launch, Promise.race([stopped, removed, abandoned]));
  log.info("ready");
  announce(cluster);
  keepLogsBounded(folder, deps);
  await tell({ type: "ready" });

  const reason = await Promise.race([stopped, removed, ...(launch.throwaway ? [abandoned] : [])]);
  log.info({ reason }, "stopping");
  // Another cluster may have the folder by now, so it is left alone. Every process ends with this one.
  if (!holdsClaim(folder)) process.exit(0);
  server.close();
  await cluster.stop();
  if (launch.throwaway) folder.clear({ keepData: false });
  process.exit(0);
}

if (!process.send) {
  console.error("This is a part of a cluster; start one with `kubedrill up`.");
  process.exit(2);
}
process.once("message", (launch: SupervisorLaunch) => {
  supervise(launch).catch(async (error: unknown) => {
    log.fatal({ err: error }, messageOf(error));
    await tell({ type: "failed", message: messageOf(error) });
    process.exit(1);
  });
});
