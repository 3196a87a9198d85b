import { Gauge, Histogram, type Registry } from "prom-client";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import { counter, latencyHistogram } from "#telemetry/metrics";
import type { SchedulingQueue } from "./queue/scheduling-queue.ts";

export interface SchedulerMetrics {
  attempted(result: "scheduled" | "unschedulable" | "error", seconds: number): void;
  decided(seconds: number): void;
  bound(attempts: number, secondsSinceFirst: number): void;
  triedPreemption(victims: number): void;
}

/** Registers the scheduler's metrics under kube-scheduler's names, so that dashboards made for it work. */
export function schedulerMetrics(registry: Registry, { sizes }: SchedulingQueue): SchedulerMetrics {
  const registers = [registry];
  const counts = (name: string, help: string): Histogram =>
    new Histogram({ name, help, buckets: [1, 2, 4, 8, 16, 32, 64], registers });
  const byResult = ["result", "profile"];
  const attempts = counter(
    registry,
    "scheduler_schedule_attempts_total",
    "Attempts to schedule a pod.",
    byResult,
  );
  const attemptTime = latencyHistogram(
    registry,
    "scheduler_scheduling_attempt_duration_seconds",
    "Time that one attempt took, with its binding.",
    byResult,
  );
  const decisionTime = latencyHistogram(
    registry,
    "scheduler_scheduling_algorithm_duration_seconds",
    "Time that one decision took.",
  );
  const podTime = latencyHistogram(
    registry,
    "scheduler_pod_scheduling_sli_duration_seconds",
    "Time from a pod's first attempt to its binding.",
    ["attempts"],
  );
  const podAttempts = counts("scheduler_pod_scheduling_attempts", "Attempts that a scheduled pod needed.");
  const preemptions = counter(
    registry,
    "scheduler_preemption_attempts_total",
    "Searches for pods to preempt.",
  );
  const victimCounts = counts("scheduler_preemption_victims", "Victims of one preemption.");
  new Gauge({
    name: "scheduler_pending_pods",
    help: "Pods waiting for a node.",
    labelNames: ["queue"],
    registers,
    collect(): void {
      this.set({ queue: "active" }, sizes.active);
      this.set({ queue: "backoff" }, sizes.backoff + sizes.failed);
      this.set({ queue: "unschedulable" }, sizes.unschedulable);
      this.set({ queue: "gated" }, sizes.gated);
    },
  });

  return {
    attempted(result, seconds) {
      const labels = { result, profile: DEFAULT_SCHEDULER };
      attempts.inc(labels);
      attemptTime.observe(labels, seconds);
    },
    decided: (seconds) => decisionTime.observe(seconds),
    bound(tries, seconds) {
      podAttempts.observe(tries);
      podTime.observe({ attempts: tries < 15 ? tries : "15+" }, seconds);
    },
    triedPreemption(victims) {
      preemptions.inc();
      if (victims > 0) victimCounts.observe(victims);
    },
  };
}
