// The cAdvisor metrics of a node's running containers, measured on each scrape. See metrics/prometheus.go in cAdvisor.
import type { ContainerUsageInit } from "#proto/node";
import { renderSeries, type ObjectSeries, type Reading } from "#telemetry/object-series";
import type { RuntimeContext } from "../pods/runtime-context.ts";
import type { PodStore } from "../pods/pod-store.ts";
import { containerUsage } from "./node-usage.ts";

type Measured = ContainerUsageInit & { readonly image: string };

/** Leaves a sample out for a container with no CPU limit, as cAdvisor does. */
const ifLimited = ({ cpuPeriods }: Measured, value: Reading): Reading => (cpuPeriods ? value : undefined);

const SERIES: ObjectSeries<Measured> = {
  prefix: "",
  identify: ({ namespace, pod, name, image, id, podUid }) => ({
    namespace,
    pod,
    container: name,
    image,
    name: id,
    id: `/kubepods/pod${podUid}/${id}`,
  }),
  families: [
    [
      "container_start_time_seconds",
      "When the container started, in Unix time.",
      ({ startedAtMs }) => (startedAtMs ?? 0) / 1000,
    ],
    [
      "container_cpu_usage_seconds_total",
      "CPU time used.",
      ({ cpuSeconds }) => [[{ cpu: "total" }, cpuSeconds ?? 0]],
    ],
    [
      "container_cpu_cfs_periods_total",
      "Periods in which it ran under a CPU limit.",
      (usage) => ifLimited(usage, usage.cpuPeriods ?? 0),
    ],
    [
      "container_cpu_cfs_throttled_periods_total",
      "Periods in which its CPU limit stopped it.",
      (usage) => ifLimited(usage, usage.throttledPeriods ?? 0),
    ],
    [
      "container_cpu_cfs_throttled_seconds_total",
      "Time for which its CPU limit stopped it.",
      (usage) => ifLimited(usage, usage.throttledSeconds ?? 0),
    ],
    [
      "container_memory_working_set_bytes",
      "The memory that counts against its limit.",
      ({ memoryBytes }) => memoryBytes ?? 0,
    ],
    [
      "container_memory_rss",
      "The same as its working set, shared memory included.",
      ({ memoryBytes }) => memoryBytes ?? 0,
    ],
    [
      "kubedrill_container_cpu_starved_seconds_total",
      "CPU time that it was due and the busy host did not give.",
      ({ starvedSeconds }) => starvedSeconds ?? undefined,
    ],
  ],
};

export function containerPage(node: RuntimeContext, pods: PodStore): string {
  const measured = containerUsage(node, pods).map((usage) => ({
    ...usage,
    image: pods.container(usage.id ?? "").spec.image,
  }));
  return renderSeries(SERIES, measured).text;
}
