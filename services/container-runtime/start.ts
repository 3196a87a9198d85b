import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ServiceDeps } from "#component/service-deps";
import { Pulls } from "#images/image-puller";
import { AddressPool } from "#pod-network/pod-addresses";
import { RuntimeService } from "#proto/node";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { nodeIp } from "#protocol/names/network";
import { podMemoryBytes } from "#protocol/settings/node-resources";
import { DiskMeter } from "./disk/disk-meter.ts";
import { answerFaults } from "./faults.ts";
import { ImageCatalog } from "./images/image-service.ts";
import { Enforcer } from "./limits/enforcer.ts";
import type { NodeContext } from "./pods/runtime-context.ts";
import { removeFolder } from "./files/paths.ts";
import { Pods } from "./pods/pod-store.ts";
import { NamedPipes } from "./processes/named-pipes.ts";
import { ProcTable } from "./processes/proc-table.ts";
import { ProcessIndex } from "./processes/process-set.ts";
import { PsTable } from "./processes/ps-table.ts";
import { SocketPipes } from "./processes/socket-pipes.ts";
import { HostPorts } from "./sandbox/namespaces/host-ports.ts";
import { namespaceIsolator } from "./sandbox/namespaces/isolator.ts";
import { plainIsolator } from "./sandbox/plain/isolator.ts";
import { runtimeHandlers } from "./service.ts";
import { containerPage } from "./usage/container-series.ts";
import { readContainers } from "./usage/readings.ts";
import { Watchers } from "./change-broadcaster.ts";

/** It goes on from where the last runtime stopped, whose pods the cluster may still be routing to. */
function addressPool({ directory, node }: RuntimeLaunch): AddressPool {
  const file = join(directory, "address-turn");
  const turn = existsSync(file) ? parseInt(readFileSync(file, "utf8")) || 0 : 0;
  return new AddressPool(node.index, turn, (next) => writeFileSync(file, String(next)));
}

export async function start(deps: ServiceDeps<RuntimeLaunch>): Promise<void> {
  const { launch, clock, random, log, metrics } = deps;
  const { cluster, directory } = launch;

  // Containers never outlive their runtime, so all that an earlier one left here is dead.
  const state = join(directory, "runtime");
  if (!(await removeFolder(state))) throw new Error(`cannot remove ${state}`);
  mkdirSync(state, { recursive: true, mode: 0o700 });

  const index = new ProcessIndex(existsSync("/proc/self/stat") ? new ProcTable() : new PsTable(deps));
  const watchers = new Watchers();
  const catalog = new ImageCatalog(launch);
  const node: NodeContext = {
    clock,
    random,
    log,
    metrics,
    isolator:
      cluster.isolation === "namespaces"
        ? await namespaceIsolator(launch, (podIp) => new HostPorts(nodeIp(launch.node.index), podIp, deps))
        : await plainIsolator(cluster),
    catalog,
    pulls: new Pulls(catalog, clock, cluster.imagePullTimeMs),
    index,
    enforcer: new Enforcer(clock, index, launch.node.cpuMillis, podMemoryBytes(launch.node)),
    disk: new DiskMeter(clock, directory, state),
    pipes: process.platform === "linux" ? new NamedPipes(join(state, "pipes")) : new SocketPipes(),
    lastingFolders:
      cluster.isolation === "namespaces"
        ? { nodeRoot: join(directory, "host-paths"), provisioned: launch.volumesDirectory }
        : undefined,
    announce: (change) => watchers.announce(change),
  };
  const pods = new Pods(node, join(state, "pods"), addressPool(launch), launch.node.index);
  answerFaults(deps, node, pods);
  deps.answer("containers", () => readContainers(node, pods));
  deps.answer("object-metrics", () => containerPage(node, pods));
  const handlers = runtimeHandlers(launch.node.name, node, pods, watchers);
  await deps.rpc.serve(launch.runtime).add(RuntimeService, handlers).listen();
}
