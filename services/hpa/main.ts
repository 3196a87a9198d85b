import { runElected } from "#kit/leader-election";
import { horizontalPodAutoscalers } from "#kube/resources";
import { Autoscaler } from "./autoscaler.ts";
import { clusterMetrics } from "./metric-source.ts";

runElected("kubedrill-hpa", async (component, { api, informers }) => {
  const hpas = informers.of(horizontalPodAutoscalers);
  await informers.synced();
  new Autoscaler(api, hpas, clusterMetrics(api), component);
});
