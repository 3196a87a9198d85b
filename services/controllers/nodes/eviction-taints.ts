// The NoExecute taints of failed nodes. They are added at a limited rate, and not at all when so many nodes are down
// that the fault is more likely in the control plane's own view.
// Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go.
import { groupBy } from "#base/collections";
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import { NOT_READY_TAINT, UNREACHABLE_TAINT } from "#kube/taints";
import type { Node } from "#kube/types";
import type { Action } from "../shared/actions.ts";
import { compareText } from "../shared/ordering.ts";
import { setTaints } from "./condition-taints.ts";
import { readinessOf, readyConditionOf } from "./health.ts";

const KEYS = [NOT_READY_TAINT, UNREACHABLE_TAINT];
const EXCLUDED_LABEL = "node.kubernetes.io/exclude-disruption";
const NORMAL_INTERVAL = clusterSeconds(10);
const DISRUPTED_INTERVAL = clusterSeconds(100);
const UNHEALTHY_ZONE_SHARE = 0.55;
const LARGE_ZONE_NODES = 50;

export function failureZoneOf({ metadata: { labels = {} } }: Node): string {
  const level = (name: string): string =>
    labels[`failure-domain.beta.kubernetes.io/${name}`] ?? labels[`topology.kubernetes.io/${name}`] ?? "";
  return `${level("region")}/${level("zone")}`;
}

export const hasEvictionTaint = (node: Node | undefined): boolean =>
  node?.spec.taints?.some(({ key, effect }) => effect === "NoExecute" && KEYS.includes(key)) ?? false;

const isCounted = ({ metadata }: Node): boolean => metadata.labels?.[EXCLUDED_LABEL] === undefined;
const isDown = (node: Node): boolean => readinessOf(node) !== "True";

/** The wait between tainting two nodes of a zone, or undefined while none may be tainted. */
function intervalIn(zone: readonly Node[]): Duration | undefined {
  const counted = zone.filter(isCounted);
  const down = counted.filter(isDown).length;
  // A zone that is wholly down while others are up really has failed, and is emptied at the usual pace.
  const partlyDown = down > 2 && down < counted.length && down / counted.length >= UNHEALTHY_ZONE_SHARE;
  if (!partlyDown) return NORMAL_INTERVAL;
  return counted.length > LARGE_ZONE_NODES ? DISRUPTED_INTERVAL : undefined;
}

const longestDownFirst = (a: Node, b: Node): number =>
  compareText(readyConditionOf(a)?.lastTransitionTime ?? "", readyConditionOf(b)?.lastTransitionTime ?? "");

export function planEvictionTaints(
  nodes: readonly Node[],
  lastTaintedIn: ReadonlyMap<string, Moment>,
  now: Moment,
): { actions: Action[]; wakeIn?: Duration } {
  const taint = (node: Node, wanted: readonly string[]): Action[] =>
    setTaints(node, { effect: "NoExecute", among: KEYS, wanted }, now);
  const taintAsDown = (node: Node): Action[] =>
    taint(node, [readinessOf(node) === "False" ? NOT_READY_TAINT : UNREACHABLE_TAINT]);

  const counted = nodes.filter(isCounted);
  if (counted.length > 0 && counted.every(isDown))
    return { actions: nodes.flatMap((node) => taint(node, [])) };

  // Removing a taint, or swapping one for the other, is not rate-limited.
  const actions = nodes
    .filter(hasEvictionTaint)
    .flatMap((node) => (isDown(node) ? taintAsDown(node) : taint(node, [])));
  let wakeIn: Duration | undefined;
  for (const [name, zone] of groupBy(nodes, failureZoneOf)) {
    const [next] = zone
      .filter((node) => readinessOf(node) && isDown(node) && !hasEvictionTaint(node))
      .sort(longestDownFirst);
    const interval = next && intervalIn(zone);
    if (!interval) continue;
    const since = lastTaintedIn.get(name);
    if (!since || now.hasElapsed(interval, { since })) actions.push(...taintAsDown(next));
    else wakeIn = now.soonest(wakeIn, now.remaining(interval, { since }));
  }
  return { actions, wakeIn };
}
