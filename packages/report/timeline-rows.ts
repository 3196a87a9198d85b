// The rows of a run's timeline: the steps and faults, and the states of each node and pod.
import { groupBy } from "#base/collections";
import type { Mark, Segment, Tone, TimelineRow } from "#charts/model";
import { describePass } from "#diagnosis/descheduler-text";
import { describeDecision } from "#diagnosis/hpa-decision-text";
import { entryText, logsRemedy } from "#faults/fault-log";
import { isFaultVerb, isRemedyVerb } from "#faults/verbs";
import { outagesOf } from "#judge/availability";
import { wasEvicted } from "#protocol/messages/descheduler-passes";
import { rescaled, type DecisionRecord } from "#protocol/messages/hpa-decisions";
import {
  changesSomething,
  during,
  type PodState,
  type RunRecord,
  type Timeline,
  type RecordedNode,
  type RecordedPod,
} from "#record/record";
import { shortNamerOf } from "./containers.ts";
import { stateText } from "./explain.ts";

const POD_TONES: Readonly<Record<PodState, Tone | undefined>> = {
  pending: "idle",
  starting: "busy",
  ready: "good",
  unready: "warn",
  "backing-off": "bad",
  terminating: "leaving",
  succeeded: "idle",
  failed: "bad",
  gone: undefined,
};

/** Turns entries into segments that each last until the next entry. An entry without a tone leaves a gap. */
function segmentsOf(
  entries: readonly { atMs: number; tone?: Tone; label: string }[],
  endMs: number,
): Segment[] {
  return entries.flatMap(({ atMs, tone, label }, index) =>
    tone ? [{ fromMs: atMs, toMs: entries[index + 1]?.atMs ?? endMs, tone, label }] : [],
  );
}

/** Why a pass left the scale as it was, in a form that is the same for passes with the same reason. */
const holdReasonOf = (decision: DecisionRecord | undefined): string | undefined =>
  decision && !rescaled(decision) ? (decision.error ?? decision.limitedBy ?? "on target") : undefined;

/** A row for each HPA, which marks the passes that changed the scale or first gave a new reason not to. */
function decisionRows({ timeline, fromMs }: RunRecord): TimelineRow[] {
  const nameOf = shortNamerOf(timeline);
  const decisions = during(timeline.decisions, { fromMs, toMs: Infinity });
  return [...groupBy(decisions, ({ namespace, name }) => `${namespace}/${name}`).values()].map((own) => ({
    label: `${own[0].poll ? "KEDA" : "HPA"} ${nameOf(own[0].namespace, own[0].name)}`,
    marks: own.flatMap((decision, index): Mark[] => {
      const { atMs, current = 0, desired = 0, limitedBy, error } = decision;
      if (!rescaled(decision) && holdReasonOf(decision) === holdReasonOf(own[index - 1])) return [];
      const { summary: label, steps: details } = describeDecision(decision);
      if (!rescaled(decision))
        return [{ atMs, tone: (error ?? limitedBy) ? "warn" : "idle", symbol: "◇", label, details }];
      return [
        { atMs, tone: "busy", symbol: desired > current ? "▲" : "▼", label, details, hasGuideLine: true },
      ];
    }),
  }));
}

/** Marks the passes that evicted a pod, or first gave a new reason not to. */
function deschedulerRow({ deschedulerPasses = [] }: Timeline): TimelineRow {
  const marks = deschedulerPasses.flatMap((pass): Mark[] => {
    const { atMs, pods, error } = pass;
    const { summary: label } = describePass(pass);
    if (pods.some(wasEvicted)) return [{ atMs, tone: "busy", symbol: "▼", label, hasGuideLine: true }];
    return pods.length > 0 || error ? [{ atMs, tone: "warn", symbol: "◇", label }] : [];
  });
  return { label: "Descheduler", marks };
}

export function drillRows(record: RunRecord): TimelineRow[] {
  const { timeline, toMs } = record;
  const isFault = (type: string): boolean => type === "inject" || isFaultVerb(type) || isRemedyVerb(type);
  const phases = timeline.phases.map(({ atMs, name }) => ({ atMs, tone: "idle" as const, label: name }));
  const steps = timeline.steps
    .filter((step) => changesSomething(step) && !isFault(step.type))
    .map(({ atMs, text }): Mark => ({ atMs, tone: "idle", symbol: "●", label: text, hasGuideLine: true }));
  const faults = timeline.faults
    .filter(({ verb }) => verb !== "speed")
    .map(({ atMs, verb, target, detail }): Mark => ({
      atMs,
      label: entryText({ verb, target, detail }),
      hasGuideLine: true,
      ...(logsRemedy(verb) ? { tone: "good", symbol: "✚" } : { tone: "bad", symbol: "◆" }),
    }));
  const rows: TimelineRow[] = [
    { label: "Phases", segments: segmentsOf(phases, toMs) },
    { label: "Steps", marks: steps },
    { label: "Faults", marks: faults },
    ...decisionRows(record),
    deschedulerRow(timeline),
  ];
  return rows.filter(({ segments, marks }) => (segments ?? marks ?? []).length > 0);
}

/** Recolours the parts of ready segments in which the node was down, though the API still showed it as ready. */
function withOutages(
  segments: readonly Segment[],
  node: string | undefined,
  { faults }: Timeline,
): Segment[] {
  let cut = [...segments];
  for (const outage of outagesOf(faults).filter((each) => each.node === node)) {
    cut = cut.flatMap((segment) => {
      const fromMs = Math.max(segment.fromMs, outage.fromMs);
      const toMs = Math.min(segment.toMs, outage.toMs);
      if (segment.tone !== "good" || fromMs >= toMs) return [segment];
      const down: Segment = { fromMs, toMs, tone: "bad", label: "node down, still counted as ready" };
      return [{ ...segment, toMs: fromMs }, down, { ...segment, fromMs: toMs }].filter(
        (part) => part.toMs > part.fromMs,
      );
    });
  }
  return cut;
}

export function nodeRow({ name, zone, states }: RecordedNode, { timeline, toMs }: RunRecord): TimelineRow {
  const tones = { ready: "good", "not-ready": "warn", gone: undefined } as const;
  const entries = states.map(({ atMs, state }) => ({ atMs, tone: tones[state], label: state }));
  return { label: name, note: zone, segments: withOutages(segmentsOf(entries, toMs), name, timeline) };
}

export const exitMarks = ({ containers }: RecordedPod): Mark[] =>
  containers.flatMap(({ name, exits }) =>
    exits
      .filter(({ exitCode }) => exitCode !== 0)
      .map(({ atMs, reason, exitCode }): Mark => ({
        atMs,
        tone: "bad",
        symbol: "✕",
        label: `container ${name} ended with ${exitCode} (${reason})`,
      })),
  );

export function podRow(pod: RecordedPod, { timeline, toMs }: RunRecord, label: string): TimelineRow {
  const entries = pod.states.map((each) => ({
    atMs: each.atMs,
    tone: POD_TONES[each.state],
    label: stateText(each),
  }));
  const segments = withOutages(segmentsOf(entries, toMs), pod.node, timeline);
  return { label, note: pod.node, segments, marks: exitMarks(pod) };
}
