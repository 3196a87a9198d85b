import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realMs, type Moment } from "#base/time";
import type { TimeSlicer } from "#base/time-slicer";
import type { Pod } from "#kube/types";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import { metricsResolution } from "#protocol/settings/timings";
import { counter } from "#telemetry/metrics";
import { parseScrape } from "./parse-scrape.ts";
import { withScrape, type PodSeries } from "./pod-series.ts";
import { asksForScraping } from "./scrape-target.ts";

const MAX_PODS = 500;
const MAX_SERIES_PER_POD = 2000;
/** The most series of all pods together, shared out evenly when there are many pods. */
const MAX_SERIES_IN_ALL = 100_000;
/** How long a namespace is still scraped after the last request for its metrics. */
const IDLE_TIMEOUT = clusterSeconds(300, { floorSeconds: 30 });
/** How long the request that wakes the scraper waits for slow pods. */
const FIRST_SCRAPE_TIMEOUT = realMs(2000);

export type Scraped = { readonly series: PodSeries } | { readonly error: string };

interface Target {
  series?: PodSeries;
  error?: string;
  /** The scrape in flight, kept so that a pod which hangs holds only one connection. */
  scraping?: Promise<void>;
}

export interface ScraperParts {
  readonly cluster: Pick<ClusterConfig, "metricsResolutionMs" | "rateWindowMs">;
  /** Lists the pods of a namespace, or of all if it is empty. */
  readonly podsIn: (namespace: string) => readonly Pod[];
  readonly readPage: (pod: Pod) => Promise<string>;
  readonly slicer: TimeSlicer;
}

/**
 * Scrapes annotated pods once per metrics resolution, in the namespaces whose metrics are requested. Otherwise it
 * costs nothing.
 */
export class Scraper {
  private readonly lastAsked = new Map<string, Moment>();
  /** The scraped pods, by uid. */
  private targets = new Map<string, Target>();

  constructor(
    private readonly parts: ScraperParts,
    private readonly deps: ComponentDeps,
  ) {}

  /**
   * Keeps a namespace scraped for a while, or all namespaces if it is empty. If it was not being scraped, this waits
   * for a first scrape.
   */
  async keepScraped(namespace: string): Promise<void> {
    const { clock } = this.deps;
    const wasIdle = this.lastAsked.size === 0;
    const isNew = !this.lastAsked.has(namespace);
    this.lastAsked.set(namespace, clock.now());
    if (wasIdle) void this.keepScraping();
    if (!isNew) return;
    const scrapes = this.scrapeAll((target) => !target.series);
    await clock.within(FIRST_SCRAPE_TIMEOUT, () => Promise.all(scrapes)).catch(() => {});
  }

  latest({ metadata }: Pod): Scraped {
    const target = this.targets.get(metadata.uid);
    if (!target && this.targets.size >= MAX_PODS) return { error: `only ${MAX_PODS} pods are scraped` };
    const { series, error } = target ?? {};
    return series && !error ? { series } : { error: error ?? "it has not been scraped yet" };
  }

  private async keepScraping(): Promise<void> {
    const { clock } = this.deps;
    do {
      await clock.sleep(metricsResolution(this.parts.cluster));
      for (const [namespace, since] of this.lastAsked) {
        if (clock.now().hasElapsed(IDLE_TIMEOUT, { since })) this.lastAsked.delete(namespace);
      }
      void this.scrapeAll(() => true);
    } while (this.lastAsked.size > 0);
  }

  private scrapeAll(isDue: (target: Target) => boolean): Promise<void>[] {
    const namespaces = this.lastAsked.has("") ? [""] : [...this.lastAsked.keys()];
    const pods = namespaces.flatMap(this.parts.podsIn).filter(asksForScraping).slice(0, MAX_PODS);
    const maxSeries = Math.min(MAX_SERIES_PER_POD, Math.floor(MAX_SERIES_IN_ALL / pods.length));
    const known = this.targets;
    this.targets = new Map();
    return pods.flatMap((pod) => {
      const target = known.get(pod.metadata.uid) ?? {};
      this.targets.set(pod.metadata.uid, target);
      if (!isDue(target)) return [];
      target.scraping ??= this.scrape(pod, target, maxSeries).finally(() => delete target.scraping);
      return target.scraping;
    });
  }

  private async scrape(pod: Pod, target: Target, maxSeries: number): Promise<void> {
    const { clock, metrics } = this.deps;
    const { cluster, readPage, slicer } = this.parts;
    const window = clusterSeconds(cluster.rateWindowMs / 1000, { floorSeconds: 2 });
    try {
      const page = await readPage(pod);
      // A sample's time is when it was read, however long it then waits to be parsed.
      const scrapedAt = clock.now();
      const samples = await slicer.run(parseScrape(page, maxSeries));
      target.series = await slicer.run(withScrape(target.series, samples, window, scrapedAt));
      target.error = undefined;
    } catch (error) {
      target.error = `its scrape failed: ${messageOf(error)}`;
    }
    counter(metrics, "kubedrill_pod_scrapes_total", "Scrapes of pods' Prometheus pages.", ["result"]).inc({
      result: target.error ? "failure" : "success",
    });
  }
}
