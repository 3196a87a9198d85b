import type { NodeConfig } from "../settings/cluster-config.ts";

/** Tells a process of the control plane where a booted node's network namespace is. */
export interface NodeNetwork {
  readonly node: NodeConfig;
  /** The node's first process, as the control plane's /proc lists it. It differs at each boot. */
  readonly pid: number;
}
