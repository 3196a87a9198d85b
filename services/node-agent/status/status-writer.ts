import type { ComponentDeps } from "#base/component-deps";
import type { ApiClient } from "#component/api-client";
import { Mailbox } from "#component/mailbox";
import { ignoreNotFound } from "#kube/api-error";
import { isTerminating, sameJson } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { pods } from "#kube/resources";
import type { Pod, PodStatus } from "#kube/types";
import { formatLoopbackPorts, withLoopbackAnnotation } from "#pod-network/loopback-ports";
import { retryAfterOutage } from "../outage.ts";
import type { PodState } from "../state/pod-state.ts";
import { mergeStatus } from "./pod-status.ts";

export interface PodStatusSource {
  readonly state: PodState;
  readonly desired: Pod;
  readonly status: PodStatus | undefined;
  update(pod: Pod): void;
}

/** Whether a pod is left for its node to delete. With no grace period left, only finalizers hold it. */
export const awaitsDeletion = (pod: Pod): boolean =>
  isTerminating(pod) && pod.metadata.deletionGracePeriodSeconds !== 0;

/**
 * Writes pods' statuses to the API in the background, and deletes terminating pods once they have ended, like
 * `pkg/kubelet/status/status_manager.go`. Only a pod's latest status is sent.
 */
export class StatusWriter {
  private readonly mailbox: Mailbox;
  /**
   * The status last sent for each pod, and the resourceVersion that resulted. The stored status cannot stand in for
   * it, because the server may spell equal values differently.
   */
  private readonly sent = new WeakMap<
    PodStatusSource,
    { readonly own: PodStatus; readonly version: string }
  >();
  private readonly deleted = new WeakSet<PodStatusSource>();

  constructor(
    private readonly api: ApiClient,
    workerOf: (uid: string) => PodStatusSource | undefined,
    deps: ComponentDeps,
  ) {
    this.mailbox = new Mailbox(
      {
        name: "pod-status",
        workers: 128,
        handle: (uid) => this.write(workerOf(uid)).catch(ignoreNotFound).catch(retryAfterOutage),
      },
      deps,
    );
  }

  add(uid: string): void {
    this.mailbox.add(uid);
  }

  stop(): void {
    this.mailbox.stop();
  }

  private async write(worker: PodStatusSource | undefined): Promise<undefined> {
    if (!worker?.status || worker.state.removedFromApi) return;
    const { state, status } = worker;
    const ports = formatLoopbackPorts(state.sandbox?.loopbackPorts ?? new Map());
    if (!isPodFinished(state.pod)) await this.publish(worker, status, ports);
    const { metadata } = state.pod;
    if (awaitsDeletion(state.pod) && state.ended && isPodFinished(state.pod) && !this.deleted.has(worker)) {
      await this.api.delete(pods, metadata, { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } });
      this.deleted.add(worker);
    }
  }

  /** Writes the status and the loopback ports in one request, so that no pod is Ready before its ports are known. */
  private async publish(worker: PodStatusSource, own: PodStatus, ports: string): Promise<void> {
    const { pod } = worker.state;
    // The spec as the API has it, which may ask for a size that has not been allocated.
    const { apiVersion, kind, spec } = worker.desired;
    const metadata = withLoopbackAnnotation(pod.metadata, ports);
    const sent = this.sent.get(worker);
    const wasSent = sent?.version === pod.metadata.resourceVersion && sameJson(own, sent.own);
    if (metadata === pod.metadata && wasSent) return;
    const status = mergeStatus(pod.status, own);
    if (metadata === pod.metadata && sameJson(status, pod.status)) return;
    // The spec is left out, because the server would decode it only to drop it.
    const update = { apiVersion, kind, metadata, spec: { containers: [] }, status };
    const version = await this.api.updateStatusWithoutResult(pods, update);
    // What was sent stands in for the stored pod until the watch delivers that, if it has not done so already.
    if (version !== worker.state.pod.metadata.resourceVersion)
      worker.update({ apiVersion, kind, metadata: { ...metadata, resourceVersion: version }, spec, status });
    this.sent.set(worker, { own, version });
  }
}
