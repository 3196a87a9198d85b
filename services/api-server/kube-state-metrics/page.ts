// The emulation of kube-state-metrics: a Prometheus page about the objects in the watch cache, rendered on each scrape.
import type { Steps } from "#base/time-slicer";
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
import type { KubeObject, Lease, Pod } from "#kube/types";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import {
  renderSeries,
  renderSeriesInSteps,
  type Family,
  type ObjectSeries,
  type RenderedSeries,
} from "#telemetry/object-series";
import { autoscalerSeries } from "./autoscalers.ts";
import * as cluster from "./cluster.ts";
import { PHASES, podSeries } from "./pods.ts";
import type { KindSeries } from "./shared.ts";
import * as workloads from "./workloads.ts";

/** The most series of one kind: about 1,400 pods of one container, or 2,000 nodes. */
const MAX_SERIES_PER_KIND = 50_000;

type Workload = KubeObject & { readonly status: { readonly observedGeneration?: number } };

const generationLag = ({ metadata, status }: Workload): number =>
  Math.max(0, (metadata.generation ?? 0) - (status.observedGeneration ?? 0));

/** Describes series that kube-state-metrics does not have. */
const kubedrillSeries = <T>(
  identify: ObjectSeries<T>["identify"],
  ...families: Family<T>[]
): ObjectSeries<T> => ({
  prefix: "kubedrill_",
  identify,
  families,
});

const generationLagSeries = kubedrillSeries<Workload>(
  ({ kind, metadata: { namespace, name } }) => ({ kind, namespace, name }),
  ["generation_lag", "Generations of a workload's spec that its status has not seen.", generationLag],
);

const heartbeatSeries = (nowMs: number): ObjectSeries<Lease> =>
  kubedrillSeries<Lease>(
    ({ metadata }) => ({ node: metadata.name }),
    [
      "node_heartbeat_age_seconds",
      "Real time since a node renewed its Lease.",
      ({ spec }) =>
        spec.renewTime === undefined ? undefined : Math.max(0, nowMs - Date.parse(spec.renewTime)) / 1000,
    ],
  );

const electionSeries = kubedrillSeries<Lease>(
  ({ metadata }) => ({ name: metadata.name }),
  [
    "leader_changes_total",
    "Times that a Lease of kube-system changed hands.",
    ({ spec }) => spec.leaseTransitions ?? 0,
  ],
);

interface Totals {
  readonly allPods: readonly Pod[];
  readonly omittedByKind: ReadonlyMap<string, number>;
}

const totalsSeries = kubedrillSeries<Totals>(
  () => ({}),
  [
    "pods",
    "All pods, by phase.",
    ({ allPods }) =>
      PHASES.map((phase) => [{ phase }, allPods.filter(({ status }) => status.phase === phase).length]),
  ],
  ["ready_pods", "All ready pods.", ({ allPods }) => allPods.filter(isPodReady).length],
  [
    "metrics_omitted_objects",
    "Objects that have no series on this page, because their kind has too many.",
    ({ omittedByKind }) => [...omittedByKind].map(([kind, omitted]) => [{ kind }, omitted]),
  ],
);

/** A part of the page with its own bound on series. It holds its objects, and renders them when asked. */
interface Section {
  readonly kind: string;
  readonly render: (maxSeries: number) => Steps<RenderedSeries>;
}

/** Makes a section. Objects that pass `comesFirst` are the last to be left out. */
function section<T>(
  kind: string,
  series: ObjectSeries<T>,
  objects: readonly T[],
  comesFirst?: (object: T) => boolean,
): Section {
  return {
    kind,
    render(maxSeries) {
      const first: T[] = [];
      const rest: T[] = [];
      for (const object of objects) (comesFirst?.(object) ? first : rest).push(object);
      return renderSeriesInSteps(series, first.concat(rest), maxSeries);
    },
  };
}

/** Renders the page. All objects are listed in the first step, so the page shows one moment however long it takes. */
export function* statePage(
  objectsOf: (resourceId: string) => Pick<ObjectCache<KubeObject>, "list">,
  nowMs: number,
  maxSeries = MAX_SERIES_PER_KIND,
): Steps<string> {
  const list = <T>({ id }: Resource<T>): T[] => objectsOf(id).list() as T[];
  const leasesIn = (namespace: string): Lease[] =>
    list(leases).filter(({ metadata }) => metadata.namespace === namespace);
  const ofKind = <T extends KubeObject>(series: KindSeries<T>): Section =>
    section(series.resource.kind, series, list(series.resource), series.isUnhealthy);

  const allPods = list(pods);
  const allWorkloads = [deployments, replicaSets, statefulSets, daemonSets].flatMap((resource) =>
    list<Workload>(resource),
  );
  const sections = [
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
    section("workload", generationLagSeries, allWorkloads, (workload) => generationLag(workload) > 0),
    section("heartbeat", heartbeatSeries(nowMs), leasesIn(NODE_LEASE_NAMESPACE)),
    section("election", electionSeries, leasesIn("kube-system")),
  ];

  let page = "";
  const omittedByKind = new Map<string, number>();
  for (const { kind, render } of sections) {
    const { text, omitted } = yield* render(maxSeries);
    page += text;
    omittedByKind.set(kind, omitted);
  }
  return page + renderSeries(totalsSeries, [{ allPods, omittedByKind }]).text;
}
