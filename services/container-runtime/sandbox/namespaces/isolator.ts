// The isolator that uses Linux namespaces: each pod has its own network, and each container its own processes and
// root.
import { mkdirSync } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { podGatewayIp } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import type { Environment } from "../../images/program.ts";
import { removeFolder } from "../../files/remove-folder.ts";
import { runTool, shell } from "../../processes/tools.ts";
import { connectTo } from "../connect-to.ts";
import { findEnvSetter, type EnvSetter } from "../env-setter.ts";
import type { Isolator, LaunchRequest, RunningProgram, Sandbox, SandboxRequest } from "../sandbox.ts";
import { CONTAINER_HOME, makeBaseImages, type BaseImages } from "./base-image.ts";
import { layOutRoot, type PodFiles } from "./container-root.ts";
import type { HostPorts } from "./host-ports.ts";
import { launchInRoot } from "./launch.ts";
import { PodLocalhost } from "./localhost.ts";
import { prepareNodeNetwork, PodNamespaces } from "./network.ts";

const SCRATCH = "/run/kubedrill";
/** The total that a node's containers may write outside their volumes. Those writes are kept in memory. */
const ROOTS_SIZE = "1g";

// A new mount drops everything that an earlier runtime left, including the namespaces of its pods.
const MOUNT_SCRATCH = `mkdir -p "$1"; umount -n -l "$1" 2>/dev/null || :
  mount -n -t tmpfs -o "size=$2,mode=700" kubedrill "$1"`;

type PodHostPorts = Pick<HostPorts, "open" | "close">;

interface IsolatorLaunch extends Pick<RuntimeLaunch, "directory" | "hidden" | "busybox"> {
  readonly node: Pick<NodeConfig, "index">;
  readonly cluster: Pick<ClusterConfig, "images">;
}

interface IsolatorDeps extends Pick<Isolator, "volumePlugins"> {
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
  readonly loopbackPorts = new Map<number, number>();
  private readonly cleanUps = new Set<Promise<unknown>>();
  private readonly localhost: PodLocalhost;

  constructor(
    private readonly folder: string,
    private readonly namespaces: PodNamespaces,
    private readonly hostPorts: PodHostPorts,
    private readonly bases: BaseImages,
    private readonly setEnv: EnvSetter,
    private readonly files: PodFiles,
    private readonly ip: string,
  ) {
    this.localhost = new PodLocalhost(namespaces.flags);
  }

  prepareContainer([first]: readonly number[]): Promise<Environment> {
    return Promise.resolve({ HOME: CONTAINER_HOME, ...(first !== undefined && { PORT: String(first) }) });
  }

  async launch(request: LaunchRequest): Promise<RunningProgram> {
    const folder = join(this.folder, request.id.slice(0, 12));
    try {
      const root = await layOutRoot(folder, this.bases, this.files, request);
      const running = await launchInRoot(
        root,
        { podFlags: this.namespaces.flags, setEnv: this.setEnv },
        request,
      );
      const cleanUp = running.exitCode
        .then(() => removeFolder(folder))
        .finally(() => this.cleanUps.delete(cleanUp));
      this.cleanUps.add(cleanUp);
      return running;
    } catch (error) {
      await removeFolder(folder);
      throw error;
    }
  }

  dial(port: number, at: "localhost" | "pod-ip"): Promise<Socket> {
    return at === "localhost" ? this.localhost.dial(port) : connectTo(this.ip, port);
  }

  async close(): Promise<void> {
    this.hostPorts.close();
    this.localhost.close();
    await Promise.all([this.namespaces.destroy(), ...this.cleanUps]);
    await removeFolder(this.folder);
  }
}

export async function namespaceIsolator(
  launch: IsolatorLaunch,
  { hostPortsFor, volumePlugins }: IsolatorDeps,
): Promise<Isolator> {
  const gateway = podGatewayIp(launch.node.index);
  const secrets = [homedir(), launch.directory, ...(launch.hidden ?? [])];
  const [bases, setEnv] = await Promise.all([
    runTool(shell(MOUNT_SCRATCH, SCRATCH, ROOTS_SIZE)).then(() =>
      makeBaseImages(join(SCRATCH, "base"), secrets, dirname(launch.directory)),
    ),
    findEnvSetter(),
    prepareNodeNetwork(),
  ]);
  // Mapped programs will need this image, so it is prepared now. A failure is reported when one of them starts.
  if (launch.cluster.images.some(({ command }) => command))
    bases.imageFor({ hasControlChannel: false, needsUsrLocal: true }).catch(() => {});
  let made = 0;
  return {
    volumePlugins,
    async createSandbox(spec, ip): Promise<Sandbox> {
      const folder = join(SCRATCH, "pods", String(++made));
      const files = { texts: textsFor(spec, ip), sharedMemory: join(folder, "shm") };
      mkdirSync(files.sharedMemory, { recursive: true });
      const namespaces = new PodNamespaces(folder, spec.hostNetwork ? undefined : { ip, gateway });
      const hostPorts = hostPortsFor(ip);
      const sandbox = new NamespaceSandbox(folder, namespaces, hostPorts, bases, setEnv, files, ip);
      try {
        await namespaces.create(spec.hostname, launch.busybox);
        await hostPorts.open(spec.portMappings);
      } catch (error) {
        await sandbox.close();
        throw error;
      }
      return sandbox;
    },
  };
}
