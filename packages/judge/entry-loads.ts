// What a load's Ingress or HTTPRoute means for a check on its requests: a redirect, or a part that had no effect.
import { someOf } from "#base/words";
import { limitsRate } from "#ingress/ignored-fields";
import { overlaps, type RecordedLoad } from "#record/record";
import type { Expectation } from "./expectations.ts";
import type { Evaluation, JudgeInput } from "./measurement.ts";

const OF_REQUESTS: readonly Expectation["type"][] = [
  "errorRate",
  "failedRequests",
  "latency",
  "idlePods",
  "goodRequests",
  "minutesOutsideSlo",
];

function loadsJudgedBy(expectation: Expectation, { timeline, window }: JudgeInput): RecordedLoad[] {
  if (!OF_REQUESTS.includes(expectation.type)) return [];
  const { load: wanted } = expectation as { readonly load?: string };
  return timeline.loads.filter(
    ({ name, fromMs, toMs = Infinity }) => (wanted ?? name) === name && overlaps({ fromMs, toMs }, window),
  );
}

export function entryDoubtOn(
  expectation: Expectation,
  input: JudgeInput,
  { holds }: Evaluation,
): string | undefined {
  for (const { target, isRedirected, ignored = [] } of loadsJudgedBy(expectation, input)) {
    if (isRedirected && holds)
      return `${target} answers with a redirect, which reaches no pod; load the place that it leads to, or name its status under \`expect\``;
    const limit = ignored.find(limitsRate);
    if (limit !== undefined)
      return `${limit} had no effect on ${target}, and a real controller may refuse requests for it; load the Service, or leave the annotation out`;
  }
  return undefined;
}

/** What was observed, followed by the parts of the loads' routes that had no effect. */
export function withIgnoredParts(expectation: Expectation, input: JudgeInput, observed: string): string {
  const parts = new Set(loadsJudgedBy(expectation, input).flatMap(({ ignored = [] }) => ignored));
  return parts.size > 0 ? `${observed}; ${someOf([...parts], 3)} had no effect` : observed;
}
