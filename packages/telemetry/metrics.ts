import { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** Histogram buckets from a millisecond to five minutes. */
const LATENCY_BUCKETS_SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];

// The next three functions return the metric of that name if it exists, so that many actors can share one.

export function counter(registry: Registry, name: string, help: string, labelNames: string[] = []): Counter {
  return (
    (registry.getSingleMetric(name) as Counter | undefined) ??
    new Counter({ name, help, labelNames, registers: [registry] })
  );
}

export function gauge(registry: Registry, name: string, help: string, labelNames: string[] = []): Gauge {
  return (
    (registry.getSingleMetric(name) as Gauge | undefined) ??
    new Gauge({ name, help, labelNames, registers: [registry] })
  );
}

export function latencyHistogram(
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[] = [],
  moreBucketsSeconds: readonly number[] = [],
): Histogram {
  return (
    (registry.getSingleMetric(name) as Histogram | undefined) ??
    new Histogram({
      name,
      help,
      labelNames,
      buckets: [...LATENCY_BUCKETS_SECONDS, ...moreBucketsSeconds].sort((a, b) => a - b),
      registers: [registry],
    })
  );
}

interface Reader {
  readonly labels: Record<string, string>;
  read: () => number;
}

const readersOf = new WeakMap<object, Reader[]>();

/**
 * Adds a series that is read on each scrape. It is a counter if its name ends in `_total`. Series with the same name
 * and labels are added up. Returns the function that ends the reading, after which a counter keeps its last value.
 */
export function readOnScrape(
  registry: Registry,
  name: string,
  help: string,
  labels: Reader["labels"],
  read: Reader["read"],
): () => void {
  const metric =
    registry.getSingleMetric(name) ??
    new (name.endsWith("_total") ? Counter : Gauge)({
      name,
      help,
      labelNames: Object.keys(labels),
      registers: [registry],
      collect(this: Counter | Gauge): void {
        this.reset();
        for (const reader of readersOf.get(this) ?? []) this.inc(reader.labels, reader.read());
      },
    });
  const reader = { labels, read };
  const readers = readersOf.get(metric) ?? [];
  readers.push(reader);
  readersOf.set(metric, readers);
  return () => {
    const last = name.endsWith("_total") ? reader.read() : 0;
    reader.read = () => last;
  };
}

/**
 * Adds the process's CPU and memory, read on each scrape. prom-client's default metrics would keep a timer running in
 * every idle process.
 */
export function registerProcessMetrics(registry: Registry): void {
  readOnScrape(registry, "process_cpu_seconds_total", "User and system CPU time spent.", {}, () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  readOnScrape(registry, "process_resident_memory_bytes", "Resident memory size.", {}, () =>
    process.memoryUsage.rss(),
  );
}
