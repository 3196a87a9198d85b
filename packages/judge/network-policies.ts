// What the NetworkPolicies of a run mean for its checks and its failures.
import { someOf } from "#base/words";
import { overlaps, type Timeline, type Window } from "#record/record";
import type { Expectation } from "./expectations.ts";
import type { JudgeInput } from "./measurement.ts";

/** The ids of the policies that existed at some time in the window. */
export const policiesDuring = ({ networkPolicies = [] }: Timeline, window: Window): string[] => [
  ...new Set(
    networkPolicies.filter((policy) => overlaps({ toMs: Infinity, ...policy }, window)).map(({ id }) => id),
  ),
];

/** A policy that had no effect could have changed any request, and any pod that waits for another. */
export function unenforcedPolicyDoubtOn(
  { type }: Expectation,
  { timeline, window }: JudgeInput,
): string | undefined {
  const policies = timeline.proxiedServices && type !== "nodes" ? policiesDuring(timeline, window) : [];
  if (policies.length === 0) return undefined;
  return `this cluster cannot enforce NetworkPolicies, which need namespaces and nftables, so ${someOf(policies, 3)} had no effect`;
}
