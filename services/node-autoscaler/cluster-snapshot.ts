// A copy of the cluster on which pods and nodes can be tried out, with the scheduler's own filters.
// Upstream: cluster-autoscaler/simulator/clustersnapshot/clustersnapshot.go.
import { matchesRequiredNodeAffinity } from "#kube/node-affinity";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isDaemonPod, isPodFinished } from "#kube/pods";
import { NOT_READY_TAINT, tolerates } from "#kube/taints";
import type { DaemonSet, Node, Pod, StoredMeta } from "#kube/types";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { allocatableOf, resourceListOf } from "#protocol/settings/node-resources";
import { HOST_ARCHITECTURE, nodeLabels } from "#protocol/settings/node-traits";
import { PodFilters } from "#scheduling/pod-filters";
import { ClusterState } from "#scheduling/state/cluster-state";
import type { NodeInfo } from "#scheduling/state/node-info";
import { podInfoOf, type PodInfo } from "#scheduling/state/pod-info";
import type { ScanObservation } from "./observation.ts";

const EXPENDABLE_BELOW_PRIORITY = -10;
/** The time after its creation for which a node can count as still starting. */
const STARTUP_MS = 120_000;

/** Whether the pod's priority is so low that it neither triggers a scale-up nor blocks a scale-down. */
export const isExpendable = ({ spec }: Pod): boolean => (spec.priority ?? 0) < EXPENDABLE_BELOW_PRIORITY;

/** Whether the node is new and Ready, but still has the not-ready taint that every Node is created with. */
export const isStarting = (node: Node, nowMs: number): boolean =>
  nowMs - Date.parse(node.metadata.creationTimestamp) < STARTUP_MS &&
  isNodeReady(node) &&
  hasTaint(node, NOT_READY_TAINT);

const templateMeta = (name: string): StoredMeta => ({
  name,
  uid: name,
  resourceVersion: "",
  creationTimestamp: "",
});

export const templateNode = (config: NodeConfig): Node => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { ...templateMeta(config.name), labels: nodeLabels(config, HOST_ARCHITECTURE) },
  spec: { taints: [...config.taints] },
  status: { allocatable: resourceListOf(allocatableOf(config)) },
});

function daemonPodOn(node: Node, { metadata, spec: { template } }: DaemonSet): Pod[] {
  const { spec } = template;
  const barred = node.spec.taints?.some(
    (taint) => taint.effect !== "PreferNoSchedule" && !tolerates(spec?.tolerations, taint),
  );
  if (!spec || barred || !matchesRequiredNodeAffinity(spec, node)) return [];
  // A pod's missing request defaults to its limit; a template's does not.
  const containers = spec.containers.map(({ resources = {}, ...container }) => ({
    ...container,
    resources: { ...resources, requests: { ...resources.limits, ...resources.requests } },
  }));
  const identity = templateMeta(`${metadata.uid}/${node.metadata.name}`);
  const meta = { ...identity, namespace: metadata.namespace, labels: template.metadata?.labels };
  return [{ apiVersion: "v1", kind: "Pod", metadata: meta, spec: { ...spec, containers }, status: {} }];
}

export class ClusterSnapshot {
  readonly state: ClusterState;

  /** Builds the snapshot. The `upcoming` nodes count as present already. */
  constructor(
    private readonly observed: ScanObservation,
    upcoming: readonly NodeConfig[],
  ) {
    this.state = new ClusterState(observed.lookups);
    for (const node of observed.nodes) this.state.setNode(node);
    for (const pod of observed.pods) {
      const nodeName = pod.spec.nodeName ?? pod.status.nominatedNodeName;
      if (!nodeName || !this.state.node(nodeName) || isPodFinished(pod) || isExpendable(pod)) continue;
      this.state.place(podInfoOf(pod), nodeName);
    }
    for (const config of upcoming) {
      for (const { uid, pod } of this.podsOn(config.name)) if (isDaemonPod(pod)) this.state.unplace(uid);
      this.addNode(config);
    }
  }

  podsOn(name: string): PodInfo[] {
    return [...(this.state.node(name)?.allocation.pods.values() ?? [])];
  }

  /** Adds a template node, with the DaemonSet pods that it would get. */
  addNode(config: NodeConfig): NodeInfo {
    const node = templateNode(config);
    const info = this.state.setNode(node);
    for (const pod of this.observed.daemonSets.flatMap((set) => daemonPodOn(node, set))) {
      this.state.place(podInfoOf(pod), config.name);
    }
    return info;
  }

  removeNode(name: string): void {
    for (const { uid } of this.podsOn(name)) this.state.unplace(uid);
    this.state.removeNode(name);
  }

  /** The reasons why the pod does not fit on the node; undefined if it does. */
  refusal(pod: PodInfo, node: NodeInfo): readonly string[] | undefined {
    return new PodFilters(pod, this.state).check(node)?.reasons;
  }

  /** Places the pod on the first of these nodes that it fits, and returns that node's name. */
  place(pod: PodInfo, among: readonly NodeInfo[] = this.state.nodes): string | undefined {
    const filters = new PodFilters(pod, this.state);
    const name = among.find((node) => !filters.check(node))?.name;
    if (name !== undefined) this.state.place(pod, name);
    return name;
  }
}

/** A copy of the pod without its node, as its replacement would be. */
export const unbound = ({ pod }: PodInfo): PodInfo =>
  podInfoOf({ ...pod, spec: { ...pod.spec, nodeName: undefined } });
