// Chooses the node on which to preempt pods.
// Upstream: pkg/scheduler/framework/preemption/preemption.go.
import type { Random } from "#base/random";
import { findCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import type { PodFilters, PluginRefusal } from "#scheduling/pod-filters";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { PodInfo } from "#scheduling/state/pod-info";
import { countReasons, unavailable } from "./messages.ts";
import { findVictims, startedAtMs, type Candidate } from "./victims.ts";

export const PREEMPTION_REASON = "PreemptionByScheduler";
const MIN_CANDIDATES = 100;
const CANDIDATE_SHARE = 0.1;

export type Preemption =
  | ({ readonly type: "found" } & Candidate)
  /** No preemption. An ineligible pod keeps its nomination, and a pod that preemption cannot help loses it. */
  | { readonly type: "ineligible" | "useless"; readonly why: string };

/** The costs of preempting on a node. They are compared in order, and lower is better. */
function costsOf({ victims, budgetViolations }: Candidate): number[] {
  const [mostImportant] = victims;
  return [
    budgetViolations,
    mostImportant?.priority ?? -Infinity,
    // Shifted above zero, or many victims of negative priority would look cheaper than few.
    victims.reduce((sum, { priority }) => sum + priority + 2 ** 31, 0),
    victims.length,
    mostImportant ? -startedAtMs(mostImportant) : 0,
  ];
}

function cheaper(a: Candidate, b: Candidate): Candidate {
  const costsOfB = costsOf(b);
  const difference = costsOf(a)
    .map((cost, index) => cost - (costsOfB[index] ?? 0))
    .find((gap) => gap !== 0);
  return (difference ?? 0) > 0 ? b : a;
}

function isLeavingAsVictim({ pod }: PodInfo): boolean {
  const condition = findCondition(pod.status.conditions, "DisruptionTarget");
  return isTerminating(pod) && condition?.status === "True" && condition.reason === PREEMPTION_REASON;
}

function ineligibility(
  pod: PodInfo,
  refusals: ReadonlyMap<string, PluginRefusal>,
  state: ClusterState,
): string | undefined {
  if (pod.pod.spec.preemptionPolicy === "Never") return "not eligible due to preemptionPolicy=Never.";
  const node = state.node(state.nominationOf(pod.uid)?.nodeName ?? "");
  if (!node || !refusals.get(node.name)?.resolvable) return undefined;
  const waiting = [...node.allocation.pods.values()].some(
    (other) => other.priority < pod.priority && isLeavingAsVictim(other),
  );
  return waiting ? "not eligible due to a terminating pod on the nominated node." : undefined;
}

/** Finds the node where a pod that every node refused could run at the least cost to pods of lower priority. */
export function planPreemption(
  filters: PodFilters,
  refusals: ReadonlyMap<string, PluginRefusal>,
  state: ClusterState,
  random: Random,
): Preemption {
  const why = ineligibility(filters.pod, refusals, state);
  if (why) return { type: "ineligible", why };

  const potentialNodes = state.nodes.filter(({ name }) => refusals.get(name)?.resolvable);
  const enough = Math.max(MIN_CANDIDATES, Math.floor(potentialNodes.length * CANDIDATE_SHARE));
  const start = random.below(potentialNodes.length);
  const candidates: Candidate[] = [];
  const reasons = Array<string>(state.nodes.length - potentialNodes.length).fill(
    "Preemption is not helpful for scheduling",
  );
  for (const node of [...potentialNodes.slice(start), ...potentialNodes.slice(0, start)]) {
    const found = findVictims(filters, node, state.lookups);
    if ("reasons" in found) reasons.push(...found.reasons);
    else candidates.push(found);
    if (candidates.length >= enough && candidates.some((each) => each.budgetViolations === 0)) break;
  }
  return candidates.length > 0
    ? { type: "found", ...candidates.reduce(cheaper) }
    : { type: "useless", why: unavailable(state.nodes.length, countReasons(reasons)) };
}
