// The isolation modes, and what each consists of. No other code decides anything by a mode's name.

export const ISOLATION_NAMES = ["namespaces", "none"] as const;

export type Isolation = (typeof ISOLATION_NAMES)[number];

/** The capabilities of a cluster. Shared code asks for the one that it needs. */
export interface Capabilities {
  /** Containers have their own root file systems, so volume mounts, `workingDir` and a read-only root take effect. */
  readonly hasContainerRoots: boolean;
  /** A container cannot touch the user's files or processes, so a manifest's own command is safe to run. */
  readonly canConfineContainers: boolean;
  /** The cluster's network is apart from the host's, and connections cross between them through the relay. */
  readonly hasPrivateNetwork: boolean;
  /** Pods can find Services by name. */
  readonly hasClusterDns: boolean;
  /** A container's `hostPort` is opened on its node's address. */
  readonly canOpenHostPorts: boolean;
  /** A node's link can be taken down, so that the kernel drops its packets. Otherwise the proxy must drop them. */
  readonly canUnplugNodes: boolean;
  /** nftables works in the cluster's network, so Services are rules in the kernel and not sockets of the proxy. */
  readonly hasKernelRules: boolean;
}

/** The implementations that make up a mode. A process looks up the one that it needs once, as it starts. */
export interface IsolationMode {
  /** The supervisor's `Machines`: where the components' processes run. */
  readonly machines: "namespaces" | "plain";
  /** The container runtime's `Isolator`: how containers are started. */
  readonly isolator: "namespaces" | "plain";
  /** The `PodNetwork`: how pods and Services are reached. */
  readonly podNetwork: "routed" | "loopback";
  /** The capabilities that follow from the mode alone. */
  readonly capabilities: Omit<Capabilities, "hasKernelRules">;
}

const MODES: Readonly<Record<Isolation, IsolationMode>> = {
  namespaces: {
    machines: "namespaces",
    isolator: "namespaces",
    podNetwork: "routed",
    capabilities: {
      hasContainerRoots: true,
      canConfineContainers: true,
      hasPrivateNetwork: true,
      hasClusterDns: true,
      canOpenHostPorts: true,
      canUnplugNodes: true,
    },
  },
  none: {
    machines: "plain",
    isolator: "plain",
    podNetwork: "loopback",
    capabilities: {
      hasContainerRoots: false,
      canConfineContainers: false,
      hasPrivateNetwork: false,
      hasClusterDns: false,
      canOpenHostPorts: false,
      canUnplugNodes: false,
    },
  },
};

export const isolationModeOf = ({ isolation }: { readonly isolation: Isolation }): IsolationMode =>
  MODES[isolation];

export const capabilitiesOf = (cluster: {
  readonly isolation: Isolation;
  readonly netfilter?: object;
}): Capabilities => ({
  ...isolationModeOf(cluster).capabilities,
  hasKernelRules: cluster.netfilter !== undefined,
});

/** Whether a manifest's own commands may run: they are confined, or the user has allowed them on the host. */
export const allowsManifestCommands = (cluster: {
  readonly isolation: Isolation;
  readonly allowHostCommands: boolean;
}): boolean => capabilitiesOf(cluster).canConfineContainers || cluster.allowHostCommands;

/** Reads a mode's name from text that no schema has checked, such as the supervisor's status. */
export function parseIsolation(text: string): Isolation {
  const isolation = ISOLATION_NAMES.find((name) => name === text);
  if (!isolation) throw new Error(`unknown isolation mode ${JSON.stringify(text)}`);
  return isolation;
}
