// A node, with the values that scheduling needs computed once.
// Upstream: pkg/scheduler/framework/types.go.
import { amountsOf, type Amounts } from "#kube/pod-resources";
import type { Labels, Node, Taint } from "#kube/types";
import type { PodInfo } from "./pod-info.ts";

/** The pods on one node, and the sum of their requests. */
export class NodeAllocation {
  readonly pods = new Map<string, PodInfo>();
  readonly podsWithHostPorts = new Set<PodInfo>();
  readonly requests: Amounts = { cpu: 0, memory: 0 };
  readonly nonZeroRequests: Amounts = { cpu: 0, memory: 0 };

  add(pod: PodInfo): void {
    this.pods.set(pod.uid, pod);
    if (pod.hostPorts.length > 0) this.podsWithHostPorts.add(pod);
    this.count(pod, 1);
  }

  remove(pod: PodInfo): void {
    this.pods.delete(pod.uid);
    this.podsWithHostPorts.delete(pod);
    this.count(pod, -1);
  }

  /** Takes a newer version of a pod, which has the same requests and ports. */
  replace(before: PodInfo, after: PodInfo): void {
    this.pods.set(after.uid, after);
    if (this.podsWithHostPorts.delete(before)) this.podsWithHostPorts.add(after);
  }

  copy(): NodeAllocation {
    const copy = new NodeAllocation();
    for (const pod of this.pods.values()) copy.add(pod);
    return copy;
  }

  private count(pod: PodInfo, sign: 1 | -1): void {
    for (const side of ["requests", "nonZeroRequests"] as const) {
      for (const [name, amount] of Object.entries(pod[side])) {
        this[side][name] = (this[side][name] ?? 0) + sign * amount;
      }
    }
  }
}

export interface NodeInfo {
  readonly name: string;
  readonly node: Node;
  readonly labels: ReadonlyMap<string, string>;
  readonly taints: readonly Taint[];
  readonly allocatable: Amounts;
  /** The size in bytes of each image that the node holds, under each of the image's names. */
  readonly images: ReadonlyMap<string, number>;
  readonly allocation: NodeAllocation;
}

export function nodeInfoOf(node: Node, allocation = new NodeAllocation()): NodeInfo {
  const labels: Labels = node.metadata.labels ?? {};
  const images = node.status.images ?? [];
  return {
    name: node.metadata.name,
    node,
    labels: new Map(Object.entries(labels)),
    taints: node.spec.taints ?? [],
    allocatable: amountsOf(node.status.allocatable),
    images: new Map(
      images.flatMap(({ names = [], sizeBytes = 0 }) => names.map((name) => [name, sizeBytes])),
    ),
    allocation,
  };
}
