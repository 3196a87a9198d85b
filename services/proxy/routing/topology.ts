// The backends that one node sends a Service's traffic to. Upstream: pkg/proxy/topology.go.
import { readyOrTerminating, type Backend, type Route } from "./routes.ts";

export interface NodeTopology {
  readonly name: string;
  /** The Node's zone label, if it has one. */
  readonly zone?: string;
}

/** The backends that are hinted for a name. Hints count only if every ready backend has them. */
function hintedFor(ready: readonly Backend[], kind: "forNodes" | "forZones", name?: string): Backend[] {
  if (!ready.every(({ hints }) => hints?.[kind]?.length)) return [];
  return ready.filter(({ hints }) => hints?.[kind]?.some((hint) => hint.name === name));
}

/** The backends under the `Cluster` policy: those that are hinted for the node, or else for its zone, or else all. */
export function clusterBackends({ serving, backends }: Route, node: NodeTopology): readonly Backend[] {
  const ready = serving.filter(({ isReady }) => isReady);
  const preferences = [hintedFor(ready, "forNodes", node.name), hintedFor(ready, "forZones", node.zone)];
  return preferences.find(({ length }) => length > 0) ?? backends;
}

/** The backends under the `Local` policy. */
export const localBackends = ({ serving }: Route, nodeName: string): readonly Backend[] =>
  readyOrTerminating(serving.filter(({ node }) => node === nodeName));

export const dependsOnZones = ({ serving }: Route): boolean =>
  serving.some(({ hints }) => hints?.forZones?.length);
