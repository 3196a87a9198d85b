// What kube-state-metrics would say of the cluster, read from the watch cache on each scrape.
import type { ObjectCache } from "#component/object-cache";
import { isPodReady } from "#kube/pods";
import {
  daemonSets,
  deployments,
  leases,
  pods,
  replicaSets,
  statefulSets,
  type Resource,
} from "#kube/resources";
import type { KubeObject, Lease } from "#kube/types";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import { renderSeries, type Family, type ObjectSeries } from "#telemetry/object-series";
import { autoscalerSeries } from "./autoscalers.ts";
import * as cluster from "./cluster.ts";
import { PHASES, podSeries } from "./pods.ts";
import type { KindSeries } from "./shared.ts";
import * as workloads from "./workloads.ts";

/** About 1,400 pods of one container, or 2,000 nodes. A scrape holds up the API server while it is written. */
const MAX_SERIES_PER_KIND = 50_000;

type Workload = KubeObject & { readonly status: { readonly observedGeneration?: number } };

const generationLag = ({ metadata, status }: Workload): number =>
  Math.max(0, (metadata.generation ?? 0) - (status.observedGeneration ?? 0));

const own = <T>(identify: ObjectSeries<T>["identify"], ...families: Family<T>[]): ObjectSeries<T> => ({
  prefix: "kubedrill_",
  identify,
  families,
});

export function statePage(
  objectsOf: (resourceId: string) => Pick<ObjectCache<KubeObject>, "list">,
  nowMs: number,
  maxSeries = MAX_SERIES_PER_KIND,
): string {
  const list = <T>({ id }: Resource<T>): T[] => objectsOf(id).list() as T[];
  const leasesIn = (namespace: string): Lease[] =>
    list(leases).filter(({ metadata }) => metadata.namespace === namespace);
  const tallies: { kind: string; omitted: number }[] = [];

  function bounded<T>(
    kind: string,
    series: ObjectSeries<T>,
    objects: T[],
    comesFirst?: (object: T) => boolean,
  ): string {
    const [first, rest]: [T[], T[]] = [[], []];
    for (const object of objects) (comesFirst?.(object) ? first : rest).push(object);
    const { text, omitted } = renderSeries(series, first.concat(rest), maxSeries);
    tallies.push({ kind, omitted });
    return text;
  }
  const ofKind = <T extends KubeObject>(series: KindSeries<T>): string =>
    bounded(series.resource.kind, series, list(series.resource), series.isTroubled);

  const allPods = list(pods);
  const parts = [
    ofKind(podSeries),
    ofKind(workloads.deploymentSeries),
    ofKind(workloads.replicaSetSeries),
    ofKind(workloads.statefulSetSeries),
    ofKind(workloads.daemonSetSeries),
    ofKind(workloads.jobSeries),
    ofKind(workloads.cronJobSeries),
    ofKind(autoscalerSeries),
    ofKind(cluster.nodeSeries),
    ofKind(cluster.namespaceSeries),
    ofKind(cluster.leaseSeries),
    ofKind(cluster.serviceSeries),
    ofKind(cluster.budgetSeries),
    ofKind(cluster.claimSeries),
    ofKind(cluster.volumeSeries),
    ofKind(cluster.quotaSeries),
    bounded(
      "workload",
      own<Workload>(
        ({ kind, metadata: { namespace, name } }) => ({ kind, namespace, name }),
        ["generation_lag", "Generations of a workload's spec that its status has not seen.", generationLag],
      ),
      [deployments, replicaSets, statefulSets, daemonSets].flatMap((resource) => list<Workload>(resource)),
      (workload) => generationLag(workload) > 0,
    ),
    bounded(
      "heartbeat",
      own<Lease>(
        ({ metadata }) => ({ node: metadata.name }),
        [
          "node_heartbeat_age_seconds",
          "Real time since a node renewed its Lease.",
          ({ spec }) =>
            spec.renewTime === undefined ? undefined : Math.max(0, nowMs - Date.parse(spec.renewTime)) / 1000,
        ],
      ),
      leasesIn(NODE_LEASE_NAMESPACE),
    ),
    bounded(
      "election",
      own<Lease>(
        ({ metadata }) => ({ name: metadata.name }),
        [
          "leader_changes_total",
          "Times that a Lease of kube-system changed hands.",
          ({ spec }) => spec.leaseTransitions ?? 0,
        ],
      ),
      leasesIn("kube-system"),
    ),
  ];
  const totals = own<null>(
    () => ({}),
    [
      "pods",
      "All pods, by phase.",
      () => PHASES.map((phase) => [{ phase }, allPods.filter(({ status }) => status.phase === phase).length]),
    ],
    ["ready_pods", "All ready pods.", () => allPods.filter(isPodReady).length],
    [
      "metrics_omitted_objects",
      "Objects that have no series on this page, because their kind has too many.",
      () => tallies.map(({ kind, omitted }) => [{ kind }, omitted]),
    ],
  );
  return parts.join("") + renderSeries(totals, [null]).text;
}
