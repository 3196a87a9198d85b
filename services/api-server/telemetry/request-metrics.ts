import { Histogram, type Counter } from "prom-client";
import type { Clock } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { counter, latencyHistogram } from "#telemetry/metrics";
import type { ApiVerb } from "../core/core.ts";
import type { Target } from "../core/request.ts";

/**
 * The labels of a request, filled in as it is parsed. Only a served target is recorded, which bounds the label
 * values.
 */
export interface ObservedRequest {
  readonly startMs: number;
  verb: ApiVerb;
  target?: Target;
}

const LABELS = ["verb", "group", "version", "resource", "subresource"];

/**
 * The buckets of the SLI histogram. kube-prometheus' rules for the API server's objectives read those at 1, 5 and 30
 * s.
 */
const SLI_BUCKETS_SECONDS = [0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 2, 3, 5, 10, 30, 60];

/**
 * Returns the `scope` label.
 * Upstream: `CleanScope` in staging/src/k8s.io/apiserver/pkg/endpoints/metrics/metrics.go.
 */
function scopeOf(verb: ApiVerb, target: Target | undefined): string {
  if (!target) return "";
  if (target.name || verb === "create") return "resource";
  return target.namespace ? "namespace" : "cluster";
}

const VERB_LABELS: Readonly<Record<ApiVerb, string>> = {
  get: "GET",
  list: "LIST",
  watch: "WATCH",
  create: "POST",
  update: "PUT",
  patch: "PATCH",
  delete: "DELETE",
  deletecollection: "DELETE",
};

/** Counts and times the requests of both transports, under Kubernetes' names. */
export class RequestMetrics {
  private readonly clock: Clock;
  private readonly count: Counter;
  private readonly latency: Histogram;
  private readonly sliLatency: Histogram;

  constructor({ clock, metrics }: ComponentDeps) {
    this.clock = clock;
    this.count = counter(metrics, "apiserver_request_total", "Requests answered.", [...LABELS, "code"]);
    this.latency = latencyHistogram(
      metrics,
      "apiserver_request_duration_seconds",
      "Time to answer a request, watches and logs aside.",
      LABELS,
    );
    this.sliLatency = new Histogram({
      name: "apiserver_request_sli_duration_seconds",
      help: "The same time, by the scope of the request.",
      labelNames: [...LABELS, "scope"],
      buckets: SLI_BUCKETS_SECONDS,
      registers: [metrics],
    });
    // Those rules add up every scope and the errors, and give nothing while one of these has no series.
    const pods = { group: "", version: "v1", resource: "pods", subresource: "" };
    for (const scope of ["namespace", "cluster"]) this.sliLatency.zero({ verb: "LIST", ...pods, scope });
    for (const verb of ["LIST", "POST"]) this.count.inc({ verb, ...pods, code: 500 }, 0);
  }

  begin(): ObservedRequest {
    return { startMs: this.clock.monotonicMs(), verb: "get" };
  }

  end({ startMs, verb, target }: ObservedRequest, code: number): void {
    const { group = "", version = "", plural = "" } = target?.resource ?? {};
    const subresource = target?.subresource ?? "";
    const labels = { verb: VERB_LABELS[verb], group, version, resource: plural, subresource };
    this.count.inc({ code, ...labels });
    if (verb === "watch" || subresource === "log") return;
    const seconds = (this.clock.monotonicMs() - startMs) / 1000;
    this.latency.observe(labels, seconds);
    this.sliLatency.observe({ scope: scopeOf(verb, target), ...labels }, seconds);
  }
}
