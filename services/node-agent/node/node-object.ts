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

/** The facts that an agent reports about its node. */
export interface NodeIdentity {
  readonly config: NodeConfig;
  /** The address that the agent listens on. */
  readonly address: Address;
  /** The CPU architecture, as Go names it: `amd64` or `arm64`. */
  readonly architecture: string;
  readonly traits: Pick<RuntimeTraits, "name" | "osImage" | "kernelVersion">;
}

/** A real controller manager attaches volumes only to a node that has this. */
export const NODE_ANNOTATIONS = { "volumes.kubernetes.io/controller-managed-attach-detach": "true" };

export const labelsOf = ({ config, architecture }: NodeIdentity): Labels => nodeLabels(config, architecture);

export function newNode(identity: NodeIdentity, runtimeUp: boolean, now: Moment): Draft<Node> {
  const { name, index, taints } = identity.config;
  return {
    metadata: { name, labels: labelsOf(identity), annotations: NODE_ANNOTATIONS },
    spec: {
      podCIDR: podCidr(index),
      podCIDRs: [podCidr(index)],
      taints: taints.length > 0 ? [...taints] : undefined,
    },
    status: nodeStatusOf(identity, {}, { runtimeUp, pressures: [] }, now),
  };
}

/**
 * Builds a Node's status over the stored one. Conditions that others added are kept, and so are extended resources,
 * which also become allocatable.
 */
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
  const withoutHeartbeats = (status: NodeStatus): NodeStatus => ({
    ...status,
    conditions: status.conditions?.map(({ lastHeartbeatTime, ...condition }) => condition),
  });
  return sameJson(withoutHeartbeats(a), withoutHeartbeats(b));
}

export const lastReportOf = ({ status }: Node): string | undefined =>
  findCondition(status.conditions, "Ready")?.lastHeartbeatTime;
