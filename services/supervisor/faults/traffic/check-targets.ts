// Refuses a fault on traffic whose target does not exist, or has no packets of its own.
import { UserError } from "#base/errors";
import type { KubeApi } from "#driver/kube-api";
import { identityOf, targetMeans } from "#faults/pod-targets";
import { formatTarget, type ObjectKind, type ObjectTarget } from "#faults/targets";
import { ignoreNotFound } from "#kube/api-error";
import { isPodFinished } from "#kube/pods";
import * as resources from "#kube/resources";
import type { KubeObject, Labels, Pod, Service } from "#kube/types";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { resolveTarget } from "../targets.ts";

const RESOURCES: Partial<Record<ObjectKind, resources.Resource<KubeObject>>> = {
  Service: resources.services,
  Deployment: resources.deployments,
  StatefulSet: resources.statefulSets,
  DaemonSet: resources.daemonSets,
  Pod: resources.pods,
};

export function checkNodeTarget(target: string, nodes: readonly NodeConfig[]): void {
  const named = resolveTarget(target, { nodes, components: [], leaderOf: () => [] }).nodes;
  if (!named.some((node) => nodeKindOf(node).isReachable))
    throw new UserError(`${target} is hollow, and hollow nodes send and receive no packets`);
}

/** Gives the selector of a target that is a Service. */
export async function checkPodTarget(
  target: ObjectTarget,
  nodes: readonly NodeConfig[],
  api: KubeApi,
): Promise<Labels | undefined> {
  const [name, resource] = [formatTarget(target), RESOURCES[target.kind]];
  const object = resource && (await api.get(resource, target).catch(ignoreNotFound));
  if (!object)
    throw new UserError(`there is no ${target.kind} ${target.name} in namespace ${target.namespace}`);
  const selector = target.kind === "Service" ? ((object as Service).spec.selector ?? {}) : undefined;
  if (selector && Object.keys(selector).length === 0)
    throw new UserError(`${name} has no selector, so it names no pods`);

  const placed = (await api.list(resources.pods, target.namespace)).filter(
    (pod) =>
      pod.spec.nodeName && !isPodFinished(pod) && targetMeans(target, identityOf(pod.metadata), selector),
  );
  const hollow = new Set(nodes.flatMap((node) => (nodeKindOf(node).isReachable ? [] : node.name)));
  const isHollow = ({ spec }: Pod): boolean => hollow.has(spec.nodeName ?? "");
  if (placed.length === 0 || placed.some((pod) => !isHollow(pod) && !pod.spec.hostNetwork)) return selector;
  throw new UserError(
    placed.every(isHollow)
      ? `${name} has only hollow pods, which send and receive no packets`
      : `${name} uses hostNetwork, so its packets cannot be told from its node's; name the node, with --from`,
  );
}
