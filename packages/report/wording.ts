// Phrases that the terminal summary, the pages and JUnit share.
import { formatMs } from "#base/amounts";
import { formatTime } from "#charts/scales";
import { distinctAdvice } from "#judge/advice/drill-advice";
import { clusterMs as clusterMsOf } from "#judge/fast-forward";
import { outcomeOf } from "#judge/judge";
import type { Advice, Check, RunRecord, Timeline, Window } from "#record/record";

export type TimeFormatter = (atMs: number) => string;

/** Formats times as minutes and seconds since the run's first step. */
export const timeFormatterOf =
  ({ fromMs }: Pick<Window, "fromMs">): TimeFormatter =>
  (atMs) =>
    formatTime(atMs, fromMs);

export const spanText = ({ fromMs, toMs }: Window, time: TimeFormatter): string =>
  [...new Set([time(fromMs), time(Math.max(fromMs, toMs - 1))])].join("–");

/** The length of a window in real time, and in cluster time too if that differs. */
export function lengthText({ fromMs, toMs }: Window, clusterMs: number): string {
  const [real, cluster] = [formatMs(toMs - fromMs), formatMs(clusterMs)];
  return real === cluster ? real : `${real}, or ${cluster} of cluster time`;
}

/** A window's length in cluster time, if a fast-forward made that longer than its real time. */
export function fastForwardedMs(timeline: Timeline, window: Window): number | undefined {
  const ms = Math.round(clusterMsOf(timeline, window));
  return ms - (window.toMs - window.fromMs) >= 1000 ? ms : undefined;
}

/** Whether the record only stands for a run that never began, such as that of a missing shard. */
export const neverBegan = ({ toMs }: Window): boolean => toMs === 0;

export const firstFew = (items: readonly string[], most: number): string[] =>
  items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];

export const checkName = ({ phase, expected }: Check): string => (phase ? `${phase}: ${expected}` : expected);

export const WITHOUT_FIX_NOTE = "The fix was left out, as --without-fix asked";

/** The advice of a run's failed checks, with each cause once. A run that proves nothing has none. */
export const adviceIn = ({ checks, doubts }: Pick<RunRecord, "checks" | "doubts">): Advice[] =>
  doubts.length > 0
    ? []
    : distinctAdvice(checks.flatMap(({ outcome, advice = [] }) => (outcome === "fail" ? advice : [])));

export function tallyText(record: Pick<RunRecord, "doubts" | "checks">): string {
  const words = { pass: "passed", fail: "failed", inconclusive: "inconclusive" };
  const counts = Object.entries(words).flatMap(([outcome, word]) => {
    const { length } = record.checks.filter((check) => outcomeOf(check, record) === outcome);
    return length > 0 ? [`${length} ${word}`] : [];
  });
  return counts.join(", ") || "none";
}

/** Makes equal names distinct: the second gets ` #2`. */
export function numbered(names: readonly string[]): string[] {
  const seen = new Map<string, number>();
  return names.map((name) => {
    const count = (seen.get(name) ?? 0) + 1;
    seen.set(name, count);
    return count === 1 ? name : `${name} #${count}`;
  });
}
