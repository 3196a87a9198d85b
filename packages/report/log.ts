import { describePass } from "#diagnosis/descheduler-text";
import { deciderOf, describeDecision, groupRepeats } from "#diagnosis/hpa-decision-text";
import { during, type RunRecord } from "#record/record";
import { entryText } from "#faults/fault-log";
import { rescaled } from "#protocol/messages/hpa-decisions";
import { namerOf } from "./containers.ts";
import { exitMarks } from "./timeline-rows.ts";
import { timeFormatterOf } from "./wording.ts";

interface LogEntry {
  readonly atMs: number;
  readonly source: string;
  readonly text: string;
  /** Set for a Normal event, and for a decision that changed nothing. */
  readonly isRoutine?: boolean;
}

/** An entry for each change of scale, and one for each series of passes that made none for the same reason. */
function decisionEntries(record: RunRecord): LogEntry[] {
  const { timeline, fromMs } = record;
  const [nameOf, time] = [namerOf(timeline), timeFormatterOf(record)];
  return groupRepeats(during(timeline.decisions, { fromMs, toMs: Infinity })).map(([first, ...repeats]) => {
    const { summary, steps } = describeDecision(first);
    const last = repeats.at(-1);
    const repeated = last
      ? [`each ${first.poll ? "poll" : "pass"} until ${time(last.atMs)} came to the same result`]
      : [];
    return {
      atMs: first.atMs,
      source: nameOf(`${first.namespace}/${deciderOf(first)}`),
      text: [summary, ...steps, ...repeated].join("\n"),
      isRoutine: !rescaled(first),
    };
  });
}

/** At most that many entries, still oldest first. The routine ones are the first to be left out. */
export function shortened(log: readonly LogEntry[], most: number): LogEntry[] {
  const ranked = log.toSorted((a, b) => Number(a.isRoutine ?? false) - Number(b.isRoutine ?? false));
  const kept = new Set(ranked.slice(0, most));
  return log.filter((entry) => kept.has(entry));
}

/** A run's steps, faults, decisions, container exits and events in one list, oldest first. */
export function logOf(record: RunRecord): LogEntry[] {
  const { timeline, fromMs } = record;
  const nameOf = namerOf(timeline);
  const entries = [
    ...timeline.steps
      .filter(({ type }) => type !== "expect")
      .map(({ atMs, type, text }) => ({ atMs, source: type === "phase" ? "phase" : "step", text })),
    ...timeline.faults.map((fault) => ({
      atMs: fault.atMs,
      source: "fault",
      text: entryText(fault),
    })),
    ...decisionEntries(record),
    ...(timeline.deschedulerPasses ?? []).map((pass) => {
      const { summary, steps } = describePass(pass);
      return { atMs: pass.atMs, source: "descheduler", text: [summary, ...steps].join("\n") };
    }),
    ...timeline.pods.flatMap((pod) =>
      exitMarks(pod).map(({ atMs, label }) => ({ atMs, source: nameOf(pod.id), text: label })),
    ),
    ...timeline.events.map(({ atMs, about, type, reason, message, count }) => ({
      atMs,
      source: nameOf(about),
      text: `${type === "Warning" ? "⚠ " : ""}${reason}: ${message}${count > 1 ? ` (×${count})` : ""}`,
      isRoutine: type !== "Warning",
    })),
  ];
  return during(entries, { fromMs, toMs: Infinity }).sort((a, b) => a.atMs - b.atMs);
}
