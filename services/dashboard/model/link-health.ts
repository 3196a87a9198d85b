// Decides how a link of the map is doing, and what its arrow says.
import { sum } from "#base/collections";
import { detailOf } from "#faults/request";
import type { FaultRule } from "#faults/rules";
import { meaningOf, mostFirst, rateText, shareText } from "../causes.ts";
import { countsRequests, type Flow, type Health, type LinkRow } from "../protocol.ts";
import { worstOf } from "../tones.ts";
import { capitalized } from "./health.ts";

/** A load's requests are held up once this many seconds' worth of them wait for an answer. */
const MAX_WAIT_SECONDS = 1;
const MIN_WAITING = 3;

export interface LinkFacts {
  readonly flows: readonly Flow[];
  readonly rules: readonly FaultRule[];
  readonly isMeasured: boolean;
  /** Set if the link leads to a Service that has no ready endpoint, or to nothing. */
  readonly isDeadEnd?: boolean;
}

type Verdict = Health & Pick<LinkRow, "label">;

const failedShareOf = ({ failures }: Flow): number => sum(Object.values(failures));
/** Shares are rounded, so those of several causes may not add up to exactly all. */
const failedText = (flow: Flow): string => shareText(failedShareOf(flow) > 0.998 ? 1 : failedShareOf(flow));

function trafficOf(flows: readonly Flow[]): Verdict | undefined {
  const [requests, connections] = [
    flows.filter(countsRequests),
    flows.filter((flow) => !countsRequests(flow)),
  ];
  if (requests.length > 0) {
    const answered = sum(requests, ({ perSecond }) => perSecond);
    if (answered === 0)
      return { tone: "busy", label: "waiting", text: "No request has been answered lately" };
    const rate = rateText(answered);
    return { tone: "good", label: rate, text: `${rate.replace("/s", "")} requests a second, and none fails` };
  }
  if (connections.length === 0) return undefined;
  // A connection says nothing of the requests on it, so it is never called healthy.
  const [rate, open] = [
    sum(connections, ({ perSecond }) => perSecond),
    sum(connections, (flow) => flow.open),
  ];
  const text = `${rateText(rate).replace("/s", "")} new connections a second, ${open} open`;
  return { tone: "busy", label: rate > 0 ? rateText(rate).replace("/s", " conn/s") : `${open} open`, text };
}

function failureOf(flows: readonly Flow[]): Verdict | undefined {
  const [worst] = flows.filter(failedShareOf).sort((a, b) => failedShareOf(b) - failedShareOf(a));
  if (worst) {
    const causes = mostFirst(worst.failures).map(([cause]) => meaningOf(cause));
    return {
      tone: "bad",
      label: `${failedText(worst)} fail`,
      text: `${failedText(worst)} of ${countsRequests(worst) ? "requests" : "connections"} fail`,
      cause: capitalized(causes.slice(0, 2).join("; ")),
    };
  }
  const held = flows.find(
    ({ source, open, perSecond }) =>
      source === "load" && open > Math.max(MIN_WAITING, MAX_WAIT_SECONDS * perSecond),
  );
  return (
    held && { tone: "warn", label: `${held.open} wait`, text: `${held.open} requests wait for an answer` }
  );
}

function faultOf(rules: readonly FaultRule[]): Verdict | undefined {
  if (rules.some(({ verb }) => verb === "partition"))
    return { tone: "bad", label: "partitioned", text: "Partitioned" };
  const words = rules.map(({ verb, amount }) => `${verb} ${detailOf({ verb, amount }).split(" ").at(-1)}`);
  return words[0] ? { tone: "warn", label: words[0], text: capitalized(words.join(", ")) } : undefined;
}

export function linkHealth({
  flows,
  rules,
  isMeasured,
  isDeadEnd,
}: LinkFacts): Pick<LinkRow, "health" | "label"> {
  const [fault, failure, traffic] = [faultOf(rules), failureOf(flows), trafficOf(flows)];
  // The kernel keeps no trace of a connection that a Service refuses.
  const deadEnd: Verdict | undefined =
    isDeadEnd && !failure ? { tone: "bad", label: "no endpoint", text: "Leads to no endpoint" } : undefined;
  const quiet: Verdict = isMeasured
    ? { tone: "idle", label: "quiet", text: "No traffic seen" }
    : { tone: "idle", label: "not counted", text: "Its traffic is not counted" };
  const troubles = [fault, failure, deadEnd].flatMap((each) => each ?? []);
  if (troubles.length === 0) {
    const { label, ...health } = traffic ?? quiet;
    return { health, label };
  }
  const tone = worstOf(...troubles.map((each) => each.tone));
  const labels = [...troubles, ...(traffic ? [traffic] : [])].map(({ label }) => label);
  return {
    health: { tone, text: troubles.map(({ text }) => text).join(". "), cause: failure?.cause },
    label: labels.slice(0, 2).join("\n"),
  };
}
