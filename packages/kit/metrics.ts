import { Counter, Gauge, Histogram, type Registry } from "prom-client";

/** From a millisecond to five minutes. */
export const LATENCY_BUCKETS_SECONDS = [
  0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300,
];

// These return the metric of that name if it exists, so that many actors can share one.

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
): Histogram {
  return (
    (registry.getSingleMetric(name) as Histogram | undefined) ??
    new Histogram({ name, help, labelNames, buckets: LATENCY_BUCKETS_SECONDS, registers: [registry] })
  );
}

/** Read on each scrape. prom-client's own set would keep a timer running in every idle process. */
export function registerProcessMetrics(registry: Registry): void {
  new Counter({
    name: "process_cpu_seconds_total",
    help: "User and system CPU time spent.",
    registers: [registry],
    collect(): void {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  new Gauge({
    name: "process_resident_memory_bytes",
    help: "Resident memory size.",
    registers: [registry],
    collect(): void {
      this.set(process.memoryUsage.rss());
    },
  });
}
