// Measures how long workloads' statuses have been out of date. The API server does this, not the controllers, so that
// the figure rises while they are dead.
import { Gauge } from "prom-client";
import type { ComponentDeps } from "#base/component-deps";
import type { ObjectCache } from "#component/object-cache";
import { controllerOf, isTerminating } from "#kube/meta";
import { isPodFinished, isPodReady } from "#kube/pods";
import { daemonSets, deployments, pods, replicaSets, statefulSets, type Resource } from "#kube/resources";
import type { KubeObject, Pod } from "#kube/types";

/** The most workloads that get a series. The stalest come first. */
export const MAX_SERIES = 500;

interface PodCount {
  active: number;
  ready: number;
  /** The pods that are terminating, but still ready. */
  readyTerminating: number;
}

const NO_PODS: Readonly<PodCount> = { active: 0, ready: 0, readyTerminating: 0 };

interface Workload extends KubeObject {
  readonly status: {
    readonly observedGeneration?: number;
    readonly replicas?: number;
    readonly readyReplicas?: number;
    readonly numberReady?: number;
    readonly numberMisscheduled?: number;
    readonly updatedNumberScheduled?: number;
    readonly desiredNumberScheduled?: number;
  };
}

/** Whether a status agrees with the workload's pods. */
type Agrees = (status: Workload["status"], pods: PodCount) => boolean;

const countsActivePods: Agrees = ({ replicas = 0, readyReplicas = 0 }, { active, ready }) =>
  replicas === active && readyReplicas === ready;

/** A StatefulSet's status counts terminating and finished pods too. */
const statefulSetAgrees: Agrees = (
  { replicas = 0, readyReplicas = 0 },
  { active, ready, readyTerminating },
) => replicas >= active && readyReplicas >= ready && readyReplicas <= ready + readyTerminating;

/**
 * A DaemonSet's status counts nodes, so pods that are misplaced, or surge in a rollout, are not among its ready ones.
 */
const daemonSetAgrees: Agrees = (status, { ready, readyTerminating }) => {
  const {
    numberReady = 0,
    numberMisscheduled = 0,
    updatedNumberScheduled = 0,
    desiredNumberScheduled = 0,
  } = status;
  const maySurge = updatedNumberScheduled < desiredNumberScheduled;
  return numberReady <= ready + readyTerminating && (maySurge || numberReady + numberMisscheduled >= ready);
};

const WORKLOADS: readonly (readonly [Resource<Workload>, Agrees])[] = [
  [deployments, countsActivePods],
  [replicaSets, countsActivePods],
  [statefulSets, statefulSetAgrees],
  [daemonSets, daemonSetAgrees],
];

/**
 * How far owners are followed: from a ReplicaSet up to its Deployment. It also keeps a cycle of owners from looping.
 */
const MAX_OWNER_DEPTH = 1;

interface Tracked {
  readonly object: Workload;
  readonly agrees: Agrees;
  staleSinceMs: number | undefined;
}

/** Follows the cache, at a cost per change that does not grow with the cluster. */
class StaleStatus {
  /** The workloads, by uid. The other maps are keyed by the owner's uid. */
  readonly workloads = new Map<string, Tracked>();
  private readonly podsOwned = new Map<string, PodCount>();
  private readonly children = new Map<string, Set<string>>();

  constructor(private readonly nowMs: () => number) {}

  podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const owners = new Set([this.countPod(before, -1), this.countPod(after, 1)]);
    for (const owner of owners) this.reassess(owner);
  }

  workloadChanged(before: Workload | undefined, after: Workload | undefined, agrees: Agrees): void {
    const uid = (after ?? before)?.metadata.uid ?? "";
    const oldOwner = before && controllerOf(before)?.uid;
    const owner = after && controllerOf(after)?.uid;
    if (oldOwner) this.children.get(oldOwner)?.delete(uid);
    if (oldOwner && this.children.get(oldOwner)?.size === 0) this.children.delete(oldOwner);
    if (owner) this.children.set(owner, (this.children.get(owner) ?? new Set<string>()).add(uid));

    const staleSinceMs = this.workloads.get(uid)?.staleSinceMs;
    if (after) this.workloads.set(uid, { object: after, agrees, staleSinceMs });
    else this.workloads.delete(uid);
    this.reassess(uid);
    if (oldOwner !== owner) this.reassess(oldOwner);
  }

  /** Adds a pod to its owner's counts, or subtracts it, and returns that owner's uid. */
  private countPod(pod: Pod | undefined, sign: number): string | undefined {
    const owner = pod && !isPodFinished(pod) ? controllerOf(pod)?.uid : undefined;
    if (!pod || !owner) return undefined;
    const count = this.podsOwned.get(owner) ?? { ...NO_PODS };
    if (!isTerminating(pod)) count.active += sign;
    if (isPodReady(pod)) count[isTerminating(pod) ? "readyTerminating" : "ready"] += sign;
    if (count.active + count.readyTerminating === 0) this.podsOwned.delete(owner);
    else this.podsOwned.set(owner, count);
    return owner;
  }

  private podsBeneath(uid: string, depth = 0): PodCount {
    const total = { ...(this.podsOwned.get(uid) ?? NO_PODS) };
    if (depth >= MAX_OWNER_DEPTH) return total;
    for (const child of this.children.get(uid) ?? []) {
      const count = this.podsBeneath(child, depth + 1);
      total.active += count.active;
      total.ready += count.ready;
    }
    return total;
  }

  private reassess(uid: string | undefined, depth = 0): void {
    const tracked = uid && this.workloads.get(uid);
    if (!tracked) return;
    const { object, agrees } = tracked;
    const trailsSpec = (object.status.observedGeneration ?? 0) < (object.metadata.generation ?? 0);
    const isStale = trailsSpec || !agrees(object.status, this.podsBeneath(uid));
    tracked.staleSinceMs = isStale ? (tracked.staleSinceMs ?? this.nowMs()) : undefined;
    if (depth < MAX_OWNER_DEPTH) this.reassess(controllerOf(object)?.uid, depth + 1);
  }
}

export function measureStaleStatus(
  objectsOf: (resourceId: string) => ObjectCache<KubeObject>,
  { clock, metrics }: ComponentDeps,
): void {
  const tracker = new StaleStatus(() => clock.monotonicMs());
  objectsOf(pods.id).onChange(({ before, after }) =>
    tracker.podChanged(before as Pod | undefined, after as Pod | undefined),
  );
  for (const [{ id }, agrees] of WORKLOADS) {
    objectsOf(id).onChange(({ before, after }) =>
      tracker.workloadChanged(before as Workload | undefined, after as Workload | undefined, agrees),
    );
  }

  new Gauge({
    name: "kubedrill_stale_status_seconds",
    help: "Real time for which a workload's status has trailed its spec or its pods; 0 while it is current.",
    labelNames: ["kind", "namespace", "name"],
    registers: [metrics],
    collect(): void {
      const nowMs = clock.monotonicMs();
      const series = [...tracker.workloads.values()]
        .map(({ object, staleSinceMs = nowMs }) => ({ object, seconds: (nowMs - staleSinceMs) / 1000 }))
        .sort((a, b) => b.seconds - a.seconds);
      this.reset();
      for (const { object, seconds } of series.slice(0, MAX_SERIES)) {
        const { namespace, name } = object.metadata;
        this.set({ kind: object.kind, namespace, name }, seconds);
      }
    },
  });
}
