import { formatTable } from "#base/text";
import { plural } from "#base/words";
import { findCondition } from "#kube/conditions";
import { keyOf } from "#kube/meta";
import type { Pod } from "#kube/types";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import type { NodeExplanation, PlacementExplanation } from "#protocol/messages/placement";

interface PlacementReport {
  readonly pod: string;
  readonly node: string | null;
  readonly summary: string;
  /** Null if the present leader has none for this pod. */
  readonly decision: PlacementExplanation | null;
}

function summarizeWithoutRecord({ spec, status }: Pod): string {
  const { nodeName, schedulingGates = [], schedulerName = DEFAULT_SCHEDULER } = spec;
  if (nodeName) {
    const causes =
      "its spec named the node, or it was placed by an earlier leader or before 10,000 other pods";
    return `It is on ${nodeName}, and the scheduler has no record of why: ${causes}.`;
  }
  if (schedulerName !== DEFAULT_SCHEDULER) return `It waits for another scheduler, ${schedulerName}.`;
  if (schedulingGates.length > 0)
    return `It waits for its scheduling gates to be removed: ${schedulingGates.map(({ name }) => name).join(", ")}.`;
  const last = findCondition(status.conditions, "PodScheduled")?.message;
  return `The scheduler has not tried it yet.${last ? ` An earlier leader said: ${last}` : ""}`;
}

function chosenBecause({ counts, nodes: [chosen, runnerUp], wasNominated }: PlacementExplanation): string {
  if (wasNominated) return "preemption had made room for it there";
  if (counts.fitting === 1) return "it was the only node that fitted";
  if (counts.tied > 1) return `it was drawn at random from ${counts.tied} nodes that scored ${chosen?.total}`;
  const [plugin, lead] = Object.entries(chosen?.scores ?? {})
    .map(([name, score]) => [name, score - (runnerUp?.scores?.[name] ?? 0)] as const)
    .reduce((a, b) => (b[1] > a[1] ? b : a));
  return `it scored ${chosen?.total} against ${runnerUp?.total} for ${runnerUp?.name}, gaining most from ${plugin} (+${lead})`;
}

function summarize(pod: Pod, account: PlacementExplanation): string {
  const { node, message, preemption } = account;
  const bound = pod.spec.nodeName;
  if (bound && bound !== node) return `It is on ${bound}, where something other than the scheduler bound it.`;
  if (node) {
    const choice = `The scheduler chose ${node}: ${chosenBecause(account)}.`;
    return bound
      ? choice
      : `${choice} It is not bound yet; if it has new claims, it waits for their volumes.`;
  }
  const room = preemption
    ? ` It is making room on ${preemption.node} by deleting ${preemption.victims.join(", ")}.`
    : "";
  return `It fits nowhere: ${message}${room}`;
}

export const placementReport = (pod: Pod, account: PlacementExplanation | null): PlacementReport => ({
  pod: keyOf(pod),
  node: pod.spec.nodeName ?? null,
  summary: account ? summarize(pod, account) : summarizeWithoutRecord(pod),
  decision: account,
});

function rowOf({ name, refusal, total, scores = {} }: NodeExplanation, chosen: string | undefined): string[] {
  if (refusal) return [name, "refused", "-", `${refusal.plugin}: ${refusal.reasons.join(", ")}`];
  const parts = Object.entries(scores).map(([plugin, score]) => `${plugin} ${score}`);
  return [name, name === chosen ? "chosen" : "fits", String(total ?? "-"), parts.join(", ")];
}

export function formatPlacement({ pod, summary, decision }: PlacementReport): string {
  if (!decision?.nodes.length) return `Pod ${pod}. ${summary}`;
  const { nodes, node, counts, at, attempt } = decision;
  const table = formatTable([["NODE", "VERDICT", "SCORE", "WHY"], ...nodes.map((each) => rowOf(each, node))]);
  const unseen = counts.nodes - counts.fitting - counts.refused;
  const tally = `${counts.fitting} fitted, ${counts.refused} refused${unseen > 0 ? `, ${unseen} not examined` : ""}`;
  const footer = `Attempt ${attempt}, at ${at}. Of ${plural(counts.nodes, "node")}: ${tally}; ${nodes.length} shown.`;
  return [`Pod ${pod}. ${summary}`, table, footer].join("\n\n");
}
