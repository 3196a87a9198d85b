// Recognizes a rule that struck nothing, which proves nothing.
import { describeFault } from "#faults/request";
import { isOfProbes, type RuleRecord } from "#faults/rules";
import { during, overlaps, type Timeline } from "#record/record";
import type { JudgeInput } from "./measurement.ts";
import { targetOfRecordedPod, windowOfRule } from "./recorded-rules.ts";

/** Whether a pod whose probes the rule struck stopped being ready meanwhile, which its clients would feel. */
function hasFailedProbes({ pods }: Timeline, rule: RuleRecord): boolean {
  const probed = new Set(rule.hits.flatMap(({ peer, target = "" }) => [peer, target]));
  return pods.some(
    (pod) =>
      probed.has(targetOfRecordedPod(pod)) &&
      during(pod.states, windowOfRule(rule)).some(({ state }) => /^(unready|backing-off)$/.test(state)),
  );
}

function missOf(timeline: Timeline, rule: RuleRecord, isOfRequests: boolean): string | undefined {
  if (rule.pods?.length === 0) return "struck no pod, so it proves nothing";
  if (rule.hits.length === 0) {
    const unit = rule.enforcer === "traffic" ? "packet" : "request";
    return `struck no ${unit}, so it proves nothing; send some that way while it is in force`;
  }
  return isOfRequests && rule.hits.every(isOfProbes) && !hasFailedProbes(timeline, rule)
    ? "struck only the packets of probes, so it proves nothing about requests"
    : undefined;
}

/** The doubt about a window in which a rule was in force that has struck nothing so far. */
export function missedRuleDoubt({ timeline, window }: JudgeInput, isOfRequests = false): string | undefined {
  return timeline.rules
    .filter((rule) => overlaps(windowOfRule(rule), window))
    .flatMap((rule) => {
      const miss = missOf(timeline, rule, isOfRequests);
      return miss === undefined ? [] : `"${describeFault(rule)}" ${miss}`;
    })
    .at(0);
}
