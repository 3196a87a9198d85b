// Builds the page's charts, as data, from the recorder's history.
import { groupBy, sum } from "#base/collections";
import type { Chart, Mark, Point, Series, Span, Tone, Unit, TimelineRow, ChartStack } from "#charts/model";
import { entryText, logsRemedy } from "#faults/fault-log";
import { percentileMs } from "#load/latency-buckets";
import { failuresByCause, type SecondResult } from "#load/results";
import type { ProbeStreak } from "#protocol/messages/probe-streak";
import { styleOfCause } from "#report/cause-styles";
import { meaningOf, mostFirst } from "../causes.ts";
import type { WorkloadRow } from "../protocol.ts";
import type { Recorder } from "#record/recorder/recorder";
import { CLUSTER } from "./gauges.ts";

const MIN_POD_SPAN_MS = 30_000;
const MIN_CLUSTER_SPAN_MS = 60_000;
const MAX_CAUSES = 4;
const PROBE_TONES: Readonly<Record<ProbeStreak["result"], Tone>> = {
  success: "good",
  failure: "bad",
  error: "warn",
};

const chart = (title: string, unit: Unit, ...series: Series[]): Chart => ({
  type: "chart",
  title,
  unit,
  series,
});

function faultRow({ timeline }: Recorder, { fromMs }: Span): TimelineRow {
  const marks = timeline.faults.flatMap(({ atMs, verb, target, detail }): Mark[] => {
    const look = logsRemedy(verb)
      ? ({ tone: "good", symbol: "▲" } as const)
      : ({ tone: "bad", symbol: "✕" } as const);
    return atMs >= fromMs
      ? [{ atMs, label: entryText({ verb, target, detail }), hasGuideLine: true, ...look }]
      : [];
  });
  return { label: `last: ${marks.at(-1)?.label}`, marks };
}

const unrecorded = ({ startedAtMs }: Recorder, { fromMs }: Span): ChartStack["shadedSpans"] =>
  startedAtMs > fromMs
    ? [{ fromMs, toMs: startedAtMs, label: "before the page was opened: only load and faults" }]
    : [];

/** The charts of requests and latency. Loads that ran in the same second are added up, and a second with no result is a gap. */
function loadCharts(results: readonly SecondResult[], { fromMs }: Span): Chart[] {
  const bySecond = groupBy(
    results.filter(({ atMs }) => atMs >= fromMs - 1000),
    ({ atMs }) => atMs,
  );
  const seconds = [...bySecond].sort(([a], [b]) => a - b);
  if (seconds.length === 0) return [];
  const points = (valueOf: (parts: SecondResult[]) => number | undefined): Point[] =>
    seconds.flatMap(([atMs, parts]): Point[] => [
      [atMs, valueOf(parts) ?? null],
      ...(bySecond.has(atMs + 1000) ? [] : [[atMs + 1000, null] as const]),
    ]);
  const total = (field: "sent" | "failed"): Point[] => points((parts) => sum(parts, (part) => part[field]));
  const latency = (rank: number): Series => ({
    label: `p${rank}`,
    points: points((parts) =>
      percentileMs(
        parts.map(({ latencyBuckets }) => latencyBuckets),
        rank,
      ),
    ),
  });
  const causes = mostFirst(failuresByCause(seconds.flatMap(([, parts]) => parts))).slice(0, MAX_CAUSES);
  // With one cause, the series of all failures names it.
  const [onlyCause] = causes.length === 1 ? (causes[0] ?? []) : [];
  const byCause = (onlyCause ? [] : causes).map(([cause]): Series => ({
    label: meaningOf(cause),
    ...styleOfCause(cause),
    points: points((parts) => failuresByCause(parts)[cause] ?? 0),
  }));
  return [
    chart(
      "Requests and errors",
      "perSecond",
      { label: "sent", points: total("sent"), tone: "busy", filled: true },
      {
        label: onlyCause ? `failed: ${meaningOf(onlyCause)}` : "failed",
        points: total("failed"),
        tone: "bad",
        filled: true,
      },
    ),
    ...(byCause.length > 0 ? [chart("Failures by cause", "perSecond", ...byCause)] : []),
    chart("Latency", "ms", latency(50), latency(99)),
  ];
}

const seriesOf =
  ({ series }: Recorder, { fromMs }: Span, subject: string) =>
  (name: string, label: string, look: Partial<Series> = {}): Series => ({
    label,
    points: series.since(fromMs, subject, name),
    ...look,
  });

function workloadCharts(recorder: Recorder, span: Span, { key, name, hpa }: WorkloadRow): Chart[] {
  const series = seriesOf(recorder, span, key);
  const unit = hpa?.cpu?.unit ?? "millicores";
  return [
    chart(
      `Replicas of ${name}`,
      "count",
      series("ready", "able to serve", { tone: "good", filled: true }),
      series("desired", "desired", { tone: "busy" }),
      series("reported", "ready in its status", { tone: "idle" }),
    ),
    chart(
      `CPU of ${name}, ${unit === "share" ? "of its requests" : "per pod"}`,
      unit,
      series(unit, "used", { filled: true }),
      ...(hpa?.cpu
        ? [series("target", "the HPA's target", { tone: "bad" }), series("seen", "as the HPA saw it")]
        : []),
    ),
  ];
}

export function clusterCharts(
  recorder: Recorder,
  longest: Span,
  workload: WorkloadRow | undefined,
): ChartStack {
  // The charts start with the first thing that is known.
  const earlier = [...recorder.loadSeconds, ...recorder.timeline.faults].filter(
    ({ atMs }) => atMs >= longest.fromMs - 1000,
  );
  const knownMs = earlier.reduce((firstMs, { atMs }) => Math.min(firstMs, atMs - 1000), recorder.startedAtMs);
  const span = {
    ...longest,
    fromMs: Math.max(longest.fromMs, Math.min(knownMs, longest.toMs - MIN_CLUSTER_SPAN_MS)),
  };
  const series = seriesOf(recorder, span, CLUSTER);
  const faults = faultRow(recorder, span);
  const [first, ...others] = [
    ...loadCharts(recorder.loadSeconds, span),
    ...(workload ? workloadCharts(recorder, span, workload) : []),
  ];
  return {
    span,
    shadedSpans: unrecorded(recorder, span),
    // Where there is little room, a chart says more than the names of the faults that are marked in it.
    panels: [
      ...(first ? [first] : []),
      ...(faults.marks?.length ? [{ type: "rows", title: "Faults", rows: [faults] } as const] : []),
      ...others,
      chart("Reconciliation lag", "ms", series("lagMs", "mean", { tone: "leaving", filled: true })),
      chart("Stale status", "ms", series("staleMs", "the oldest", { tone: "warn", filled: true })),
    ],
  };
}

/** A row for each probe of each container. A result is drawn until the next result of the same probe. */
function probeRows(streaks: readonly ProbeStreak[]): TimelineRow[] {
  const labelOf = ({ container, kind }: ProbeStreak): string => `${kind}: ${container}`;
  return [...new Set(streaks.map(labelOf))].sort().map((label) => ({
    label,
    segments: streaks
      .filter((streak) => labelOf(streak) === label)
      .map(({ runId, fromMs, toMs, result, count, message }, index, all) => {
        const next = all[index + 1];
        const text = `${count} × ${result}${message && `: ${message}`}`;
        return {
          fromMs,
          toMs: next?.runId === runId ? next.fromMs : toMs,
          tone: PROBE_TONES[result],
          label: text,
        };
      }),
  }));
}

export function podCharts(
  recorder: Recorder,
  longest: Span,
  uid: string,
  streaks: readonly ProbeStreak[],
): ChartStack {
  // The charts of a new pod start when the pod did.
  const [firstMs = Infinity] = recorder.series.since(longest.fromMs, uid, "memory")[0] ?? [];
  const knownMs = Math.min(firstMs, longest.toMs - MIN_POD_SPAN_MS, ...streaks.map(({ fromMs }) => fromMs));
  const span = { ...longest, fromMs: Math.max(longest.fromMs, knownMs) };
  const series = seriesOf(recorder, span, uid);
  return {
    span,
    shadedSpans: unrecorded(recorder, span).map((shaded) => ({ ...shaded, label: "usage not recorded" })),
    panels: [
      ...(streaks.length > 0 ? [{ type: "rows", title: "Probes", rows: probeRows(streaks) } as const] : []),
      chart("CPU", "millicores", series("millicores", "used", { filled: true })),
      chart("Throttling", "share", series("throttled", "share", { tone: "warn", filled: true })),
      chart("Memory", "bytes", series("memory", "used", { tone: "leaving", filled: true })),
    ],
  };
}
