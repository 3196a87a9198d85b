// What a node will say of itself, for its agent and for whoever must know before it exists.
import { HOSTNAME_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import type { Labels } from "#kube/types";
import type { NodeConfig } from "./config.ts";

/** As Go names it: `amd64`, `arm64`. */
export const HOST_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

export const OS_IMAGE = "kubedrill";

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
