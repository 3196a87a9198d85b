// The samples that the adapter keeps from a pod's Prometheus page.
import type { Steps } from "#base/time-slicer";
import { isComment, parseDescriptor, parseSample, type Sample } from "#telemetry/exposition";

export interface ScrapedSample extends Sample {
  /** The value only ever rises, so the adapter serves its rate. */
  readonly isCounter: boolean;
}

const MAX_LINE_CHARACTERS = 8192;

/** Splits lazily, since a page can have a million lines. */
function* linesOf(page: string): Generator<string> {
  for (let start = 0; start < page.length;) {
    const newline = page.indexOf("\n", start);
    const end = newline < 0 ? page.length : newline;
    yield page.slice(start, end).trim();
    start = end + 1;
  }
}

/**
 * Parses a scraped page, leaving out histograms' buckets and values that are not finite.
 * As in Prometheus, one bad line or one sample too many fails the whole page.
 */
export function* parseScrape(page: string, maxSamples: number): Steps<ScrapedSample[]> {
  const types = new Map<string, string>();
  const samples: ScrapedSample[] = [];
  let lineNumber = 0;
  for (const line of linesOf(page)) {
    yield 1;
    lineNumber += 1;
    if (line === "" || isComment(line)) {
      const descriptor = parseDescriptor(line);
      if (descriptor?.type) types.set(descriptor.family, descriptor.type);
      continue;
    }
    const sample = line.length <= MAX_LINE_CHARACTERS ? parseSample(line) : undefined;
    if (!sample) throw new Error(`line ${lineNumber} is not in Prometheus' text format`);
    if (!Number.isFinite(sample.value)) continue;

    const [, family = "", suffix] = /^(.*)_(bucket|count|sum|total)$/.exec(sample.name) ?? [];
    const type = types.get(sample.name) ?? types.get(family);
    if (suffix === "bucket" && type === "histogram") continue;
    const accumulates = suffix !== undefined && (type === "histogram" || type === "summary");
    const isCounter = type === "counter" || accumulates || (suffix === "total" && type !== "gauge");
    if (samples.length >= maxSamples) throw new Error(`it has more than ${maxSamples} series`);
    samples.push({ ...sample, isCounter });
  }
  return samples;
}
