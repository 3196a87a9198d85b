// The words for the faults on traffic that explain failed requests.
import { plural } from "#base/words";
import { describeFault } from "#faults/request";
import { DNS_TARGET } from "#faults/targets";
import { struckLinksOf, type StruckLink } from "#judge/traffic-faults";
import type { RecordedPod, Timeline, Window } from "#record/record";
import type { TimeFormatter } from "./wording.ts";

const MAX_LINES = 2;

/** The cause, in words that are the same for every pod that one fault struck. */
export function linkCause({ rule, role }: StruckLink): string {
  if (role === "entrance") return "The link to the pods had a fault";
  if (rule.target === DNS_TARGET) return "The pods need DNS, which had a fault";
  const link = rule.options.from ? `between ${rule.options.from} and` : "to";
  return `The pods need the link ${link} ${rule.target}, which had a fault`;
}

/** A line for each of the first few links of a pod that a fault struck. Empty if there is none. */
export const struckLinkLines = (
  timeline: Timeline,
  pod: RecordedPod,
  window: Window,
  time: TimeFormatter,
): string[] =>
  struckLinksOf(timeline, pod, window)
    .slice(0, MAX_LINES)
    .map(
      ({ rule, hit }) =>
        `"${describeFault(rule)}", begun at ${time(rule.fromMs)}, struck ${plural(hit.count, "packet")} ` +
        `between ${hit.peer} and ${hit.target}`,
    );
