// What `up` does for a cluster that starts from kept data, whose objects still describe the machines of its last run.
import { TimeoutError, type Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { ClusterControl } from "#driver/cluster-control";
import type { KubeApi } from "#driver/kube-api";
import { nodesTakePods } from "#driver/readiness";
import { longestStaleRouteMs } from "#judge/routes";
import { ignoreNotFound } from "#kube/api-error";
import { endpointSlices, nodes, pods } from "#kube/resources";
import type { EndpointSlice, Pod } from "#kube/types";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { OS_IMAGE } from "#protocol/settings/node-traits";

/** The cluster is usable even if its routes are not yet current, as when another program holds the controllers' Lease. */
const ROUTES_TIMEOUT = realSeconds(10);
const POLL_PERIOD = realMs(100);

interface KeptClusterDeps {
  readonly api: KubeApi;
  readonly control: Pick<ClusterControl, "status" | "containersOn" | "routedPods">;
  readonly clock: Clock;
}

/**
 * Deletes the Nodes whose machines are no longer in the cluster's file, as a cloud would. Then waits until the others
 * take pods, and no Service leads to a pod's old address, where a connection would go unanswered.
 */
export async function resumeKeptCluster(deps: KeptClusterDeps, config: ClusterConfig): Promise<void> {
  const { api, control, clock } = deps;
  // The Nodes are listed first, so that one which the autoscaler adds meanwhile is not deleted.
  const registered = await api.list(nodes);
  const provisioned = (await control.status()).nodes.filter(({ provisioning }) => !provisioning);
  const names = provisioned.map(({ name }) => name);
  for (const { metadata, status } of registered) {
    if (!status.nodeInfo?.osImage?.startsWith(OS_IMAGE) || names.includes(metadata.name)) continue;
    await api.delete(nodes, metadata).catch(ignoreNotFound);
  }
  await nodesTakePods(api, names, clock);

  const realNodes = provisioned.flatMap(({ name, hollow }) => (hollow ? [] : name));
  try {
    await clock.within(ROUTES_TIMEOUT, (signal) => untilRoutesAreCurrent(deps, realNodes, config, signal));
  } catch (error) {
    if (!(error instanceof TimeoutError || error instanceof UserError)) throw error;
  }
}

async function untilRoutesAreCurrent(
  deps: KeptClusterDeps,
  nodeNames: readonly string[],
  { routingDelayMs }: ClusterConfig,
  signal: AbortSignal,
): Promise<void> {
  const { api, control, clock } = deps;
  for (;;) {
    const slices = await api.list(endpointSlices, undefined, signal);
    if (!slices.some(({ metadata }) => metadata.ownerReferences?.length)) return;
    const restarted = await Promise.all(nodeNames.map((node) => restartedPodsOn(node, deps, signal)));
    if (!hasStaleEndpoint(slices, nodeNames, restarted.flat())) break;
    await clock.sleep(POLL_PERIOD, signal);
  }
  await clock.sleep(realMs(longestStaleRouteMs({ routingDelayMs })), signal);
  // The proxy answers once every node has its current routes.
  await control.routedPods();
}

/** The pods whose status tells of a container that runs now, and so is not the status that was kept. */
async function restartedPodsOn(
  node: string,
  { api, control }: KeptClusterDeps,
  signal: AbortSignal,
): Promise<Pod[]> {
  const { items } = await api.listing(pods, undefined, signal, { fieldSelector: `spec.nodeName=${node}` });
  const running = new Set((await control.containersOn(node)).map(({ id }) => id));
  return items.filter(({ status }) =>
    status.containerStatuses?.some(({ containerID }) => running.has(containerID?.split("://")[1] ?? "")),
  );
}

/** Whether an endpoint on one of these nodes takes traffic at an address that none of the restarted pods has. */
export function hasStaleEndpoint(
  slices: readonly EndpointSlice[],
  nodeNames: readonly string[],
  restarted: readonly Pod[],
): boolean {
  const addressOf = new Map(restarted.map(({ metadata, status }) => [metadata.uid, status.podIP]));
  return slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .some(
      ({ conditions, nodeName = "", targetRef, addresses }) =>
        conditions?.serving &&
        targetRef?.uid &&
        nodeNames.includes(nodeName) &&
        addressOf.get(targetRef.uid) !== addresses[0],
    );
}
