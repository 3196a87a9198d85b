// Formats values and times, and works out the axes of charts.
import type { Point, Series, Span, Unit } from "./model.ts";
import { shareOf } from "./placement.ts";

const short = (value: number): string => String(Number(value.toPrecision(Math.abs(value) < 1000 ? 3 : 6)));
const MEBIBYTE = 2 ** 20;

const FORMATS: Readonly<Record<Unit, (value: number) => string>> = {
  count: short,
  perSecond: (value) => `${short(value)}/s`,
  ms: (value) => (value < 1000 ? `${short(value)} ms` : `${short(value / 1000)} s`),
  millicores: (value) => `${Math.round(value)}m`,
  bytes: (value) =>
    value < 1024 * MEBIBYTE ? `${short(value / MEBIBYTE)}Mi` : `${short(value / 1024 / MEBIBYTE)}Gi`,
  share: (value) => `${short(value * 100)}%`,
};

export const formatValue = (value: number, unit: Unit): string => FORMATS[unit](value);

/** A round top for an axis from zero, whose half is round too. */
export function axisTop(largest: number, unit: Unit): number {
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(Math.max(largest, 2 * MEBIBYTE)));
  const least = Math.max(largest, unit === "share" ? 0.1 : 2);
  const power = 10 ** Math.floor(Math.log10(least));
  return ([1, 2, 4, 6, 8].find((factor) => factor * power >= least) ?? 10) * power;
}

/** Formats a time as `1:05`, `3:01:05` or `2d 3:01:05` since the origin, or as the time of day if there is no origin. */
export function formatTime(atMs: number, originMs?: number, { tenths = false } = {}): string {
  if (originMs === undefined) return new Date(atMs).toTimeString().slice(0, 8);
  const whole = Math.floor(Math.abs(atMs - originMs) / 100);
  const seconds = Math.floor(whole / 10);
  const [days, hours, minutes] = [86_400, 3600, 60].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number,
  ];
  const padded = (count: number): string => String(count).padStart(2, "0");
  const lead = hours > 0 ? `${days > 0 ? `${days}d ` : ""}${hours % 24}:${padded(minutes % 60)}` : minutes;
  const text = `${lead}:${padded(seconds % 60)}`;
  return `${atMs < originMs ? "-" : ""}${text}${tenths ? `.${whole % 10}` : ""}`;
}

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200];

export function timeTicks({ fromMs, toMs }: Span, originMs = 0, most = 10): number[] {
  const leastMs = (toMs - fromMs) / most;
  const stepMs =
    1000 * (TICK_SECONDS.find((step) => step * 1000 >= leastMs) ?? Math.ceil(leastMs / 86_400_000) * 86_400);
  const firstMs = originMs + Math.ceil((fromMs - originMs) / stepMs) * stepMs;
  const length = Math.max(0, Math.floor((toMs - firstMs) / stepMs) + 1);
  return Array.from({ length }, (_, index) => firstMs + index * stepMs);
}

/** The width of a digit in an axis label, and the space around the label, in pixels. Both err on the wide side. */
const [DIGIT_WIDTH, LABEL_MARGIN] = [8, 14];

/** The ticks whose labels fit on an axis of that many pixels. A label starts at its tick. */
export function ticksThatFit(span: Span, originMs: number | undefined, width: number): number[] {
  const labelWidth = formatTime(span.toMs, originMs).length * DIGIT_WIDTH + LABEL_MARGIN;
  const most = Math.max(1, Math.min(12, width / labelWidth));
  return timeTicks(span, originMs, most).filter(
    (atMs) => (1 - shareOf(span, atMs)) * width >= labelWidth - LABEL_MARGIN,
  );
}

export const valueAt = (points: readonly Point[], atMs: number): number | null =>
  points.findLast(([pointMs]) => pointMs <= atMs)?.[1] ?? null;

/** The series over one list of times, from the span's start to its end, as uPlot takes them. */
export function align(series: readonly Series[], { fromMs, toMs }: Span): [number[], ...(number | null)[][]] {
  // A step is drawn from one point to the next, so a gap takes two: one to end the line at, and an empty one.
  const inside = series.flatMap(({ points }) =>
    points.flatMap(([atMs, value]) => (value === null ? [atMs, atMs + 1] : [atMs])),
  );
  const times = [...new Set([fromMs, toMs, ...inside.filter((atMs) => atMs > fromMs && atMs < toMs)])];
  times.sort((a, b) => a - b);
  const columns = series.map(({ points }) => {
    let next = 0;
    return times.map((atMs) => {
      while ((points[next]?.[0] ?? Infinity) <= atMs) next++;
      return points[next - 1]?.[1] ?? null;
    });
  });
  return [times, ...columns.map((values) => values.map((value, at) => value ?? values[at - 1] ?? null))];
}

export const largestOf = (values: readonly (number | null)[]): number =>
  values.reduce<number>((largest, value) => Math.max(largest, value ?? 0), 0);
