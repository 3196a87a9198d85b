// Upstream: vertical-pod-autoscaler/pkg/updater/logic/updater.go.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, type Duration } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { EventRecorder, normal, warning } from "#component/event-recorder";
import { Mailbox } from "#component/mailbox";
import type { ObjectCache } from "#component/object-cache";
import { ApiError, ignoreNotFound, isNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import * as kube from "#kube/resources";
import type { HorizontalPodAutoscaler, KubeObject, LimitRange, Pod, PodMetrics } from "#kube/types";
import {
  conflictBetween,
  controllingVpaOf,
  isTargeted,
  usesDefaultRecommender,
} from "#kube/vertical/autoscaler";
import {
  verticalPodAutoscalers,
  type FindOwner,
  type VerticalPodAutoscaler,
} from "#kube/vertical/autoscaler";
import { sizedResources } from "#kube/vertical/sizing";
import type { VerticalMinimum } from "#protocol/settings/cluster-config";
import { recommend, type Histories } from "./recommend.ts";
import { planUpdates, type Update } from "./updates.ts";

const PERIOD = clusterSeconds(60, { floorSeconds: 1 });

/** The objects of one namespace at the start of a pass. */
interface Snapshot {
  readonly vpas: readonly VerticalPodAutoscaler[];
  readonly pods: readonly Pod[];
  readonly metrics: ReadonlyMap<string, PodMetrics>;
  readonly limitRanges: readonly LimitRange[];
  readonly replicas: ReadonlyMap<string, number>;
  readonly findOwner: FindOwner;
}

export interface VerticalOptions {
  readonly api: ApiClient;
  readonly vpas: ObjectCache<VerticalPodAutoscaler>;
  readonly hpas: ObjectCache<HorizontalPodAutoscaler>;
  readonly minimum: VerticalMinimum;
}

const namespaceOf = ({ metadata }: KubeObject): string => metadata.namespace ?? "";

/** The VerticalPodAutoscaler's recommender and updater. Each namespace that has a VPA gets one pass a minute. */
export class VerticalAutoscaler {
  /** The usage histories, by VPA uid. */
  private readonly histories = new Map<string, Histories>();
  /** The namespaces whose next pass is scheduled. */
  private readonly scheduled = new Set<string>();
  private readonly recorder: EventRecorder;
  private readonly vpasIn: (namespace: string) => readonly VerticalPodAutoscaler[];
  private readonly hpasIn: (namespace: string) => readonly HorizontalPodAutoscaler[];

  constructor(
    private readonly options: VerticalOptions,
    private readonly deps: ComponentDeps,
  ) {
    this.recorder = new EventRecorder(options.api, { component: "vpa-updater" }, deps);
    this.vpasIn = options.vpas.index(namespaceOf);
    this.hpasIn = options.hpas.index(namespaceOf);
    const mailbox = new Mailbox({ name: "vpa", handle: (namespace) => this.handle(namespace) }, deps);
    options.vpas.onChange(({ before, after, object }) => {
      if (after && !this.scheduled.has(namespaceOf(after))) {
        this.scheduled.add(namespaceOf(after));
        mailbox.addAfter(namespaceOf(after), PERIOD);
      }
      if (!after || !sameJson(before?.spec.targetRef, after.spec.targetRef))
        this.histories.delete(object.metadata.uid);
    });
  }

  private async handle(namespace: string): Promise<Duration | undefined> {
    const vpas = this.vpasIn(namespace);
    if (vpas.length === 0) {
      this.scheduled.delete(namespace);
      return undefined;
    }
    // Skip the mailbox's quick retry, which would count one sample many times.
    const logFailure = (err: unknown): void => this.deps.log.warn({ namespace, err }, "vertical pass failed");
    try {
      const snapshot = await this.observe(namespace, vpas);
      for (const vpa of vpas) await this.pass(vpa, snapshot).catch(logFailure);
    } catch (error) {
      logFailure(error);
    }
    return PERIOD;
  }

  private async observe(namespace: string, vpas: readonly VerticalPodAutoscaler[]): Promise<Snapshot> {
    const list = <T>(resource: kube.Resource<T>): Promise<T[]> =>
      this.options.api.list(resource, { namespace });
    const [pods, metrics, limitRanges, jobs, ...sets] = await Promise.all([
      list(kube.pods),
      list(kube.podMetrics),
      list(kube.limitRanges),
      list(kube.jobs),
      list(kube.replicaSets),
      list(kube.statefulSets),
      list(kube.replicationControllers),
    ]);
    const owners = new Map(
      [...jobs, ...sets.flat()].map((owner) => [`${owner.kind}/${owner.metadata.name}`, owner]),
    );
    return {
      vpas,
      pods,
      limitRanges,
      metrics: new Map(metrics.map((each) => [each.metadata.name, each])),
      replicas: new Map(sets.flat().map(({ metadata, spec }) => [metadata.uid, spec.replicas ?? 1])),
      findOwner: ({ kind }, name) => owners.get(`${kind}/${name}`),
    };
  }

  private async pass(observed: VerticalPodAutoscaler, snapshot: Snapshot): Promise<void> {
    const { vpas, findOwner, limitRanges, replicas } = snapshot;
    const pods = snapshot.pods.filter((pod) => isTargeted(observed, pod, findOwner));
    const vpa = usesDefaultRecommender(observed) ? await this.recommend(observed, pods, snapshot) : observed;
    if (!vpa) return;

    const containers = pods[0]?.spec.containers.map(({ name }) => name);
    for (const hpa of this.hpasIn(namespaceOf(vpa))) {
      const conflict = conflictBetween(vpa, hpa, containers);
      if (conflict)
        for (const each of [vpa, hpa]) this.recorder.record(each, warning("AutoscalersConflict", conflict));
    }
    const controlled = pods.filter((pod) => controllingVpaOf(pod, vpas, findOwner) === observed);
    const updates = planUpdates({ vpa, pods: controlled, limitRanges, replicas }, this.deps.clock.now());
    for (const update of updates) {
      await (update.type === "resize" ? this.resize(vpa, update) : this.evict(vpa, update));
    }
  }

  /** Runs the recommender and writes the status. Returns the updated VPA, or undefined if it is gone. */
  private async recommend(
    vpa: VerticalPodAutoscaler,
    pods: readonly Pod[],
    { metrics }: Snapshot,
  ): Promise<VerticalPodAutoscaler | undefined> {
    const { api, vpas, minimum } = this.options;
    const { uid } = vpa.metadata;
    if (vpas.get(vpa.metadata)?.metadata.uid !== uid) return undefined;
    const now = this.deps.clock.now();
    const { status, histories } = recommend({ vpa, pods, metrics, minimum }, this.histories.get(uid), now);
    this.histories.set(uid, histories);
    if (sameJson(status, vpa.status)) return vpa;
    return api
      .patch(verticalPodAutoscalers, vpa.metadata, { metadata: { uid }, status }, { subresource: "status" })
      .catch(ignoreNotFound);
  }

  private async resize(vpa: VerticalPodAutoscaler, update: Update): Promise<void> {
    const { pod, sizings, why } = update;
    const containers = pod.spec.containers.map((each) => ({
      name: each.name,
      resources: sizedResources(each, sizings),
    }));
    const patch = { metadata: { uid: pod.metadata.uid }, spec: { containers } };
    try {
      await this.options.api.patch(kube.pods, pod.metadata, patch, {
        type: "strategic",
        subresource: "resize",
      });
    } catch (error) {
      if (isNotFound(error)) return;
      // The resize was refused, as it is when the pod's QoS class would change.
      if (!(error instanceof ApiError && [403, 422].includes(error.code))) throw error;
      return this.evict(vpa, {
        ...update,
        why: `${why}, and it cannot be resized in place: ${error.message}`,
      });
    }
    this.recorder.record(
      pod,
      normal("InPlaceResizedByVPA", `Pod was resized in place by VPA Updater: ${why}`),
    );
  }

  private async evict(vpa: VerticalPodAutoscaler, { pod, why }: Update): Promise<void> {
    const { namespace, name, uid } = pod.metadata;
    const eviction = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid } },
    };
    try {
      await this.options.api.createSubresource(kube.pods, pod.metadata, "eviction", eviction);
    } catch (error) {
      if (isNotFound(error)) return;
      return this.recorder.record(
        vpa,
        warning("FailedEviction", `Could not evict Pod ${name}: ${messageOf(error)}`),
      );
    }
    const purpose = `to apply resource recommendation: ${why}`;
    this.recorder.record(pod, normal("EvictedByVPA", `Pod was evicted by VPA Updater ${purpose}`));
    this.recorder.record(vpa, normal("EvictedPod", `VPA Updater evicted Pod ${name} ${purpose}`));
  }
}
