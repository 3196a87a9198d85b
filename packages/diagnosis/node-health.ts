import { showsOutage } from "#faults/verbs";
import { findCondition } from "#kube/conditions";
import type { Node } from "#kube/types";
import { agentOf, nodeOf } from "#protocol/names/component-names";
import { isRunning, remedyFor, stateLine } from "./components.ts";
import { stuck, type Finding, type OptionalLine } from "./finding.ts";
import { quoteCondition } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** Set if the node cannot be heard from. The supervisor knows that long before the API does. */
export function lostNodeFinding(
  view: SnapshotView,
  node: Node,
  more: readonly OptionalLine[] = [],
): Finding | undefined {
  const { name } = node.metadata;
  const struck = (view.snapshot.components ?? []).filter(
    (component) =>
      nodeOf(component.name) === name && (!isRunning(component) || showsOutage(component.impairments ?? [])),
  );
  const ready = findCondition(node.status.conditions, "Ready");
  const seemsReady = ready?.status === "True";
  const onlyAgent = struck.length === 1 && struck[0]?.name === agentOf(name) && !struck.some(isRunning);
  const remedy = remedyFor(`${onlyAgent ? "node-agent" : "node"}/${name}`, struck);
  if (seemsReady && !remedy) return undefined;
  return stuck(
    "lost-node",
    onlyAgent
      ? `The agent of node ${name} is down: its pods run on, but nothing probes, starts or reports them`
      : `Node ${name} is ${remedy || ready?.status === "Unknown" ? "lost" : "not ready"}`,
    [
      ...struck.map(stateLine),
      seemsReady
        ? "the API still shows it Ready: a silent node is noticed after 50s of cluster time"
        : `${quoteCondition(ready) ?? "it has never reported"} (for ${view.age(ready?.lastTransitionTime)})`,
    ],
    [remedy ?? `Read \`kubedrill logs node-agent/${name}\`.`, ...more],
  );
}
