import { keyOf } from "#kube/meta";
import type { NodeExplanation, PlacementExplanation } from "#protocol/messages/placement";
import type { Placed, Unschedulable } from "./placer.ts";

/** The number of feasible nodes, and again of refused nodes, that an explanation lists. */
const MAX_LISTED_NODES = 10;

/**
 * The best-scoring nodes, with the chosen one first. It avoids a full sort, because it runs for every pod on
 * hundreds of nodes.
 */
function bestNodes({ nodeName, ranking: { nodes, totals, byPlugin } }: Placed): NodeExplanation[] {
  // The only node that fits is not scored.
  if (nodes.length === 1) return [{ name: nodeName }];
  const chosen = nodes.findIndex(({ name }) => name === nodeName);
  const best = [chosen];
  totals.forEach((total, index) => {
    let place = best.length;
    while (place > 1 && total > (totals[best[place - 1] ?? 0] ?? 0)) place--;
    if (place === MAX_LISTED_NODES || index === chosen) return;
    best.splice(place, 0, index);
    if (best.length > MAX_LISTED_NODES) best.pop();
  });
  return best.map((index) => {
    const scores: Record<string, number> = {};
    for (const { plugin, weight, scores: own } of byPlugin) scores[plugin] = (own[index] ?? 0) * weight;
    return { name: nodes[index]?.name ?? "", total: totals[index], scores };
  });
}

/** Describes a decision as plain data of bounded size, for `kubedrill placement`. */
export function explanationOf(
  decision: Placed | Unschedulable,
  facts: { readonly at: string; readonly attempt: number; readonly nodeCount: number },
): PlacementExplanation {
  const { at, attempt, nodeCount } = facts;
  const reasons = new Map<string, number>();
  const refused: NodeExplanation[] = [];
  for (const [name, { plugin, reasons: own }] of decision.refusals) {
    const hasNewReason = refused.length < 2 * MAX_LISTED_NODES && own.some((reason) => !reasons.has(reason));
    if (hasNewReason || refused.length < MAX_LISTED_NODES)
      refused.push({ name, refusal: { plugin, reasons: own } });
    for (const reason of own) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  }
  refused.sort((a, b) => (a.name < b.name ? -1 : 1));
  const counts = { nodes: nodeCount, fitting: 0, refused: decision.refusals.size, tied: 0 };
  const byReason = Object.fromEntries(reasons);

  if (decision.type === "unschedulable") {
    const { message, preemption: plan } = decision;
    const preemption =
      plan?.type === "found"
        ? { node: plan.nodeName, victims: plan.victims.map(({ pod }) => keyOf(pod)) }
        : undefined;
    return { at, attempt, reasons: byReason, message, preemption, counts, nodes: refused };
  }
  counts.fitting = decision.ranking.nodes.length;
  counts.tied = decision.tied;
  return {
    at,
    attempt,
    reasons: byReason,
    node: decision.nodeName,
    counts,
    nodes: bestNodes(decision).concat(refused),
  };
}
