import type { Counter, Histogram, Registry } from "prom-client";
import { counter, latencyHistogram, readOnScrape } from "#telemetry/metrics";

/** The values that are read from a mailbox at each scrape. */
export interface MailboxReadings {
  readonly depth: () => number;
  readonly adds: () => number;
  readonly backlogSeconds: () => number;
}

export interface MailboxMetrics {
  readonly lag: Histogram.Internal<string>;
  readonly duration: Histogram.Internal<string>;
  readonly errors: Counter.Internal;
  /** Ends the readings, so that the registry no longer keeps the mailbox and its handler alive. */
  readonly release: () => void;
}

const DURATION = "kubedrill_reconcile_duration_seconds";
const ERRORS = "kubedrill_reconcile_errors_total";
const FINER_LAG_BUCKETS_SECONDS = [0.035, 0.075, 0.15, 0.2, 0.35];

/**
 * Registers a mailbox's metrics: kubedrill's own, labelled `controller`, and client-go's `workqueue_*`, labelled
 * `name`.
 */
export function mailboxMetrics(
  registry: Registry,
  controller: string,
  readings: MailboxReadings,
): MailboxMetrics {
  const timing = (
    name: string,
    help: string,
    moreBuckets?: readonly number[],
  ): Histogram.Internal<string> => {
    const histogram = latencyHistogram(registry, name, help, ["controller"], moreBuckets);
    histogram.zero({ controller });
    return histogram.labels(controller);
  };
  const lag = timing(
    "kubedrill_reconcile_lag_seconds",
    "Time from a change being stored to its being reconciled.",
    FINER_LAG_BUCKETS_SECONDS,
  );
  const duration = timing(DURATION, "Time that one pass over one key took.");
  const errors = counter(registry, ERRORS, "Passes that failed.", ["controller"]).labels(controller);
  errors.inc(0);
  alias(registry, DURATION, "workqueue_work_duration_seconds");
  // Each failed pass is retried.
  alias(registry, ERRORS, "workqueue_retries_total");

  const waiting = "Keys waiting for a pass.";
  const backlog = "Age of the oldest stored change that is not reconciled yet.";
  const endings = [
    readOnScrape(registry, "kubedrill_reconcile_queue_depth", waiting, { controller }, readings.depth),
    readOnScrape(
      registry,
      "kubedrill_reconcile_backlog_seconds",
      backlog,
      { controller },
      readings.backlogSeconds,
    ),
    readOnScrape(registry, "workqueue_depth", waiting, { name: controller }, readings.depth),
    readOnScrape(
      registry,
      "workqueue_adds_total",
      "Passes asked for, less those merged.",
      { name: controller },
      readings.adds,
    ),
  ];
  return { lag, duration, errors, release: () => endings.forEach((end) => end()) };
}

/** Serves a metric under a second name, at no cost between scrapes. */
function alias(registry: Registry, original: string, name: string): void {
  const source = registry.getSingleMetric(original);
  if (!source || registry.getSingleMetric(name)) return;
  const get = async (): Promise<unknown> => {
    const metric = await source.get();
    const values = metric.values.map(({ labels: { controller, ...others }, ...sample }) => ({
      value: sample.value,
      labels: { name: controller, ...others },
      metricName: "metricName" in sample ? String(sample.metricName).replace(original, name) : name,
    }));
    return { ...metric, name, values };
  };
  registry.registerMetric({ name, get } as unknown as Counter);
}
