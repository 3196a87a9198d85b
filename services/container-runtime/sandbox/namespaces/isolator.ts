// The isolator that uses Linux namespaces: each pod has its own network, and each container its own processes and
// root.
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Clock } from "#base/clock";
import { hasIdRange } from "#host/host-ids";
import { formatIdMap, ownerOnDisk, rangeMappings } from "#host/id-map";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { podGatewayIp } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import { hostCapsOf } from "#protocol/settings/node-resources";
import type { Environment } from "../../images/program.ts";
import { impliedFoldersFor } from "../../images/usr-local.ts";
import { removeFolder } from "../../files/remove-folder.ts";
import type { Pipes } from "../../processes/pipes.ts";
import { connectTo } from "../connect-to.ts";
import type {
  IgnoredField,
  Isolator,
  LaunchRequest,
  RunningProgram,
  Sandbox,
  SandboxRequest,
} from "../sandbox.ts";
import { DEFAULT_HOME } from "./accounts.ts";
import { makeBaseImages } from "./base-image.ts";
import { findCgroupView, plainView, type CgroupView } from "./cgroup-view.ts";
import type { PodFiles } from "./container-root.ts";
import { Crun } from "./crun.ts";
import type { PodHostPorts } from "./host-ports.ts";
import { launchContainer, type NodeContext } from "./launch.ts";
import { PodLocalhost } from "./localhost.ts";
import { MemoryMounts, type MemoryMount } from "./memory-mounts.ts";
import { PodLinks, prepareNodeNetwork } from "./network.ts";
import { prepareScratch, SCRATCH } from "./node-scratch.ts";
import { SharedNamespaces } from "./pod-namespaces.ts";
import { SpareNamespaces } from "./spare-namespaces.ts";
import { openConsoleSocket } from "./terminal.ts";

interface IsolatorLaunch extends Pick<RuntimeLaunch, "directory" | "hidden" | "busybox" | "crun"> {
  readonly node: Pick<NodeConfig, "index" | "resources">;
  readonly cluster: Pick<ClusterConfig, "images">;
}

interface IsolatorDeps extends Pick<Isolator, "volumePlugins"> {
  readonly clock: Clock;
  readonly pipes: Pipes;
  readonly hostPortsFor: (podIp: string) => PodHostPorts;
}

/** The files that the kubelet manages for a pod. For /etc/hosts, see pkg/kubelet/kubelet_pods.go. */
function textsFor(spec: SandboxRequest, ip: string): PodFiles["texts"] {
  const { hostname, fullHostname, resolvConf, extraHosts } = spec;
  // `hostname -f` prints the first name on the line.
  const names = fullHostname ? [fullHostname, fullHostname.split(".")[0]] : [hostname];
  const hosts = [
    "# Kubernetes-managed hosts file.",
    "127.0.0.1\tlocalhost",
    "::1\tlocalhost ip6-localhost ip6-loopback",
    [ip, ...names].join("\t"),
    extraHosts,
  ];
  return { "/etc/hosts": hosts.join("\n"), "/etc/hostname": `${hostname}\n`, "/etc/resolv.conf": resolvConf };
}

class NamespaceSandbox implements Sandbox {
  readonly hasOwnNetwork: boolean;
  readonly loopbackPorts = new Map<number, number>();
  private readonly cleanUps = new Set<Promise<unknown>>();
  private readonly localhost: PodLocalhost;
  private readonly texts: PodFiles["texts"];
  private sharedMemory?: MemoryMount;
  /** Holds the containers' writable layers, if the node's disk cannot. */
  private layerMemory?: MemoryMount;
  private readonly memoryVolumes = new Map<string, MemoryMount>();
  private ignored: readonly IgnoredField[] = [];

  constructor(
    private readonly folder: string,
    private readonly node: NodeContext,
    private readonly spec: SandboxRequest,
    private readonly ip: string,
    private readonly namespaces: SharedNamespaces,
    private readonly hostPorts: PodHostPorts,
  ) {
    this.hasOwnNetwork = !spec.hostNetwork;
    this.localhost = new PodLocalhost(namespaces);
    this.texts = textsFor(spec, ip);
  }

  async create(): Promise<void> {
    const { sysctls, portMappings } = this.spec;
    const { memory, hasLayersOnDisk, layerMemoryBytes, cgroupView } = this.node;
    // On a node's first pod, this takes some milliseconds, which can pass beside the rest.
    void cgroupView();
    this.sharedMemory = await memory.sharedMemory();
    if (!hasLayersOnDisk)
      this.layerMemory = await memory.ofSize(layerMemoryBytes, "kubedrill-maxLayerMemory");
    await this.namespaces.assign(this.spec);
    this.ignored = await this.namespaces.setSysctls(sysctls);
    await this.hostPorts.open(portMappings);
  }

  prepareContainer([first]: readonly number[]): Promise<Environment> {
    return Promise.resolve({ HOME: DEFAULT_HOME, ...(first !== undefined && { PORT: String(first) }) });
  }

  async launch(request: LaunchRequest): Promise<RunningProgram> {
    if (!this.sharedMemory) throw new Error("the sandbox has not been created");
    const name = request.id.slice(0, 12);
    const folder = join(this.folder, name);
    const layers = this.layerMemory ? join(this.layerMemory.folder, name) : join(request.folder, "layers");
    const files = { texts: this.texts, sharedMemory: this.sharedMemory.folder };
    const pod = { files, layers, namespaces: this.namespaces.files, ids: this.spec.ids };
    const removeFiles = (): Promise<unknown> => Promise.all([folder, layers].map(removeFolder));
    try {
      const running = await launchContainer(folder, this.node, pod, request);
      const cleanUp = running.exitCode.then(removeFiles).finally(() => this.cleanUps.delete(cleanUp));
      this.cleanUps.add(cleanUp);
      return { ...running, ignored: [...this.ignored, ...(running.ignored ?? [])] };
    } catch (error) {
      await removeFiles();
      throw error;
    }
  }

  async memoryVolume(name: string, bytes: number): Promise<string> {
    const mount = this.memoryVolumes.get(name) ?? (await this.node.memory.ofSize(bytes));
    this.memoryVolumes.set(name, mount);
    return mount.folder;
  }

  dial(port: number, at: "localhost" | "pod-ip"): Promise<Socket> {
    return at === "localhost" ? this.localhost.dial(port) : connectTo(this.ip, port);
  }

  async close(): Promise<void> {
    this.localhost.close();
    await Promise.all([this.hostPorts.close(), this.namespaces.close(), ...this.cleanUps]);
    const inMemory = [this.sharedMemory, this.layerMemory, ...this.memoryVolumes.values()];
    this.sharedMemory = undefined;
    this.layerMemory = undefined;
    this.memoryVolumes.clear();
    await Promise.all([removeFolder(this.folder), ...inMemory.flatMap((mount) => mount?.release() ?? [])]);
  }
}

/** Starts the searches that the first mapped program would otherwise wait for. */
async function prepareForMappedPrograms(
  { bases, hasIdRange }: NodeContext,
  rules: ClusterConfig["images"],
): Promise<void> {
  const mapped = rules.filter(({ command }) => command);
  if (mapped.length === 0) return;
  const folders = mapped.flatMap(({ directory, mounts = [] }) => [directory ?? [], mounts].flat());
  const readsAsHostUser = !hasIdRange || (await bases.privateFiles.firstAmong(folders)) !== undefined;
  await bases.imageFor({ needsUsrLocal: true, readsAsHostUser });
}

export async function namespaceIsolator(
  launch: IsolatorLaunch,
  { clock, pipes, hostPortsFor, volumePlugins }: IsolatorDeps,
): Promise<Isolator> {
  if (launch.crun === undefined) throw new Error("the runtime was given no crun");
  // Containers with other ids must be able to read what the runtime makes for them.
  process.umask(0o022);
  const secrets = [homedir(), launch.directory, ...(launch.hidden ?? [])];
  const [{ nullDevice, hasLayersOnDisk }] = await Promise.all([
    prepareScratch(launch.directory),
    prepareNodeNetwork(),
  ]);
  const bases = await makeBaseImages(join(SCRATCH, "base"), secrets, dirname(launch.directory));
  const crun = new Crun(launch.crun, join(SCRATCH, "crun"), pipes, nullDevice, bases.mounts);
  const root = hasIdRange() ? ownerOnDisk(0) : 0;
  let view: Promise<CgroupView> | undefined;
  const node: NodeContext = {
    crun,
    bases,
    hasLayersOnDisk,
    layerMemoryBytes: hostCapsOf(launch.node).layerMemoryBytes,
    hasIdRange: hasIdRange(),
    memory: new MemoryMounts(join(SCRATCH, "memory"), { uid: root, gid: root }),
    cgroupView: () => (view ??= findCgroupView(join(SCRATCH, "cgroups")).catch(() => plainView)),
  };
  // A failure is reported when a mapped program starts.
  prepareForMappedPrograms(node, launch.cluster.images).catch(() => {});
  const tools = { links: new PodLinks(podGatewayIp(launch.node.index), clock), busybox: launch.busybox };
  const spare = new SpareNamespaces((plan) => new SharedNamespaces(plan, tools));
  const idMapOf = (ids: readonly number[]): string | undefined =>
    node.hasIdRange ? formatIdMap(rangeMappings(ids)) : undefined;
  let made = 0;
  return {
    volumePlugins,
    hasFileOwners: node.hasIdRange,
    openTerminal: (size) => openConsoleSocket(join(SCRATCH, `console-${++made}`), size),
    prepareSandbox(ip): void {
      spare.prepare({ ip, idMap: idMapOf([]) });
      node.memory.preallocate();
      void node.cgroupView();
      // Every mapped program is shown these, once they have been searched. A failure is reported when one starts.
      if (launch.cluster.images.some(({ command }) => command))
        for (const folder of impliedFoldersFor(["any"])) bases.privateIn(folder).catch(() => {});
    },
    async createSandbox(spec, ip): Promise<Sandbox> {
      const folder = join(SCRATCH, "pods", String(++made));
      const namespaces = await spare.take({
        ip: spec.hostNetwork ? undefined : ip,
        idMap: idMapOf(spec.ids),
      });
      const sandbox = new NamespaceSandbox(folder, node, spec, ip, namespaces, hostPortsFor(ip));
      try {
        await sandbox.create();
      } catch (error) {
        await sandbox.close();
        throw error;
      }
      return sandbox;
    },
  };
}
