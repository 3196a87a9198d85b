import { createHash } from "node:crypto";
import type { Moment } from "#base/time";
import { findCondition, withCondition } from "#kube/conditions";
import { sameJson } from "#kube/meta";
import type { Draft, Labels, Node, NodeStatus } from "#kube/types";
import { podCidr, type Address } from "#protocol/names/network";
import { KUBERNETES_VERSION, type NodeConfig } from "#protocol/settings/cluster-config";
import { allocatableOf, capacityOf, resourceListOf } from "#protocol/settings/node-resources";
import { nodeLabels } from "#protocol/settings/node-traits";
import type { RuntimeTraits } from "../runtime/traits.ts";
import { conditionsOf, type NodeHealth } from "./node-conditions.ts";

/** What a node says of itself. */
export interface NodeIdentity {
  readonly config: NodeConfig;
  /** Where its agent listens. */
  readonly address: Address;
  /** As Go names it: `amd64`, `arm64`. */
  readonly architecture: string;
  readonly traits: Pick<RuntimeTraits, "name" | "osImage" | "kernelVersion">;
}

export const labelsOf = ({ config, architecture }: NodeIdentity): Labels => nodeLabels(config, architecture);

export function newNode(identity: NodeIdentity, runtimeUp: boolean, now: Moment): Draft<Node> {
  const { name, index, taints } = identity.config;
  return {
    metadata: { name, labels: labelsOf(identity) },
    spec: {
      podCIDR: podCidr(index),
      podCIDRs: [podCidr(index)],
      taints: taints.length > 0 ? [...taints] : undefined,
    },
    status: nodeStatusOf(identity, {}, { runtimeUp, pressures: [] }, now),
  };
}

/** Keeps what others added: their conditions, and extended resources, which become allocatable. */
export function nodeStatusOf(
  identity: NodeIdentity,
  stored: NodeStatus,
  health: NodeHealth,
  now: Moment,
): NodeStatus {
  const { config, address, architecture, traits } = identity;
  const capacity = { ...stored.capacity, ...resourceListOf(capacityOf(config)) };
  let { conditions } = stored;
  for (const condition of conditionsOf(health)) {
    conditions = withCondition(conditions, { ...condition, lastHeartbeatTime: now.timestamp }, now.timestamp);
  }
  const machineID = createHash("sha256").update(config.name).digest("hex").slice(0, 32);
  return {
    ...stored,
    capacity,
    allocatable: { ...capacity, ...resourceListOf(allocatableOf(config)) },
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
      kernelVersion: traits.kernelVersion,
      osImage: traits.osImage,
      containerRuntimeVersion: `${traits.name}://${KUBERNETES_VERSION.slice(1)}`,
      kubeletVersion: KUBERNETES_VERSION,
      kubeProxyVersion: "",
      operatingSystem: "linux",
      architecture,
    },
  };
}

export function sameExceptHeartbeats(a: NodeStatus, b: NodeStatus): boolean {
  const timeless = (status: NodeStatus): NodeStatus => ({
    ...status,
    conditions: status.conditions?.map(({ lastHeartbeatTime, ...condition }) => condition),
  });
  return sameJson(timeless(a), timeless(b));
}

export const lastReportOf = ({ status }: Node): string | undefined =>
  findCondition(status.conditions, "Ready")?.lastHeartbeatTime;
