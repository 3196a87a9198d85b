import { formatTimestamp } from "#base/time";
import type { Steps, TimeSlicer } from "#base/time-slicer";
import { CUSTOM_METRICS_GROUP } from "#kube/adapter-metrics";
import { keyFor } from "#kube/meta";
import { pods } from "#kube/resources";
import type { KubeObject, Pod } from "#kube/types";
import { noSuchPath, notFound } from "../errors/api-errors.ts";
import {
  DESCRIBED_KINDS,
  NAMESPACE_KIND,
  type DescribedKind,
  type ObjectReader,
} from "./described-objects.ts";
import { measurementsOf, type Measurement } from "./pod-series.ts";
import { asksForScraping, SCRAPE_ANNOTATION } from "./scrape-target.ts";
import type { Scraper } from "./scraper.ts";
import { labelTest, metricNotFound, quantityOf } from "./values.ts";

const NAMES_IN_A_HINT = 8;

interface Query {
  readonly kind: DescribedKind;
  readonly namespace: string;
  /** The object's name, or `*` for all objects that the label selector matches. */
  readonly name: string;
  readonly metric: string;
}

type PodMeasurement = Measurement & { readonly pod: Pod; readonly atMs: number };

function queryOf([scope, namespace = "", resource, ...rest]: readonly string[]): Query {
  const [name = "", metric = ""] = resource === "metrics" ? [namespace, ...rest] : rest;
  const isWhole = scope === "namespaces" && rest.length === (resource === "metrics" ? 1 : 2);
  if (!isWhole) throw noSuchPath();
  const kind =
    resource === "metrics" ? NAMESPACE_KIND : DESCRIBED_KINDS.find((each) => each.resource.id === resource);
  if (kind) return { kind, namespace, name, metric };
  const known = DESCRIBED_KINDS.map((each) => each.resource.id).join(", ");
  throw metricNotFound(`${metric} for ${resource}`, `metrics describe only ${known}`);
}

function itemOf(
  version: string,
  metric: string,
  object: KubeObject,
  found: readonly PodMeasurement[],
): object {
  const { kind, apiVersion, metadata } = object;
  const windowMs = found.reduce((longest, { windowMs = 0 }) => Math.max(longest, windowMs), 0);
  const windowSeconds = Math.round(windowMs / 1000) || undefined;
  return {
    describedObject: { kind, namespace: metadata.namespace, name: metadata.name, apiVersion },
    ...(version === "v1beta1"
      ? { metricName: metric, selector: null, window: windowSeconds }
      : { metric: { name: metric, selector: null }, windowSeconds }),
    timestamp: formatTimestamp(found.reduce((latest, { atMs }) => Math.max(latest, atMs), 0)),
    value: quantityOf(found.reduce((sum, { value = 0 }) => sum + value, 0)),
  };
}

/** Serves `custom.metrics.k8s.io`. An object's value is the sum of a metric's series over the pods behind it. */
export class CustomMetrics {
  constructor(
    private readonly objects: ObjectReader,
    private readonly scraper: Pick<Scraper, "keepScraped" | "latest">,
    private readonly slicer: TimeSlicer,
  ) {}

  async names(): Promise<string[]> {
    await this.scraper.keepScraped("");
    const measured = await this.measure(this.objects.list(pods, ""));
    const metrics = new Set(measured.flatMap(({ names }) => names));
    return DESCRIBED_KINDS.flatMap(({ resource }) =>
      [...metrics].sort().map((name) => `${resource.id}/${name}`),
    );
  }

  async read(version: string, path: readonly string[], parameters: URLSearchParams): Promise<object> {
    const query = queryOf(path);
    const { kind, namespace, name, metric } = query;
    const matchesSeries = labelTest(parameters.get("metricLabelSelector"));
    const described = this.describedBy(query, parameters.get("labelSelector"));
    if (described.length > 0) await this.scraper.keepScraped(namespace);

    const podsInNamespace = this.objects.list(pods, namespace);
    const candidates = kind.resource === pods ? (described as Pod[]) : podsInNamespace;
    const found = (await this.measure(candidates)).filter(
      ({ names, labels, value }) => names.includes(metric) && matchesSeries(labels) && value !== undefined,
    );
    const items = described.flatMap((object) => {
      const own = found.filter(({ pod }) => kind.covers(object, pod, this.objects));
      // An exporter speaks for an object by naming it in a label, such as service="web".
      const label = kind.resource.kind.toLowerCase();
      const series =
        own.length > 0 ? own : found.filter(({ labels }) => labels[label] === object.metadata.name);
      return series.length > 0 ? [itemOf(version, metric, object, series)] : [];
    });
    if (items.length === 0 && described.length > 0) {
      const behind = candidates.filter((pod) =>
        described.some((each) => kind.covers(each, pod, this.objects)),
      );
      const what = `${metric} for ${kind.resource.id}${name === "*" ? "" : ` ${name}`}`;
      throw metricNotFound(what, await this.explainMissing(metric, behind));
    }
    return { kind: "MetricValueList", apiVersion: `${CUSTOM_METRICS_GROUP}/${version}`, metadata: {}, items };
  }

  private describedBy({ kind: { resource }, namespace, name }: Query, selector: string | null): KubeObject[] {
    const matches = labelTest(selector);
    if (name === "*")
      return this.objects.list(resource, namespace).filter(({ metadata }) => matches(metadata.labels));
    const object = this.objects.get(resource, resource.namespaced ? keyFor({ namespace, name }) : name);
    if (!object) throw notFound(resource, name);
    return [object];
  }

  private measure(candidates: readonly Pod[]): Promise<PodMeasurement[]> {
    return this.slicer.run(this.measureInSteps(candidates));
  }

  private *measureInSteps(candidates: readonly Pod[]): Steps<PodMeasurement[]> {
    const found: PodMeasurement[] = [];
    for (const pod of candidates.filter(asksForScraping)) {
      const scraped = this.scraper.latest(pod);
      if ("error" in scraped) continue;
      const { series } = scraped;
      for (const measurement of measurementsOf(series))
        found.push({ ...measurement, pod, atMs: series.atMs });
      yield series.byId.size;
    }
    return found;
  }

  private async explainMissing(metric: string, behind: readonly Pod[]): Promise<string> {
    const first = behind.find(asksForScraping);
    if (!first) return `no running pod behind it has the annotation ${SCRAPE_ANNOTATION}: "true"`;
    const measured = await this.measure(behind);
    const scraped = this.scraper.latest(first);
    if (measured.length === 0 && "error" in scraped) return `pod ${first.metadata.name}: ${scraped.error}`;
    const named = measured.filter(({ names }) => names.includes(metric));
    if (named.some(({ value }) => value !== undefined)) return "none of its series matches the selector";
    if (named.length > 0) return "a rate needs two scrapes, and there has been one";
    const offered = [...new Set(measured.map(({ names }) => names[0]))].sort();
    const more = offered.length > NAMES_IN_A_HINT ? ` and ${offered.length - NAMES_IN_A_HINT} more` : "";
    return `the pods offer ${offered.slice(0, NAMES_IN_A_HINT).join(", ") || "nothing"}${more}`;
  }
}
