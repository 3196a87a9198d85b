import { findCondition } from "#kube/conditions";
import { isTerminating, sameJson } from "#kube/meta";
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
  /** Equal for the pods that no affinity or spread rule can tell apart. */
  readonly classKey: string;
}

export const ANY_ADDRESS = "0.0.0.0";
const NON_ZERO_REQUESTS: Amounts = { cpu: 100, memory: 200 * 2 ** 20 };

type Demands = Pick<PodInfo, "requests" | "nonZeroRequests" | "hostPorts">;

export const hasPodAffinity = ({ pod: { spec } }: PodInfo): boolean =>
  Boolean(spec.affinity?.podAffinity ?? spec.affinity?.podAntiAffinity);

export const podInfoOf = (pod: Pod): PodInfo => podInfoLike(pod, undefined);

/** Takes over the values of a similar pod, such as an earlier version or another replica, wherever they still hold. */
export function podInfoLike(pod: Pod, similar: PodInfo | undefined): PodInfo {
  const { requests, nonZeroRequests, hostPorts } =
    similar && sameDemands(pod, similar.pod) ? similar : demandsOf(withHeldRequests(pod));
  const traits = classTraitsOf(pod);
  return {
    pod,
    uid: pod.metadata.uid,
    namespace: pod.metadata.namespace ?? "",
    priority: pod.spec.priority ?? 0,
    requests,
    nonZeroRequests,
    hostPorts,
    claimKeys: claimKeysOf(pod),
    classKey:
      similar && sameJson(traits, classTraitsOf(similar.pod)) ? similar.classKey : JSON.stringify(traits),
  };
}

const classTraitsOf = (pod: Pod): unknown[] => [
  pod.metadata.namespace,
  pod.metadata.labels,
  isTerminating(pod),
  pod.spec.affinity?.podAffinity,
  pod.spec.affinity?.podAntiAffinity,
];

const demandsOf = (spec: PodSpec): Demands => ({
  requests: podAmounts(spec, "requests"),
  nonZeroRequests: podAmounts(spec, "requests", NON_ZERO_REQUESTS),
  hostPorts: longRunningContainers(spec)
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostIP, hostPort, protocol = "TCP" }) =>
      hostPort ? [{ ip: hostIP || ANY_ADDRESS, protocol, port: hostPort }] : [],
    ),
});

const sameContainerDemands = (a: readonly Container[] = [], b: readonly Container[] = []): boolean =>
  a.length === b.length &&
  a.every(
    ({ resources, ports, restartPolicy }, index) =>
      sameJson(resources, b[index]?.resources) &&
      sameJson(ports, b[index]?.ports) &&
      restartPolicy === b[index]?.restartPolicy,
  );

const sameDemands = (a: Pod, b: Pod): boolean =>
  !wasEdited(a) &&
  !wasEdited(b) &&
  sameContainerDemands(a.spec.containers, b.spec.containers) &&
  sameContainerDemands(a.spec.initContainers, b.spec.initContainers) &&
  sameJson(a.spec.resources, b.spec.resources) &&
  sameJson(a.spec.overhead, b.spec.overhead);

/** The requests in a pod's spec and in its status can differ only after the spec was edited. */
const wasEdited = ({ metadata }: Pod): boolean => metadata.generation !== 1;

/**
 * The spec with the requests that the pod holds. During a resize a container holds the larger of its old and new
 * size, unless the new one is infeasible.
 */
function withHeldRequests(pod: Pod): PodSpec {
  const { spec, status } = pod;
  if (!wasEdited(pod)) return spec;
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
