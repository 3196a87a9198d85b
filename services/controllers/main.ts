import { runElected } from "#kit/leader-election";
import { startDeployments } from "./deployment/controller.ts";
import { startEndpoints } from "./endpoints/controller.ts";
import { startFurnishing } from "./namespaces/furnishing.ts";
import { startNodeLifecycle } from "./nodes/controller.ts";
import { startReplicaSets, startReplicationControllers } from "./replica-set/controller.ts";

const CONTROLLERS = [
  startNodeLifecycle,
  startFurnishing,
  startDeployments,
  startReplicaSets,
  startReplicationControllers,
  startEndpoints,
];

runElected("kube-controller-manager", async ({ clock, log, metrics }, { api, informers }) => {
  const context = { clock, log, metrics, api, informers };
  await Promise.all(CONTROLLERS.map((start) => start(context)));
});
