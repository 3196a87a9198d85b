import { showsOutage } from "#faults/verbs";
import { findCondition } from "#kube/conditions";
import type { Node } from "#kube/types";
import { agentOf, nodeOf } from "#protocol/names/component-names";
import { isRunning, remedyFor, stateLine } from "./components.ts";
import { stuck, type Finding, type OptionalLine } from "./finding.ts";
import { quoteCondition } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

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
