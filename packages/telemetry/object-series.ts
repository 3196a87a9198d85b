// Prometheus text worked out from objects when it is scraped, so that it costs nothing in between.

export type SeriesLabels = Readonly<Record<string, string | undefined>>;
export type Reading = number | boolean | undefined;
export type LabelledReading = readonly [SeriesLabels, Reading];

/** One metric of an object. An undefined reading has no series; a name that ends in `_total` is a counter. */
export type Family<T> = readonly [
  name: string,
  help: string,
  read: (object: T) => Reading | readonly LabelledReading[],
];

export interface ObjectSeries<T> {
  /** Goes before each family's name. */
  readonly prefix: string;
  readonly identify: (object: T) => SeriesLabels;
  readonly families: readonly Family<T>[];
}

const escaped = (text: string): string =>
  /["\\\n]/.test(text) ? text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n") : text;

/** Each pair begins with a comma. */
function formatLabels(labels: SeriesLabels): string {
  let text = "";
  for (const name in labels) text += `,${name}="${escaped(labels[name] ?? "")}"`;
  return text;
}

/** Stops before the first object whose series would pass the bound, so that none is described in part. */
export function renderSeries<T>(
  { prefix, identify, families }: ObjectSeries<T>,
  objects: readonly T[],
  maxSeries = Infinity,
): { readonly text: string; readonly omitted: number } {
  const lines = families.map((): string[] => []);
  let [described, total] = [0, 0];
  for (const object of objects) {
    const identity = formatLabels(identify(object));
    const own = families.map(([name, , read]) => {
      const found = read(object);
      // By labels: a series that appeared twice would spoil the scrape.
      const samples = new Map<string, string>();
      for (const [labels, value] of typeof found === "object" ? found : [[{}, found] as const]) {
        if (value === undefined) continue;
        const pairs = (identity + formatLabels(labels)).slice(1);
        samples.set(pairs, `${prefix}${name}${pairs && `{${pairs}}`} ${Number(value)}\n`);
      }
      total += samples.size;
      return samples;
    });
    if (total > maxSeries) break;
    for (const [index, samples] of own.entries()) lines[index]?.push(...samples.values());
    described += 1;
  }
  const text = families.map(([name, help], index) => {
    const type = name.endsWith("_total") ? "counter" : "gauge";
    return `# HELP ${prefix}${name} ${help}\n# TYPE ${prefix}${name} ${type}\n${lines[index]?.join("")}`;
  });
  return { text: text.join(""), omitted: objects.length - described };
}
