// The labels and system information that a node reports. Its agent uses them, and so does code that must know them
// before the node exists.
import { HOSTNAME_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import type { Labels, Node } from "#kube/types";
import type { NodeConfig } from "./cluster-config.ts";

/** The host's architecture, as Go names it: `amd64`, `arm64`. */
export const HOST_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

export const OS_IMAGE = "kubedrill";

export const HOLLOW_LABEL = "kubedrill.dev/hollow";
/** The role shows in `kubectl get nodes`. */
const HOLLOW_LABELS = { [HOLLOW_LABEL]: "true", "node-role.kubernetes.io/hollow": "" };
export const HOLLOW_RUNTIME = "hollow";

/** Tells whether a Node is hollow by the runtime that its agent reports, since anyone can change a label. */
export const isHollowNode = ({ status }: Node): boolean =>
  status.nodeInfo?.containerRuntimeVersion?.startsWith(`${HOLLOW_RUNTIME}://`) ?? false;

/** Returns a node's labels. They say Linux whatever the host is, since that is what manifests select. */
export const nodeLabels = (config: NodeConfig, architecture: string): Labels => ({
  "beta.kubernetes.io/arch": architecture,
  "beta.kubernetes.io/os": "linux",
  "kubernetes.io/arch": architecture,
  "kubernetes.io/os": "linux",
  [HOSTNAME_LABEL]: config.name,
  [ZONE_LABEL]: config.zone,
  ...config.labels,
  ...(config.hollow && HOLLOW_LABELS),
});
