import { runElected } from "#kit/leader-election";
import { horizontalPodAutoscalers } from "#kube/resources";
import { Autoscaler } from "./autoscaler.ts";
import { clusterMetrics } from "./metric-source.ts";

runElected("kubedrill-hpa", async (component, { api, informers }) => {
  let autoscaler: Autoscaler | undefined = undefined;
  component.answer("decisions", (filter) => autoscaler?.decisions.find(filter) ?? []);
  const hpas = informers.of(horizontalPodAutoscalers);
  await informers.synced();
  autoscaler = new Autoscaler(api, hpas, clusterMetrics(api), component);
});
