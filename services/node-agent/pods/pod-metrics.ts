import type { Counter, Histogram, Registry } from "prom-client";
import type { Labels, Pod } from "#kube/types";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import { counter, latencyHistogram } from "#telemetry/metrics";
import { PROBE_TITLES } from "../probes/container-probes.ts";
import type { ProbeOutcome } from "../probes/prober.ts";

const DURATION = "prober_probe_duration_seconds";
const RESULT_NAMES = { success: "successful", failure: "failed", error: "unknown" } as const;

interface Series<M = Counter | Histogram> {
  readonly metric: M;
  readonly labels: Labels;
}

/** The metrics of one pod, under the names that the kubelet and cAdvisor use. They are removed with the pod. */
export class PodMetrics {
  private readonly series = new Map<string, Series>();

  constructor(
    private readonly registry: Registry,
    private readonly pod: Pick<Pod["metadata"], "namespace" | "name" | "uid">,
  ) {}

  countProbe(container: string, kind: ProbeKind, { result }: ProbeOutcome, seconds: number): void {
    const labels = {
      container,
      probe_type: PROBE_TITLES[kind],
      result: RESULT_NAMES[result],
      pod_uid: this.pod.uid,
    };
    this.count("prober_probe_total", "Probes of a container, by type and result.", labels);
    // As in the kubelet, a probe that failed is not timed.
    if (result === "failure") return;
    const timing = this.seriesOf(DURATION, { container, probe_type: labels.probe_type }, (names) =>
      latencyHistogram(this.registry, DURATION, "Time that a probe took, unless it failed.", names),
    );
    timing.metric.observe(timing.labels, seconds);
  }

  countOomKill(container: string): void {
    this.count("container_oom_events_total", "Times that a container was killed for its memory.", {
      container,
    });
  }

  remove(): void {
    for (const { metric, labels } of this.series.values()) metric.remove(labels);
    this.series.clear();
  }

  private count(name: string, help: string, own: Labels): void {
    const { metric, labels } = this.seriesOf(name, own, (names) => counter(this.registry, name, help, names));
    metric.inc(labels);
  }

  private seriesOf<M extends Counter | Histogram>(
    name: string,
    own: Labels,
    make: (labelNames: string[]) => M,
  ): Series<M> {
    const key = [name, ...Object.values(own)].join();
    let series = this.series.get(key);
    if (!series) {
      const labels = { namespace: this.pod.namespace ?? "", pod: this.pod.name, ...own };
      series = { metric: make(Object.keys(labels)), labels };
      this.series.set(key, series);
    }
    return series as Series<M>;
  }
}
