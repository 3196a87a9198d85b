import { findCondition } from "#kube/conditions";
import { amountsOf, maxAmounts, podAmounts, type Amounts } from "#kube/pod-resources";
import { containerStatusesOf, longRunningContainers } from "#kube/pods";
import { fromMillis, fromUnits } from "#kube/quantity";
import type { Container, Pod, PodSpec } from "#kube/types";
import { claimKeysOf } from "#kube/volumes";

export interface HostPort {
  readonly ip: string;
  readonly protocol: string;
  readonly port: number;
}

/** A pod, with the values that scheduling needs computed once. */
export interface PodInfo {
  readonly pod: Pod;
  readonly uid: string;
  readonly namespace: string;
  readonly priority: number;
  readonly requests: Amounts;
  /** The requests, with a default for containers that state none, so that such pods spread out too. */
  readonly nonZeroRequests: Amounts;
  readonly hostPorts: readonly HostPort[];
  readonly claimKeys: readonly string[];
}

export const ANY_ADDRESS = "0.0.0.0";
const NON_ZERO_REQUESTS: Amounts = { cpu: 100, memory: 200 * 2 ** 20 };

export function podInfoOf(pod: Pod): PodInfo {
  const spec = withHeldRequests(pod);
  return {
    pod,
    uid: pod.metadata.uid,
    namespace: pod.metadata.namespace ?? "",
    priority: spec.priority ?? 0,
    requests: podAmounts(spec, "requests"),
    nonZeroRequests: podAmounts(spec, "requests", NON_ZERO_REQUESTS),
    claimKeys: claimKeysOf(pod),
    hostPorts: longRunningContainers(spec)
      .flatMap(({ ports = [] }) => ports)
      .flatMap(({ hostIP, hostPort, protocol = "TCP" }) =>
        hostPort ? [{ ip: hostIP || ANY_ADDRESS, protocol, port: hostPort }] : [],
      ),
  };
}

/**
 * The spec with the requests that the pod holds. During a resize a container holds the larger of its old and new
 * size, unless the new one is infeasible.
 */
function withHeldRequests({ spec, status, metadata }: Pod): PodSpec {
  // The spec and the status can differ only after the spec was edited.
  if (metadata.generation === 1) return spec;
  const statuses = containerStatusesOf({ status });
  const infeasible = findCondition(status.conditions, "PodResizePending")?.reason === "Infeasible";
  const held = (container: Container): Container => {
    const { resources, allocatedResources } = statuses.find(({ name }) => name === container.name) ?? {};
    if (!resources) return container;
    const lists = [resources.requests, allocatedResources, infeasible ? {} : container.resources?.requests];
    const amounts = Object.entries(lists.map((list) => amountsOf(list)).reduce(maxAmounts));
    const requests = Object.fromEntries(
      amounts.map(([name, amount]) => [name, name === "cpu" ? fromMillis(amount) : fromUnits(amount)]),
    );
    return { ...container, resources: { requests } };
  };
  return { ...spec, initContainers: spec.initContainers?.map(held), containers: spec.containers.map(held) };
}
