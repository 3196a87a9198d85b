import type { ClusterDuration, Moment } from "#base/time";
import type { Steps } from "#base/time-slicer";
import type { Labels } from "#kube/types";
import type { ScrapedSample } from "./parse-scrape.ts";

/** The most points kept for a counter. A window that spans more scrapes is cut short. */
const MAX_POINTS = 61;

export interface Measurement {
  /** The names under which the API offers the series. */
  readonly names: readonly string[];
  readonly labels: Labels;
  /** A gauge's value, or a counter's rate per second. Absent until a counter has been scraped twice. */
  readonly value?: number;
  readonly windowMs?: number;
}

interface Series {
  readonly sample: ScrapedSample;
  /** A counter's total rise since it was first seen, across restarts, at each scrape. The oldest comes first. */
  readonly points: readonly { readonly atMs: number; readonly rise: number }[];
}

/** The series of one pod, accumulated over its scrapes. */
export interface PodSeries {
  readonly atMs: number;
  readonly byId: ReadonlyMap<string, Series>;
}

/** Adds one scrape to a pod's series. A series that the scrape lacks is dropped. */
export function* withScrape(
  earlier: PodSeries | undefined,
  samples: readonly ScrapedSample[],
  window: ClusterDuration,
  now: Moment,
): Steps<PodSeries> {
  const seriesOf = (sample: ScrapedSample): Series => {
    if (!sample.isCounter) return { sample, points: [] };
    const { points = [], sample: last = sample } = earlier?.byId.get(sample.id) ?? {};
    // A counter that went back began again from zero.
    const step = sample.value < last.value ? sample.value : sample.value - last.value;
    const inWindow = points.filter(({ atMs }) => !now.hasElapsed(window, { since: atMs }));
    // One point from before the window stays, so that the rate covers all of it.
    const kept = points.slice(-Math.min(inWindow.length + 1, MAX_POINTS - 1));
    return { sample, points: [...kept, { atMs: now.epochMs, rise: (points.at(-1)?.rise ?? 0) + step }] };
  };
  const byId = new Map<string, Series>();
  for (const sample of samples) {
    byId.set(sample.id, seriesOf(sample));
    yield 1;
  }
  return { atMs: now.epochMs, byId };
}

/**
 * Returns the names of a sample's metric. The Prometheus Adapter's default rules drop `_total`; its guide, which most
 * people follow, adds `_per_second`.
 */
function namesOf({ name, isCounter }: ScrapedSample): string[] {
  if (!isCounter) return [name];
  const stem = name.replace(/_total$/, "");
  return stem === name ? [`${stem}_per_second`] : [`${stem}_per_second`, stem];
}

export function measurementsOf({ byId }: PodSeries): Measurement[] {
  return [...byId.values()].map(({ sample, points }) => {
    const series = { names: namesOf(sample), labels: sample.labels };
    if (!sample.isCounter) return { ...series, value: sample.value };
    const first = points[0];
    const last = points.at(-1);
    if (!first || !last || last.atMs <= first.atMs) return series;
    const windowMs = last.atMs - first.atMs;
    return { ...series, value: ((last.rise - first.rise) * 1000) / windowMs, windowMs };
  });
}
