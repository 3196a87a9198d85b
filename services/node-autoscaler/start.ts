import { clusterSeconds, type Duration } from "#base/time";
import { connect } from "#component/connection";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { ignoreNotFound } from "#kube/api-error";
import { configMaps, daemonSets, nodes, pods } from "#kube/resources";
import type { ConfigMap } from "#kube/types";
import type { ClientLaunch } from "#protocol/messages/launch";
import { lookupsFrom } from "#scheduling/lookups";
import { gauge } from "#telemetry/metrics";
import type { CloudProvider } from "#protocol/messages/supervision";
import { Actuator } from "./actuator.ts";
import { NO_HISTORY } from "./observation.ts";
import { plan } from "./plan.ts";
import { STATUS_NAME, statusText } from "./status.ts";

export async function start(deps: ClientDeps<ClientLaunch>): Promise<void> {
  const { clock, metrics } = deps;
  const { pools, nodeAutoscaler: settings } = deps.launch.cluster;
  const { api, informers } = connect(deps, "cluster-autoscaler");
  const caches = {
    nodes: informers.of(nodes),
    pods: informers.of(pods),
    daemonSets: informers.of(daemonSets),
  };
  const lookups = lookupsFrom(informers);
  await informers.synced();

  let history = NO_HISTORY;
  let statusObject: ConfigMap | undefined;
  const cloud: CloudProvider = deps.supervisor;
  const actuator = new Actuator(api, cloud, () => statusObject, deps);
  const waitingPods = gauge(
    metrics,
    "cluster_autoscaler_unschedulable_pods_count",
    "Pods that no node has room for.",
  );
  const unneededNodes = gauge(
    metrics,
    "cluster_autoscaler_unneeded_nodes_count",
    "Nodes that could be removed.",
  );

  const publish = async (status: string): Promise<void> => {
    if (statusObject?.data?.status === status) return;
    const data = { status };
    statusObject =
      (await api.patch(configMaps, STATUS_NAME, { data }).catch(ignoreNotFound)) ??
      (await api.create(configMaps, { metadata: STATUS_NAME, data }));
  };

  const scan = async (): Promise<Duration> => {
    // Machines must not be judged by a view that is stale, as it is while the API server is away.
    await Promise.all([informers.refresh(nodes.id), informers.refresh(pods.id)]);
    // Copied first: a removal that ends during the next call must not make its machine look unregistered.
    const leaving = new Map(actuator.leaving);
    const observed = {
      settings,
      pools,
      lookups,
      leaving,
      lastFailedRemoval: actuator.lastFailedRemoval,
      members: await cloud.listNodes(),
      nodes: caches.nodes.list(),
      pods: caches.pods.list(),
      daemonSets: caches.daemonSets.list(),
    };
    const decision = plan(observed, history, clock.now());
    history = decision.history;
    waitingPods.set(decision.waiting);
    unneededNodes.set(history.unneededSince.size);
    const report = (err: unknown): void => deps.log.warn({ err }, "a step of the scan failed");
    await publish(statusText(observed, decision)).catch(report);
    for (const action of decision.actions) await actuator.apply(action).catch(report);
    return clusterSeconds(settings.scanIntervalMs / 1000, { floorSeconds: 0.5 });
  };
  new Mailbox({ name: "node-autoscaler", handle: scan }, deps).add("scan");
}
