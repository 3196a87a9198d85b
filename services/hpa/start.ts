import { whileLeading } from "#component/leader-election";
import type { ClientDeps } from "#component/service-deps";
import { horizontalPodAutoscalers } from "#kube/resources";
import { verticalPodAutoscalers } from "#kube/vertical/autoscaler";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { Autoscaler } from "./autoscaler.ts";
import { clusterMetrics } from "./metric-source.ts";
import { VerticalAutoscaler } from "./vertical/vertical-autoscaler.ts";

export const start = (deps: ClientDeps<ElectedLaunch>): Promise<void> =>
  whileLeading(deps, LEASE_OF_GROUP.hpa, async ({ api, informers }) => {
    let autoscaler: Autoscaler | undefined = undefined;
    deps.answer("decisions", (filter) => autoscaler?.decisions.find(filter) ?? []);
    const hpas = informers.of(horizontalPodAutoscalers);
    const vpas = informers.of(verticalPodAutoscalers);
    await informers.synced();
    autoscaler = new Autoscaler(api, hpas, clusterMetrics(api), deps);
    new VerticalAutoscaler({ api, vpas, hpas, minimum: deps.launch.cluster.verticalMinimum }, deps);
  });
