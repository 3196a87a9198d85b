// Started by `kubedrill up` with the cluster's folder as its argument; SIGTERM takes the cluster down.
import { Registry } from "prom-client";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import { newToken } from "#base/tokens";
import { KubeClient } from "#client/kube-client";
import type { SupervisorLaunch } from "#protocol/messages/launch";
import type { FromSupervisor } from "#protocol/messages/parent-channel";
import { LOOPBACK_IP } from "#protocol/names/network";
import { savedInFile } from "#state/saved-value";
import { StateFolder } from "#state/state-folder";
import { createLogger } from "#telemetry/logger";
import { registerProcessMetrics } from "#telemetry/metrics";
import { grpcTransport } from "#transport/grpc-transport";
import { PortPool } from "#transport/port-pool";
import { runInClaimedFolder } from "./claimed-folder.ts";
import { hostImages, withImageHolder } from "./host-access/host-images.ts";
import { LoopbackAccess } from "./host-access/loopback-access.ts";
import { createMachines } from "./machines/real-machines.ts";
import { ProcessRunner } from "./processes/process-runner.ts";
import { SocketEndpoints } from "./processes/socket-endpoints.ts";
import { start } from "./start.ts";
import type { SupervisorDeps } from "./supervisor-deps.ts";

const log = createLogger("supervisor");

// Both listen from the start, so that no event is missed.
const stopped = new Promise<string>((resolve) => {
  for (const event of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => resolve("it was stopped"));
});
const abandoned = new Promise<string>((resolve) =>
  process.once("disconnect", () => resolve("the command that started it has ended")),
);

const report = (outcome: FromSupervisor): Promise<unknown> =>
  new Promise((resolve) => process.send?.(outcome, resolve));

async function supervise(launch: SupervisorLaunch): Promise<void> {
  const base = { clock: systemClock(), random: systemRandom, log, metrics: new Registry() };
  registerProcessMetrics(base.metrics);
  const folder = new StateFolder(process.argv[2] ?? "");
  const rpc = grpcTransport(log);
  const ports = new PortPool(base.random);
  const machines = createMachines(launch.cluster, ports);
  const localEndpoints = new SocketEndpoints(folder.sockets);
  process.on("exit", () => localEndpoints.close());
  const controlEndpoint = { host: LOOPBACK_IP, port: 0, token: newToken() };

  const deps: Omit<SupervisorDeps, "keptStoreBytes"> = {
    ...base,
    launch,
    pid: process.pid,
    rpc,
    controlServer: rpc.serve(controlEndpoint),
    runner: new ProcessRunner(launch, folder, machines, base.clock),
    localEndpoints,
    machines,
    hostAccess: new LoopbackAccess(launch, folder, ports, base),
    images: hostImages(launch, base),
    openApi: () => new KubeClient(folder),
    folder,
    savedSpeedHistory: savedInFile(folder.speedHistory),
    savedMembership: savedInFile(folder.membership),
  };
  await runInClaimedFolder({
    ...deps,
    folder,
    controlEndpoint,
    startSupervisor: (keptStoreBytes) => start({ ...deps, keptStoreBytes }),
    report,
    stopped,
    abandoned,
  });
}

if (!process.send) {
  console.error("This is a part of a cluster; start one with `kubedrill up`.");
  process.exit(2);
}
process.once("message", (launch: SupervisorLaunch) => {
  supervise(withImageHolder(launch)).then(
    () => process.exit(0),
    async (error: unknown) => {
      log.fatal({ err: error }, messageOf(error));
      await report({ type: "failed", message: messageOf(error) });
      process.exit(1);
    },
  );
});
