import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import type { ApiClient } from "#component/api-client";
import { EventRecorder, normal, warning } from "#component/event-recorder";
import { Mailbox } from "#component/mailbox";
import type { ObjectCache } from "#component/object-cache";
import { ignoreNotFound } from "#kube/api-error";
import { keyOf } from "#kube/meta";
import { pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import type { ClusterState } from "#scheduling/state/cluster-state";
import type { ClaimBinding } from "#scheduling/state/storage";
import type { ClaimBinder } from "./claim-binder.ts";
import { PREEMPTION_REASON } from "./placement/preemption.ts";
import { waitingStatus } from "./pod-status.ts";
import type { Effects, Failure } from "./scheduler.ts";

/** Carries the scheduler's decisions out through the API. */
export class ApiEffects implements Effects {
  private readonly recorder: EventRecorder;
  private readonly statusWrites: Mailbox;
  /** The latest scheduling result of each pod whose status is not yet written, by pod key. */
  private readonly reports = new Map<string, { readonly uid: string; readonly failure?: Failure }>();

  constructor(
    private readonly api: ApiClient,
    private readonly podCache: ObjectCache<Pod>,
    private readonly state: ClusterState,
    private readonly claimBinder: ClaimBinder,
    private readonly deps: ComponentDeps,
  ) {
    // kube-scheduler writes through the newer events API, whose client neither filters nor combines.
    this.recorder = new EventRecorder(api, { component: DEFAULT_SCHEDULER }, deps, {
      limited: false,
    });
    this.statusWrites = new Mailbox({ name: "scheduler", handle: (key) => this.writeStatus(key) }, deps);
  }

  async bind(pod: Pod, nodeName: string): Promise<void> {
    const { namespace, name, uid } = pod.metadata;
    const target = { kind: "Node", name: nodeName };
    const binding = { apiVersion: "v1", kind: "Binding", metadata: { namespace, name, uid }, target };
    try {
      await this.api.createSubresource(pods, pod.metadata, "binding", binding);
    } catch (error) {
      throw new Error(`running Bind plugin "DefaultBinder": ${messageOf(error)}`, { cause: error });
    }
    this.recorder.record(pod, {
      ...normal("Scheduled", `Successfully assigned ${keyOf(pod)} to ${nodeName}`),
      action: "Binding",
      once: true,
    });
  }

  bindClaims(claimBindings: readonly ClaimBinding[]): Promise<void> {
    return this.claimBinder.bind(claimBindings);
  }

  async evict(victim: Pod, preemptor: Pod, nodeName: string): Promise<void> {
    const { uid, generation } = victim.metadata;
    const condition = {
      type: "DisruptionTarget",
      status: "True",
      reason: PREEMPTION_REASON,
      message: `${DEFAULT_SCHEDULER}: preempting to accommodate a higher priority pod`,
      observedGeneration: generation,
      lastTransitionTime: this.deps.clock.now().timestamp,
    };
    const patch = { metadata: { uid }, status: { conditions: [condition] } };
    try {
      await this.api.patch(pods, victim.metadata, patch, { type: "strategic", subresource: "status" });
      await this.api.delete(pods, victim.metadata, { preconditions: { uid } });
    } catch (error) {
      return ignoreNotFound(error);
    }
    this.recorder.record(victim, {
      ...normal("Preempted", `Preempted by pod ${preemptor.metadata.uid} on node ${nodeName}`),
      action: "Preempting",
    });
  }

  report(pod: Pod, failure?: Failure): void {
    const key = keyOf(pod);
    const { uid } = pod.metadata;
    const unwritten = this.reports.get(key);
    if (failure)
      this.recorder.record(pod, { ...warning("FailedScheduling", failure.message), action: "Scheduling" });
    this.reports.set(key, {
      uid,
      failure: failure ?? (unwritten?.uid === uid ? unwritten.failure : undefined),
    });
    this.statusWrites.add(key);
  }

  private async writeStatus(key: string): Promise<undefined> {
    const report = this.reports.get(key);
    const pod = this.podCache.get(key);
    if (report && pod?.metadata.uid === report.uid && !pod.spec.nodeName) {
      const nominated = this.state.nominationOf(report.uid)?.nodeName;
      const status = waitingStatus(pod, report.failure, nominated, this.deps.clock.now().timestamp);
      // An update, not a patch: its resourceVersion keeps a late failure from landing on a bound pod.
      if (status) await this.api.updateStatus(pods, { ...pod, status });
    }
    if (this.reports.get(key) === report) this.reports.delete(key);
  }
}
