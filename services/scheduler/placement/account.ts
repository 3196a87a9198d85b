import type { Placed, Unschedulable } from "./placer.ts";

const RIVALS_SHOWN = 2;
const REFUSALS_SHOWN = 10;

/** A decision as plain data of bounded size, for a person who asks why a pod is where it is. */
export interface Account {
  /** By node, its weighted score from each plugin: the chosen node and its closest rivals. */
  readonly scores?: Record<string, Record<string, number>>;
  readonly refusals: Record<string, string>;
}

function scoresOf({ nodeName, ranking: { nodes, totals, byPlugin } }: Placed): Account["scores"] {
  // The only node that fits is not scored.
  if (nodes.length === 1) return undefined;
  const left = [...totals];
  const scores: Record<string, Record<string, number>> = {};
  let index = nodes.findIndex(({ name }) => name === nodeName);
  for (let shown = 0; shown <= RIVALS_SHOWN && shown < nodes.length; shown++) {
    const row: Record<string, number> = { total: totals[index] ?? 0 };
    for (const each of byPlugin) row[each.plugin] = each.scores[index] ?? 0;
    scores[nodes[index]?.name ?? ""] = row;
    left[index] = -1;
    index = left.indexOf(Math.max(...left));
  }
  return scores;
}

export function accountOf(decision: Placed | Unschedulable): Account {
  const refusals: Record<string, string> = {};
  let shown = 0;
  for (const [name, { reasons }] of decision.verdicts) {
    if (shown++ === REFUSALS_SHOWN) break;
    refusals[name] = reasons.join(", ");
  }
  return { scores: decision.type === "placed" ? scoresOf(decision) : undefined, refusals };
}
