import type { Counter, Histogram } from "prom-client";
import type { Clock } from "#kit/clock";
import type { Surroundings } from "#kit/component";
import { counter, latencyHistogram } from "#kit/metrics";
import type { ApiVerb } from "../core/core.ts";
import type { Target } from "../core/request.ts";

/** Filled in as a request is understood. Only a served target goes here, which bounds the labels. */
export interface Observed {
  readonly startMs: number;
  verb: ApiVerb;
  target?: Target;
}

const LABELS = ["verb", "group", "version", "resource", "subresource"];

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

  constructor({ clock, metrics }: Surroundings) {
    this.clock = clock;
    this.count = counter(metrics, "apiserver_request_total", "Requests answered.", [...LABELS, "code"]);
    this.latency = latencyHistogram(
      metrics,
      "apiserver_request_duration_seconds",
      "Time to answer a request, watches and logs aside.",
      LABELS,
    );
  }

  begin(): Observed {
    return { startMs: this.clock.monotonicMs(), verb: "get" };
  }

  end({ startMs, verb, target }: Observed, code: number): void {
    const { group = "", version = "", plural = "" } = target?.resource ?? {};
    const subresource = target?.subresource ?? "";
    const labels = { verb: VERB_LABELS[verb], group, version, resource: plural, subresource };
    this.count.inc({ ...labels, code });
    if (verb === "watch" || subresource === "log") return;
    this.latency.observe(labels, (this.clock.monotonicMs() - startMs) / 1000);
  }
}
