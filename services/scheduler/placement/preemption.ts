import type { Random } from "#base/random";
import { findCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import type { PodFilters, Verdict } from "#scheduling/pod-filters";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { PodInfo } from "#scheduling/state/pod-info";
import { countReasons, unavailable } from "./messages.ts";
import { findVictims, startedAtMs, type Candidate } from "./victims.ts";

export const PREEMPTION_REASON = "PreemptionByScheduler";
const MIN_CANDIDATES = 100;
const CANDIDATE_SHARE = 0.1;

export type Preemption =
  | ({ readonly type: "found" } & Candidate)
  /** An ineligible pod keeps its nomination; one that preemption cannot help loses it. */
  | { readonly type: "ineligible" | "useless"; readonly why: string };

/** Compared in order; lower is better. */
function costsOf({ victims, budgetViolations }: Candidate): number[] {
  const [foremost] = victims;
  return [
    budgetViolations,
    foremost?.priority ?? -Infinity,
    // Shifted above zero, or many victims of negative priority would look cheaper than few.
    victims.reduce((sum, { priority }) => sum + priority + 2 ** 31, 0),
    victims.length,
    foremost ? -startedAtMs(foremost) : 0,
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
  verdicts: ReadonlyMap<string, Verdict>,
  state: ClusterState,
): string | undefined {
  if (pod.pod.spec.preemptionPolicy === "Never") return "not eligible due to preemptionPolicy=Never.";
  const node = state.node(state.nominationOf(pod.uid)?.nodeName ?? "");
  if (!node || !verdicts.get(node.name)?.resolvable) return undefined;
  const waiting = [...node.load.pods.values()].some(
    (other) => other.priority < pod.priority && isLeavingAsVictim(other),
  );
  return waiting ? "not eligible due to a terminating pod on the nominated node." : undefined;
}

/** For a pod that every node refused: where could it run at the least cost to pods of lower priority? */
export function planPreemption(
  filters: PodFilters,
  verdicts: ReadonlyMap<string, Verdict>,
  state: ClusterState,
  random: Random,
): Preemption {
  const why = ineligibility(filters.pod, verdicts, state);
  if (why) return { type: "ineligible", why };

  const hopeful = state.nodes.filter(({ name }) => verdicts.get(name)?.resolvable);
  const enough = Math.max(MIN_CANDIDATES, Math.floor(hopeful.length * CANDIDATE_SHARE));
  const start = random.below(hopeful.length);
  const candidates: Candidate[] = [];
  const reasons = Array<string>(state.nodes.length - hopeful.length).fill(
    "Preemption is not helpful for scheduling",
  );
  for (const node of [...hopeful.slice(start), ...hopeful.slice(0, start)]) {
    const found = findVictims(filters, node, state.lookups);
    if ("reasons" in found) reasons.push(...found.reasons);
    else candidates.push(found);
    if (candidates.length >= enough && candidates.some((each) => each.budgetViolations === 0)) break;
  }
  return candidates.length > 0
    ? { type: "found", ...candidates.reduce(cheaper) }
    : { type: "useless", why: unavailable(state.nodes.length, countReasons(reasons)) };
}
