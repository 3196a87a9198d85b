import { showsOutage } from "#faults/verbs";
import { findCondition } from "#kube/conditions";
import { hasTaint } from "#kube/nodes";
import type { Node } from "#kube/types";
import { NODE_SHUTDOWN } from "#kube/well-known";
import { agentOf, nodeOf } from "#protocol/names/component-names";
import { SPOT_RECLAIM_TAINT } from "#protocol/settings/kubelet";
import { isRunning, remedyFor, stateLine } from "./components.ts";
import { stuck, waiting, type Finding, type OptionalLine } from "./finding.ts";
import { quoteCondition } from "./phrases.ts";
import type { ComponentState } from "./snapshot.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** The finding on a node that is shutting down, or that has. `faulted` are those of its processes that do not run. */
function shutdownFinding(
  view: SnapshotView,
  node: Node,
  faulted: readonly ComponentState[],
  more: readonly OptionalLine[],
): Finding | undefined {
  const { name } = node.metadata;
  const ready = findCondition(node.status.conditions, "Ready");
  const hasSaidSo = ready?.message?.includes(NODE_SHUTDOWN.notReady);
  const isReclaimed = hasTaint(node, SPOT_RECLAIM_TAINT);
  if (!hasSaidSo && !isReclaimed) return undefined;
  const notice = isReclaimed ? view.event(node, ["SpotReclaim"]) : undefined;
  const evidence = [hasSaidSo && quoteCondition(ready), notice && view.quote(notice)];
  const start = `Run \`kubedrill start node/${name}\``;
  if (faulted.length === 0) {
    const summary = `Node ${name} is ${isReclaimed ? "being reclaimed" : "shutting down"}, so it ends its pods and takes no new ones`;
    return waiting("node-shutdown", summary, evidence, [`${start} to bring it back once it is off.`]);
  }
  const isOff = faulted.length > 1 && faulted.every(({ state }) => state === "killed");
  const summary = `Node ${name} ${isReclaimed ? "was reclaimed" : "has shut down"}`;
  return isOff ? stuck("node-shutdown", summary, evidence, [`${start}.`, ...more]) : undefined;
}

/** The finding on a node that is unreachable, if it is. The supervisor knows that long before the API server does. */
export function lostNodeFinding(
  view: SnapshotView,
  node: Node,
  more: readonly OptionalLine[] = [],
): Finding | undefined {
  const { name } = node.metadata;
  const faulted = (view.snapshot.components ?? []).filter(
    (component) =>
      nodeOf(component.name) === name && (!isRunning(component) || showsOutage(component.impairments ?? [])),
  );
  const ready = findCondition(node.status.conditions, "Ready");
  const shutdown = shutdownFinding(view, node, faulted, more);
  if (shutdown) return shutdown;
  const seemsReady = ready?.status === "True";
  const onlyAgent = faulted.length === 1 && faulted[0]?.name === agentOf(name) && !faulted.some(isRunning);
  const remedy = remedyFor(`${onlyAgent ? "node-agent" : "node"}/${name}`, faulted);
  if (seemsReady && !remedy) return undefined;
  return stuck(
    "lost-node",
    onlyAgent
      ? `The agent of node ${name} is down: its pods keep running, but nothing probes, starts or reports them`
      : `Node ${name} is ${remedy || ready?.status === "Unknown" ? "lost" : "not ready"}`,
    [
      ...faulted.map(stateLine),
      seemsReady
        ? "the API still shows it Ready: a silent node is noticed after 50s of cluster time"
        : `${quoteCondition(ready) ?? "it has never reported"} (for ${view.age(ready?.lastTransitionTime)})`,
    ],
    [remedy ?? `Read \`kubedrill logs node-agent/${name}\`.`, ...more],
  );
}
