import { constants, existsSync, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { ServiceDeps } from "#component/service-deps";
import { AddressPool } from "#pod-network/pod-addresses";
import { RuntimeService } from "#proto/node";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { allowsManifestCommands } from "#protocol/settings/isolation";
import { DiskMeter } from "./disk/disk-meter.ts";
import { handleFaults } from "./faults.ts";
import { ImageService } from "./images/image-service.ts";
import { LimitEnforcer } from "./limits/enforcer.ts";
import type { RuntimeContext } from "./pods/runtime-context.ts";
import { removeFolder } from "./files/remove-folder.ts";
import { PodStore } from "./pods/pod-store.ts";
import { NamedPipes } from "./processes/named-pipes.ts";
import { ProcTable } from "./processes/proc-table.ts";
import { ProcessIndex } from "./processes/process-set.ts";
import { PsTable } from "./processes/ps-table.ts";
import { SocketPipes } from "./processes/socket-pipes.ts";
import { createIsolator } from "./sandbox/isolators.ts";
import { runtimeHandlers } from "./service.ts";
import { containerPage } from "./usage/container-series.ts";
import { readContainers } from "./usage/readings.ts";
import { ChangeBroadcaster } from "./change-broadcaster.ts";

/**
 * Makes the pool of pod IPs. It continues where the previous runtime stopped, because the cluster may still be
 * routing to that runtime's pods.
 */
function addressPool({ directory, node }: RuntimeLaunch): AddressPool {
  const file = join(directory, "address-turn");
  const fd = openSync(file, constants.O_RDWR | constants.O_CREAT);
  const cursor = parseInt(readFileSync(fd, "utf8")) || 0;
  // The number only grows, so it can be written in place. Truncating the file would make the disk write it at once.
  return new AddressPool(node.index, cursor, (next) => writeSync(fd, String(next), 0));
}

export async function start(deps: ServiceDeps<RuntimeLaunch>): Promise<void> {
  const { launch, clock, random, log, metrics } = deps;
  const { cluster, directory } = launch;

  // Containers never outlive their runtime, so nothing that an earlier runtime left here is in use.
  const state = join(directory, "runtime");
  if (!(await removeFolder(state))) throw new Error(`cannot remove ${state}`);
  mkdirSync(state, { recursive: true, mode: 0o700 });

  const processIndex = new ProcessIndex(existsSync("/proc/self/stat") ? new ProcTable() : new PsTable(deps));
  const broadcaster = new ChangeBroadcaster();
  const pipes = process.platform === "linux" ? new NamedPipes(join(state, "pipes")) : new SocketPipes();
  const images = new ImageService(launch, deps);
  const node: RuntimeContext = {
    clock,
    random,
    log,
    metrics,
    isolator: await createIsolator(launch, deps, pipes),
    allowsManifestCommands: allowsManifestCommands(cluster),
    images,
    processIndex,
    enforcer: new LimitEnforcer(clock, processIndex, launch.node, directory),
    disk: new DiskMeter(clock, directory, state),
    pipes,
    broadcast: (change) => broadcaster.broadcast(change),
  };
  const pods = new PodStore(node, join(state, "pods"), addressPool(launch), launch.node.index);
  handleFaults(deps, node, pods);
  deps.handle({
    listContainers: () => readContainers(node, pods),
    getObjectMetrics: () => containerPage(node, pods),
  });
  const handlers = runtimeHandlers(launch.node.name, node, pods, broadcaster);
  await deps.rpc.serve(launch.runtime).add(RuntimeService, handlers).listen();
}
