import { startCronJobs } from "./cron-job/controller.ts";
import { startDaemonSets } from "./daemon-set/controller.ts";
import { startDeployments } from "./deployment/controller.ts";
import { startDisruptionBudgets } from "./disruption/controller.ts";
import { startStaleTargets } from "./disruption/stale-targets.ts";
import { startEndpoints } from "./endpoints/controller.ts";
import { startGarbageCollector } from "./garbage/controller.ts";
import { startPodCollector } from "./garbage/pods.ts";
import { startJobs } from "./job/controller.ts";
import { startNamespaceDeletion } from "./namespaces/deletion.ts";
import { startNamespaceDefaults } from "./namespaces/defaults.ts";
import { startConditionTaints } from "./nodes/condition-taints.ts";
import { startNodeMonitor } from "./nodes/monitor.ts";
import { startPodReadiness } from "./nodes/pod-readiness.ts";
import { startTaintEviction } from "./nodes/taint-eviction.ts";
import { startQuotas } from "./quota/controller.ts";
import { startRoleAggregation } from "./rbac/aggregation.ts";
import { startReplicaSets, startReplicationControllers } from "./replica-set/controller.ts";
import type { ControllerContext } from "./shared/context.ts";
import { ObjectGraph } from "./shared/object-graph.ts";
import { startStatefulSets } from "./stateful-set/controller.ts";
import { startStorage } from "./storage/controller.ts";

const CONTROLLERS: readonly ((context: ControllerContext, graph: ObjectGraph) => Promise<void>)[] = [
  startConditionTaints,
  startNodeMonitor,
  startPodReadiness,
  startTaintEviction,
  startNamespaceDefaults,
  startDeployments,
  startReplicaSets,
  startReplicationControllers,
  startStatefulSets,
  startDaemonSets,
  startJobs,
  startCronJobs,
  startEndpoints,
  startDisruptionBudgets,
  startStaleTargets,
  startStorage,
  startQuotas,
  startRoleAggregation,
  startPodCollector,
  startGarbageCollector,
  startNamespaceDeletion,
];

/** Starts every controller as soon as its own caches have synced. Resolves once all have started. */
export async function startControllers(context: ControllerContext): Promise<void> {
  const graph = new ObjectGraph(context);
  await Promise.all(CONTROLLERS.map((start) => start(context, graph)));
}
