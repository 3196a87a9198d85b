// What a node will say of itself, for its agent and for whoever must know before it exists.
import { HOSTNAME_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { Labels, ResourceList } from "#kube/types";
import type { NodeConfig } from "./config.ts";

/** As Go names it: `amd64`, `arm64`. */
export const HOST_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

export const OS_IMAGE = "kubedrill";

/** Scheduled, but not enforced. */
const DISK = "100Gi";

/** Pods see Linux whatever the host is, since that is what manifests select. */
export const nodeLabels = (config: NodeConfig, architecture: string): Labels => ({
  "beta.kubernetes.io/arch": architecture,
  "beta.kubernetes.io/os": "linux",
  "kubernetes.io/arch": architecture,
  "kubernetes.io/os": "linux",
  [HOSTNAME_LABEL]: config.name,
  [ZONE_LABEL]: config.zone,
  ...config.labels,
});

export const nodeCapacity = (config: NodeConfig): ResourceList => ({
  cpu: fromMillis(config.cpuMillis),
  memory: fromUnits(config.memoryBytes),
  "ephemeral-storage": DISK,
  pods: fromUnits(config.maxPods, "decimal"),
});
