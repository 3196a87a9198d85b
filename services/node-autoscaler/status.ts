import type { ScanObservation } from "./observation.ts";
import type { ScanDecision } from "./plan.ts";

export const STATUS_NAME = { namespace: "kube-system", name: "cluster-autoscaler-status" };

/**
 * The text of the status ConfigMap, as YAML. It holds no time, so it changes only when the state of a node or
 * pool does.
 */
export function statusText(
  { pools, members, leaving }: ScanObservation,
  { healthy, waiting, kept, history }: ScanDecision,
): string {
  const stateOf = (name: string): string => {
    if (leaving.has(name)) return "being removed";
    if (history.awaitedSince.has(name)) return "on its way";
    if (kept.has(name)) return `stays: ${kept.get(name)}`;
    return history.unneededSince.has(name) ? "unneeded" : "not judged in this scan";
  };
  const groups = pools.flatMap(({ name, min, max }) => {
    const names = members.flatMap(({ node }) => (node.pool === name ? [node.name] : []));
    return [
      `- name: "${name}"`,
      `  size: ${names.length}`,
      `  minSize: ${min}`,
      `  maxSize: ${max}`,
      `  nodes:${names.length === 0 ? " {}" : ""}`,
      ...names.map((node) => `    ${node}: ${JSON.stringify(stateOf(node))}`),
    ];
  });
  return [
    `health: ${healthy ? "Healthy" : "Unhealthy"}`,
    `podsWithoutRoom: ${waiting}`,
    "nodeGroups:",
    ...groups,
    "",
  ].join("\n");
}
