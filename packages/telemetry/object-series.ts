// Renders Prometheus text from objects when it is scraped, so that the series cost nothing between scrapes.
import { sum } from "#base/collections";
import { runToEnd, type Steps } from "#base/time-slicer";

export type SeriesLabels = Readonly<Record<string, string | undefined>>;
export type Reading = number | boolean | undefined;
export type LabelledReading = readonly [SeriesLabels, Reading];

/** A metric family of an object. An undefined reading has no series, and a name that ends in `_total` is a counter. */
export type Family<T> = readonly [
  name: string,
  help: string,
  read: (object: T) => Reading | readonly LabelledReading[],
];

export interface ObjectSeries<T> {
  /** The prefix of each family's name. */
  readonly prefix: string;
  readonly identify: (object: T) => SeriesLabels;
  readonly families: readonly Family<T>[];
}

const escaped = (text: string): string =>
  /["\\\n]/.test(text) ? text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n") : text;

/** Formats labels, with a comma before each pair. */
function formatLabels(labels: SeriesLabels): string {
  let text = "";
  for (const name in labels) text += `,${name}="${escaped(labels[name] ?? "")}"`;
  return text;
}

export interface RenderedSeries {
  readonly text: string;
  /** How many objects were left out because of the bound on series. */
  readonly omitted: number;
}

/** Returns one object's lines for one family. */
function sampleLines<T>(fullName: string, identity: string, read: Family<T>[2], object: T): string[] {
  const found = read(object);
  // Keyed by labels, because a series that appeared twice would fail the scrape.
  const lines = new Map<string, string>();
  for (const [labels, value] of typeof found === "object" ? found : [[{}, found] as const]) {
    if (value === undefined) continue;
    const pairs = (identity + formatLabels(labels)).slice(1);
    lines.set(pairs, `${fullName}${pairs && `{${pairs}}`} ${Number(value)}\n`);
  }
  return [...lines.values()];
}

/**
 * Renders the objects' series, one object in each step. It stops before the first object whose series would
 * pass the bound, so that no object is described in part.
 */
export function* renderSeriesInSteps<T>(
  { prefix, identify, families }: ObjectSeries<T>,
  objects: readonly T[],
  maxSeries = Infinity,
): Steps<RenderedSeries> {
  const linesByFamily = families.map((): string[] => []);
  let described = 0;
  let total = 0;
  for (const object of objects) {
    const identity = formatLabels(identify(object));
    const own = families.map(([name, , read]) => sampleLines(prefix + name, identity, read, object));
    const count = sum(own, (lines) => lines.length);
    total += count;
    if (total > maxSeries) break;
    for (const [index, lines] of own.entries()) linesByFamily[index]?.push(...lines);
    described += 1;
    yield count;
  }
  const text = families.map(([name, help], index) => {
    const type = name.endsWith("_total") ? "counter" : "gauge";
    return `# HELP ${prefix}${name} ${help}\n# TYPE ${prefix}${name} ${type}\n${linesByFamily[index]?.join("")}`;
  });
  return { text: text.join(""), omitted: objects.length - described };
}

/** Renders the series of a few objects, without a pause. */
export const renderSeries = <T>(series: ObjectSeries<T>, objects: readonly T[]): RenderedSeries =>
  runToEnd(renderSeriesInSteps(series, objects));
