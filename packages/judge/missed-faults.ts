// Recognizes a fault that missed every pod, which proves nothing about pods.
import { logsFault } from "#faults/fault-log";
import { isFaultVerb } from "#faults/verbs";
import { nodeOf } from "#protocol/names/component-names";
import { during, inForce, overlaps, type FaultEntry, type Timeline } from "#record/record";
import { outagesOf } from "./availability.ts";
import type { Expectation } from "./expectations.ts";
import { isOfRequests } from "./host-doubts.ts";
import type { JudgeInput } from "./measurement.ts";
import { missedRuleDoubt } from "./missed-rules.ts";

/** Steps that test pods by themselves, whatever an earlier fault did. */
const WORKLOAD_STEPS = new Set(["apply", "patch", "scale", "restart", "undo", "metric"]);

/** A window ends on a whole second, so a fault that began within this time of its end has hardly met a request. */
const MIN_FAULT_MS = 2000;

const isFault = ({ verb }: FaultEntry): boolean => logsFault(verb) || verb === "drain";

/** The nodes that a fault was applied to. Empty for a fault on anything else. */
const nodesOf = ({ verb, target, components }: FaultEntry): string[] =>
  verb === "drain" ? [target.slice("node/".length)] : components.flatMap((name) => nodeOf(name) ?? []);

/**
 * Whether a fault hit only nodes without pods. A DaemonSet has a pod on every node, so its pods count only for a check
 * of that DaemonSet.
 */
export function struckNoPod({ pods }: Timeline, fault: FaultEntry, subject?: string): boolean {
  const nodes = new Set(nodesOf(fault));
  const hasOtherWorkloads = pods.some(({ workload }) => !workload?.includes("/daemonset/"));
  return (
    nodes.size > 0 &&
    !pods.some(
      ({ node = "", workload, states }) =>
        nodes.has(node) &&
        !/^(gone|succeeded|failed)$/.test(inForce(states, fault.atMs)?.state ?? "gone") &&
        (!workload?.includes("/daemonset/") || workload === subject || !hasOtherWorkloads),
    )
  );
}

/** The doubt about a window in which the only disruption was a fault on nodes without pods. */
export function missedFaultDoubt({ timeline, window, subject }: JudgeInput): string | undefined {
  const outages = outagesOf(timeline.faults).filter((outage) => overlaps(outage, window));
  const faults = timeline.faults.filter(
    (fault) =>
      isFault(fault) &&
      (during([fault], window).length > 0 || outages.some(({ fromMs }) => fromMs === fault.atMs)),
  );
  const [first] = faults;
  if (!first || !faults.every((fault) => struckNoPod(timeline, fault, subject))) return undefined;
  const wasTried = during(timeline.steps, window).some(
    ({ type, atMs }) => type === "delete" || (WORKLOAD_STEPS.has(type) && atMs > first.atMs),
  );
  return wasTried
    ? undefined
    : `"${first.verb} ${first.target}" struck no pod, so it proves nothing about pods; aim it with node-of/ or zone-of/`;
}

/** The doubt about a limit on requests that is judged straight after a fault, with no step between. */
function earlyJudgementDoubt(expectation: Expectation, { timeline, window }: JudgeInput): string | undefined {
  if (!isOfRequests(expectation) || expectation.atMost === undefined) return undefined;
  const last = during(timeline.steps, window).findLast(({ type }) => type !== "expect" && type !== "say");
  return last && isFaultVerb(last.type) && window.toMs - last.atMs < MIN_FAULT_MS
    ? `it was judged straight after "${last.text}", before requests could meet that fault; put a wait between them`
    : undefined;
}

export function missedFaultDoubtOn(expectation: Expectation, input: JudgeInput): string | undefined {
  const { type } = expectation;
  const isOfNodes =
    type === "nodes" || input.subject?.startsWith("node/") || (type === "events" && !input.subject);
  return (
    missedRuleDoubt(input, isOfRequests(expectation)) ??
    (isOfNodes ? undefined : missedFaultDoubt(input)) ??
    earlyJudgementDoubt(expectation, input)
  );
}
