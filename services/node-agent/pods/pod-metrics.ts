import type { Counter, Registry } from "prom-client";
import { counter } from "#kit/metrics";
import type { Pod } from "#kube/types";
import { PROBE_TITLES } from "../probes/container-probes.ts";
import type { Outcome, ProbeKind } from "../probes/prober.ts";

const RESULT_NAMES = { success: "successful", failure: "failed", error: "unknown" } as const;

interface Series {
  readonly metric: Counter;
  readonly labels: Record<string, string>;
  total: number;
}

/** One pod's series, under the names that the kubelet, cAdvisor and kube-state-metrics use. They go with the pod. */
export class PodMetrics {
  private readonly series = new Map<string, Series>();

  constructor(
    private readonly registry: Registry,
    private readonly pod: Pick<Pod["metadata"], "namespace" | "name" | "uid">,
  ) {}

  countProbe(container: string, kind: ProbeKind, { result }: Outcome): void {
    const labels = {
      container,
      probe_type: PROBE_TITLES[kind],
      result: RESULT_NAMES[result],
      pod_uid: this.pod.uid,
    };
    add(this.seriesOf("prober_probe_total", "Probes of a container, by type and result.", labels), 1);
  }

  countOomKill(container: string): void {
    add(
      this.seriesOf("container_oom_events_total", "Times that a container was killed for its memory.", {
        container,
      }),
      1,
    );
  }

  setRestarts(container: string, restarts: number): void {
    const labels = { container, uid: this.pod.uid };
    const series = this.seriesOf(
      "kube_pod_container_status_restarts_total",
      "Restarts of a container.",
      labels,
    );
    add(series, Math.max(0, restarts - series.total));
  }

  remove(): void {
    for (const { metric, labels } of this.series.values()) metric.remove(labels);
    this.series.clear();
  }

  private seriesOf(name: string, help: string, own: Record<string, string>): Series {
    const key = [name, ...Object.values(own)].join();
    let series = this.series.get(key);
    if (!series) {
      const labels = { namespace: this.pod.namespace ?? "", pod: this.pod.name, ...own };
      series = { metric: counter(this.registry, name, help, Object.keys(labels)), labels, total: 0 };
      this.series.set(key, series);
    }
    return series;
  }
}

function add(series: Series, amount: number): void {
  series.total += amount;
  series.metric.inc(series.labels, amount);
}
