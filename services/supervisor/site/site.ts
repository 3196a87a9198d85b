import type { Address } from "#protocol/names/network";
import type { NodeConfig } from "#protocol/settings/cluster-config";

/** Somewhere to run a process. */
export interface Place {
  /** What goes before a command to run it here. Builds the place first if it is not there. */
  commandPrefix(): Promise<readonly string[]>;
  /** The command's own id, from that of the process that was spawned. Undefined until it has one. */
  commandPid(spawnedPid: number): number | undefined;
}

export interface Machine extends Place {
  /** Absent where a node has no network of its own. An unplugged one drops packets. */
  readonly uplink?: { setPlugged(plugged: boolean): Promise<void> };
  /** Like pulling the plug: what runs here ends with no goodbye. Its next command builds it anew. */
  powerOff(): Promise<void>;
}

/** Where a cluster lives: in namespaces of its own, or directly on the host. */
export interface Site {
  readonly controlPlane: Place;
  machineOf(node: NodeConfig): Machine;
  /** Where a server can listen, given where it would in a network of its own. */
  addressFor(preferred: Address, node?: NodeConfig): Promise<Address>;
  /** Frees what a node held, once it is off. */
  forget(node: NodeConfig): void;
  close(): Promise<void>;
}
