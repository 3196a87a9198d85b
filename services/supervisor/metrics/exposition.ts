import { labelAdder, linesByFamily, type FamilyLines } from "#telemetry/exposition";

/** A component's samples of a family are left out together if they would take the family past this. */
const MAX_SERIES_PER_FAMILY = 100_000;

/** Kubernetes' own names, which break Prometheus' rules for their types. Queries need the name, not the type. */
const MISNAMED = /^(# TYPE (?:kubelet_evictions|cluster_autoscaler_\w+_count)) \w+$/gm;

/** Marks those metrics as untyped, so that the page passes Prometheus' checks. */
export const withValidTypes = (page: string): string => page.replace(MISNAMED, "$1 untyped");

export interface Page {
  /** The labels to add to each sample. Their values are plain names, which need no escaping. */
  readonly labels: Readonly<Record<string, string>>;
  readonly text: string;
  /** Selects the page's metrics. By default, all are included. */
  readonly includes?: (metric: string) => boolean;
}

/** Joins several pages of Prometheus text into one, in which each family appears once, as the format demands. */
export function mergeExpositions(pages: readonly Page[], maxSeries = MAX_SERIES_PER_FAMILY): string {
  const merged = new Map<string, FamilyLines>();
  let omitted = 0;
  for (const { labels, text, includes } of pages) {
    const addLabels = labelAdder(labels);
    for (const [name, { header, samples }] of linesByFamily(text)) {
      if (includes && !includes(name)) continue;
      const family = merged.get(name) ?? { header: header.map(withValidTypes), samples: [] };
      merged.set(name, family);
      if (family.samples.length + samples.length > maxSeries) omitted += samples.length;
      else for (const sample of samples) family.samples.push(addLabels(sample));
    }
  }
  return [
    ...[...merged.values()].flatMap(({ header, samples }) => header.concat(samples)),
    "# HELP kubedrill_metrics_omitted_series Series left off this page, because their metric has too many.",
    "# TYPE kubedrill_metrics_omitted_series gauge",
    `kubedrill_metrics_omitted_series ${omitted}\n`,
  ].join("\n");
}
