import type { NodeAccount, PlacementAccount } from "#cluster/placement";
import { RecentMap } from "#kit/recent-map";
import { keyOf } from "#kube/meta";
import type { Placed, Unschedulable } from "./placer.ts";

/** Of the nodes that fit, and again of those refused. */
const NODES_KEPT = 10;
const PODS_KEPT = 10_000;

/** The highest first. No sort: this runs for every pod, on hundreds of nodes. */
function bestNodes({ nodeName, ranking: { nodes, totals, byPlugin } }: Placed): NodeAccount[] {
  // The only node that fits is not scored.
  if (nodes.length === 1) return [{ name: nodeName }];
  const left = [...totals];
  const best: NodeAccount[] = [];
  let index = nodes.findIndex(({ name }) => name === nodeName);
  while (best.length < Math.min(NODES_KEPT, nodes.length)) {
    const scores = Object.fromEntries(byPlugin.map(({ plugin, scores }) => [plugin, scores[index] ?? 0]));
    best.push({ name: nodes[index]?.name ?? "", total: totals[index], scores });
    left[index] = -1;
    index = left.indexOf(Math.max(...left));
  }
  return best;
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

/** The last account of each pod. When it is full, the oldest goes. */
export class Accounts extends RecentMap<PlacementAccount> {
  constructor(capacity = PODS_KEPT) {
    super(capacity);
  }

  keep(uid: string, account: PlacementAccount): void {
    this.set(uid, account);
  }

  forget(uid: string): void {
    this.delete(uid);
  }
}
