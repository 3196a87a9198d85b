// Prometheus' scrape targets. A kubelet is three targets, as in kube-prometheus, whose rules select them by
// `metrics_path` and join their series on `instance`. Every other job is one target.

import { agentOf, groupOf, nodeOf, runtimeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import { CONTROLLER_MANAGER_JOB, JOBS, KUBELET_JOB, sourcesOf, type Source } from "./jobs.ts";

export interface Target {
  readonly path: string;
  readonly labels: { readonly job: string; readonly [name: string]: string };
  readonly sources: readonly Source[];
  /** The target is down unless one of these components works. By default, any of its sources will do. */
  readonly needsOneOf?: readonly string[];
}

export interface ScrapedComponents {
  /** The processes that have metrics. */
  readonly processes: readonly string[];
  readonly hollowAgents: readonly string[];
}

/** Returns the target that has all of a job's series on one page. */
export function jobTarget(job: string, { processes }: ScrapedComponents): Target {
  const sources = processes.flatMap(sourcesOf).filter((source) => source.job === job);
  // The HPA's series are in that job too, but it alone is no working controller manager.
  const needsOneOf =
    job === CONTROLLER_MANAGER_JOB ? processes.filter((name) => groupOf(name) === "controllers") : undefined;
  return { path: `/jobs/${job}`, labels: { job }, sources, needsOneOf };
}

/** Returns the path at which a kubelet would serve one of the node agent's metrics. */
function kubeletPathOf(metric: string): string {
  if (metric.startsWith("prober_")) return "/metrics/probes";
  return metric.startsWith("container_") ? "/metrics/cadvisor" : "/metrics";
}

function kubeletTargets(node: string): Target[] {
  // The node is a label of the target, so its samples need none.
  const pageOf = (component: string, method: Source["method"]): Source => {
    return { component, job: KUBELET_JOB, method, labels: { component } };
  };
  const targetAt = (path: string, main?: Source): Target => ({
    path: `/nodes/${node}${path}`,
    labels: { job: KUBELET_JOB, metrics_path: path, instance: node, node },
    sources: [
      { ...pageOf(agentOf(node), "getMetrics"), includes: (metric) => kubeletPathOf(metric) === path },
      ...(main ? [main] : []),
    ],
    needsOneOf: main && [main.component],
  });
  return [
    targetAt("/metrics"),
    targetAt("/metrics/cadvisor", pageOf(runtimeOf(node), "getObjectMetrics")),
    targetAt("/metrics/probes"),
  ];
}

/** Returns one kubelet target for all hollow nodes together, since there can be thousands. */
const hollowTarget = (agents: readonly string[]): Target => ({
  path: `/${HOLLOW_HOST}/metrics`,
  labels: { job: KUBELET_JOB, metrics_path: "/metrics", instance: HOLLOW_HOST },
  sources: sourcesOf(HOLLOW_HOST),
  needsOneOf: agents,
});

export function targetsOf(scraped: ScrapedComponents): Target[] {
  const { processes, hollowAgents } = scraped;
  const nodes = new Set(processes.flatMap((name) => nodeOf(name) ?? []));
  return [
    ...JOBS.filter((job) => job !== KUBELET_JOB).map((job) => jobTarget(job, scraped)),
    ...[...nodes].flatMap(kubeletTargets),
    ...(hollowAgents.length > 0 ? [hollowTarget(hollowAgents)] : []),
  ];
}

/** Formats targets for Prometheus' file-based discovery. `instance` has no port, so that series outlive an `up`. */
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
