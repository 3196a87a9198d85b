import { createHash } from "node:crypto";
import { KUBERNETES_VERSION, type NodeConfig } from "#cluster/config";
import { podCidr, type Address } from "#cluster/network";
import type { Moment } from "#kit/time";
import { findCondition, withCondition } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import { HOSTNAME_LABEL, ZONE_LABEL } from "#kube/node-affinity";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { Draft, Labels, Node, NodeCondition, NodeStatus, ResourceList } from "#kube/types";

/** What a node says of itself. */
export interface NodeIdentity {
  readonly config: NodeConfig;
  /** Where its agent listens. */
  readonly address: Address;
  /** As Go names it: `amd64`, `arm64`. */
  readonly architecture: string;
  readonly kernelVersion: string;
}

/** Scheduled, but not enforced. */
const DISK = "100Gi";

const NO_PRESSURE: readonly NodeCondition[] = [
  ["MemoryPressure", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
  ["DiskPressure", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
  ["PIDPressure", "KubeletHasSufficientPID", "kubelet has sufficient PID available"],
].map(([type = "", reason, message]) => ({ type, status: "False", reason, message }));

const READY = {
  type: "Ready",
  status: "True",
  reason: "KubeletReady",
  message: "kubelet is posting ready status",
};
const RUNTIME_DOWN = {
  type: "Ready",
  status: "False",
  reason: "KubeletNotReady",
  message: "container runtime is down",
};

/** Pods see Linux whatever the host is, since that is what manifests select. */
export const labelsOf = ({ config, architecture }: NodeIdentity): Labels => ({
  "beta.kubernetes.io/arch": architecture,
  "beta.kubernetes.io/os": "linux",
  "kubernetes.io/arch": architecture,
  "kubernetes.io/os": "linux",
  [HOSTNAME_LABEL]: config.name,
  [ZONE_LABEL]: config.zone,
  ...config.labels,
});

export function newNode(identity: NodeIdentity, runtimeUp: boolean, now: Moment): Draft<Node> {
  const { name, index, taints } = identity.config;
  return {
    metadata: { name, labels: labelsOf(identity) },
    spec: {
      podCIDR: podCidr(index),
      podCIDRs: [podCidr(index)],
      taints: taints.length > 0 ? [...taints] : undefined,
    },
    status: nodeStatusOf(identity, {}, runtimeUp, now),
  };
}

/** Keeps what others added: their conditions, and extended resources, which become allocatable. */
export function nodeStatusOf(
  identity: NodeIdentity,
  stored: NodeStatus,
  runtimeUp: boolean,
  now: Moment,
): NodeStatus {
  const { config, address, architecture, kernelVersion } = identity;
  const capacity: ResourceList = {
    ...stored.capacity,
    cpu: fromMillis(config.cpuMillis),
    memory: fromUnits(config.memoryBytes),
    "ephemeral-storage": DISK,
    pods: fromUnits(config.maxPods, "decimal"),
  };
  let { conditions } = stored;
  for (const condition of [...NO_PRESSURE, runtimeUp ? READY : RUNTIME_DOWN]) {
    conditions = withCondition(conditions, { ...condition, lastHeartbeatTime: now.timestamp }, now.timestamp);
  }
  const machineID = createHash("sha256").update(config.name).digest("hex").slice(0, 32);
  return {
    ...stored,
    capacity,
    allocatable: capacity,
    conditions,
    addresses: [
      { type: "InternalIP", address: address.host },
      { type: "Hostname", address: config.name },
    ],
    daemonEndpoints: { kubeletEndpoint: { Port: address.port } },
    nodeInfo: {
      machineID,
      systemUUID: machineID,
      bootID: "",
      kernelVersion,
      osImage: "kubedrill",
      containerRuntimeVersion: `kubedrill://${KUBERNETES_VERSION.slice(1)}`,
      kubeletVersion: KUBERNETES_VERSION,
      kubeProxyVersion: "",
      operatingSystem: "linux",
      architecture,
    },
  };
}

export function sameButForHeartbeats(a: NodeStatus, b: NodeStatus): boolean {
  const timeless = (status: NodeStatus): NodeStatus => ({
    ...status,
    conditions: status.conditions?.map(({ lastHeartbeatTime, ...condition }) => condition),
  });
  return sameJson(timeless(a), timeless(b));
}

export const lastReportOf = ({ status }: Node): string | undefined =>
  findCondition(status.conditions, "Ready")?.lastHeartbeatTime;
