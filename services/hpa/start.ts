import { whileLeading } from "#component/leader-election";
import type { ClientDeps } from "#component/service-deps";
import { horizontalPodAutoscalers } from "#kube/resources";
import { verticalPodAutoscalers } from "#kube/vertical/autoscaler";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { HorizontalAutoscaler } from "./horizontal/horizontal-autoscaler.ts";
import { clusterMetrics } from "./horizontal/metric-source.ts";
import { VerticalAutoscaler } from "./vertical/vertical-autoscaler.ts";

/**
 * Starts one replica of the `hpa` process, which runs both pod autoscalers under one Lease: the
 * HorizontalPodAutoscaler controller (horizontal/) and the VerticalPodAutoscaler's recommender and updater (vertical/).
 */
export const start = (deps: ClientDeps<ElectedLaunch>): Promise<void> =>
  whileLeading(deps, LEASE_OF_GROUP.hpa, async ({ api, informers }) => {
    let autoscaler: HorizontalAutoscaler | undefined = undefined;
    deps.handle({ listHpaDecisions: (filter) => autoscaler?.decisions.find(filter) ?? [] });
    const hpas = informers.of(horizontalPodAutoscalers);
    const vpas = informers.of(verticalPodAutoscalers);
    await informers.synced();
    autoscaler = new HorizontalAutoscaler(api, hpas, clusterMetrics(api), deps);
    new VerticalAutoscaler({ api, vpas, hpas, minimum: deps.launch.cluster.verticalMinimum }, deps);
  });
