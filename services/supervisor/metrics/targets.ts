// What Prometheus scrapes. A kubelet is three targets, as in kube-prometheus, whose rules select them by
// `metrics_path` and join their series on `instance`. Every other job is one target.

import { agentOf, groupOf, nodeOf, runtimeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import { CONTROLLER_MANAGER_JOB, JOBS, KUBELET_JOB, sourcesOf, type Source } from "./jobs.ts";

export interface Target {
  readonly path: string;
  readonly labels: { readonly job: string; readonly [name: string]: string };
  readonly sources: readonly Source[];
  /** It is down unless one of these components works. By default, any of its sources will do. */
  readonly needsOneOf?: readonly string[];
}

export interface Scraped {
  /** The processes that have metrics. */
  readonly processes: readonly string[];
  readonly hollowAgents: readonly string[];
}

/** All of a job's series on one page. */
export function jobTarget(job: string, { processes }: Scraped): Target {
  const sources = processes.flatMap(sourcesOf).filter((source) => source.job === job);
  // The HPA's series are in that job too, but it alone is no working controller manager.
  const needsOneOf =
    job === CONTROLLER_MANAGER_JOB ? processes.filter((name) => groupOf(name) === "controllers") : undefined;
  return { path: `/jobs/${job}`, labels: { job }, sources, needsOneOf };
}

/** The kubelet's path for a metric that the node agent keeps. */
function kubeletPathOf(metric: string): string {
  if (metric.startsWith("prober_")) return "/metrics/probes";
  return metric.startsWith("container_") ? "/metrics/cadvisor" : "/metrics";
}

function kubeletTargets(node: string): Target[] {
  // The node is a label of the target, so its samples need none.
  const pageOf = (component: string, topic: Source["topic"]): Source => {
    return { component, job: KUBELET_JOB, topic, labels: { component } };
  };
  const targetAt = (path: string, main?: Source): Target => ({
    path: `/nodes/${node}${path}`,
    labels: { job: KUBELET_JOB, metrics_path: path, instance: node, node },
    sources: [
      { ...pageOf(agentOf(node), "metrics"), includes: (metric) => kubeletPathOf(metric) === path },
      ...(main ? [main] : []),
    ],
    needsOneOf: main && [main.component],
  });
  return [
    targetAt("/metrics"),
    targetAt("/metrics/cadvisor", pageOf(runtimeOf(node), "object-metrics")),
    targetAt("/metrics/probes"),
  ];
}

/** There can be thousands of hollow nodes, so they are one kubelet together. */
const hollowTarget = (agents: readonly string[]): Target => ({
  path: `/${HOLLOW_HOST}/metrics`,
  labels: { job: KUBELET_JOB, metrics_path: "/metrics", instance: HOLLOW_HOST },
  sources: sourcesOf(HOLLOW_HOST),
  needsOneOf: agents,
});

export function targetsOf(scraped: Scraped): Target[] {
  const { processes, hollowAgents } = scraped;
  const nodes = new Set(processes.flatMap((name) => nodeOf(name) ?? []));
  return [
    ...JOBS.filter((job) => job !== KUBELET_JOB).map((job) => jobTarget(job, scraped)),
    ...[...nodes].flatMap(kubeletTargets),
    ...(hollowAgents.length > 0 ? [hollowTarget(hollowAgents)] : []),
  ];
}

/** In the form of Prometheus' file-based discovery. `instance` is not the port, so that series outlive an `up`. */
export function discoveryFileOf(
  targets: readonly Target[],
  { cluster, address, token }: Readonly<Record<"cluster" | "address" | "token", string>>,
): string {
  const groups = targets.map(({ path, labels }) => ({
    targets: [address],
    labels: { cluster, instance: cluster, ...labels, __metrics_path__: path, __param_token: token },
  }));
  return JSON.stringify(groups, null, 2);
}
