import { keyOf } from "#kube/meta";
import type { NodeAccount, PlacementAccount } from "#protocol/messages/placement";
import type { Placed, Unschedulable } from "./placer.ts";

/** Of the nodes that fit, and again of those refused. */
const NODES_KEPT = 10;

/** The highest first. No sort: this runs for every pod, on hundreds of nodes. */
function bestNodes({ nodeName, ranking: { nodes, totals, byPlugin } }: Placed): NodeAccount[] {
  // The only node that fits is not scored.
  if (nodes.length === 1) return [{ name: nodeName }];
  const chosen = nodes.findIndex(({ name }) => name === nodeName);
  const best = [chosen];
  totals.forEach((total, index) => {
    let place = best.length;
    while (place > 1 && total > (totals[best[place - 1] ?? 0] ?? 0)) place--;
    if (place === NODES_KEPT || index === chosen) return;
    best.splice(place, 0, index);
    if (best.length > NODES_KEPT) best.pop();
  });
  return best.map((index) => {
    const scores: Record<string, number> = {};
    for (const { plugin, scores: own } of byPlugin) scores[plugin] = own[index] ?? 0;
    return { name: nodes[index]?.name ?? "", total: totals[index], scores };
  });
}

/** A decision as plain data of bounded size, for a person who asks why a pod is where it is. */
export function accountOf(
  decision: Placed | Unschedulable,
  facts: { readonly at: string; readonly attempt: number; readonly nodeCount: number },
): PlacementAccount {
  const { at, attempt, nodeCount } = facts;
  const reasons = new Map<string, number>();
  const refused: NodeAccount[] = [];
  for (const [name, { plugin, reasons: own }] of decision.verdicts) {
    const isNews = refused.length < 2 * NODES_KEPT && own.some((reason) => !reasons.has(reason));
    if (isNews || refused.length < NODES_KEPT) refused.push({ name, refusal: { plugin, reasons: own } });
    for (const reason of own) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  }
  refused.sort((a, b) => (a.name < b.name ? -1 : 1));
  const counts = { nodes: nodeCount, fitting: 0, refused: decision.verdicts.size, tied: 0 };
  const common = { at, attempt, reasons: Object.fromEntries(reasons) };

  if (decision.type === "unschedulable") {
    const { message, preemption: plan } = decision;
    const preemption =
      plan?.type === "found"
        ? { node: plan.nodeName, victims: plan.victims.map(({ pod }) => keyOf(pod)) }
        : undefined;
    return { ...common, message, preemption, counts, nodes: refused };
  }
  const best = bestNodes(decision);
  const { totals } = decision.ranking;
  const tied = totals.filter((total) => total === (best[0]?.total ?? total)).length;
  return {
    ...common,
    node: decision.nodeName,
    counts: { ...counts, fitting: totals.length, tied },
    nodes: [...best, ...refused],
  };
}
