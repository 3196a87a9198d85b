import { isTerminating, sameJson } from "#kube/meta";
import { controllerRevisions, daemonSets, nodes, pods } from "#kube/resources";
import type { Node, Pod } from "#kube/types";
import { controllerKey } from "../shared/ownership.ts";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { indexHistory } from "../shared/history.ts";
import { withFailure, type FailedPodBackoff } from "./finished-pods.ts";
import { targetOf } from "./placement.ts";
import { DAEMON_SET, planDaemonSet, type Observed } from "./plan.ts";

const samePlacement = (a: Node, b: Node): boolean =>
  sameJson(a.metadata.labels, b.metadata.labels) && sameJson(a.spec.taints, b.spec.taints);

const isFailedAndPresent = (pod: Pod | undefined): boolean =>
  pod?.status.phase === "Failed" && !isTerminating(pod);

export async function startDaemonSets(context: ControllerContext): Promise<void> {
  const { informers, clock } = context;
  const [sets, allPods, revisions, allNodes] = await synced(
    informers.of(daemonSets),
    informers.of(pods),
    informers.of(controllerRevisions),
    informers.of(nodes),
  );
  const history = indexHistory(DAEMON_SET, sets, allPods, revisions, clock);
  /** The failed pods of each DaemonSet, by set key and then by node. A changed spec resets them. */
  const failures = new Map<string, Map<string, FailedPodBackoff>>();
  sets.onChange(({ key, before, after }) => {
    if (!after) failures.delete(key);
    else if (before?.metadata.generation !== after.metadata.generation) failures.set(key, new Map());
  });
  allPods.onChange(({ before, after, object }) => {
    if (!isFailedAndPresent(before) || isFailedAndPresent(after)) return;
    const byNode = failures.get(controllerKey(object, daemonSets) ?? "");
    byNode?.set(targetOf(object), withFailure(byNode.get(targetOf(object)), clock.now()));
  });
  startReconciler<Observed>(context, {
    name: "daemonset",
    kind: "DaemonSet",
    watch(enqueue) {
      history.watch(enqueue);
      allNodes.onChange(({ before, after, storedAtMs }) => {
        if (before && after && samePlacement(before, after)) return;
        for (const key of sets.keys()) enqueue(key, storedAtMs);
      });
    },
    observe(key) {
      const set = sets.get(key);
      const failuresOn = (nodeName: string): FailedPodBackoff | undefined => failures.get(key)?.get(nodeName);
      return set && { ...history.observe(set), nodes: allNodes.list(), failuresOn };
    },
    plan: planDaemonSet,
  });
}
