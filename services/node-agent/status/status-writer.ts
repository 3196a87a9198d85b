import type { ComponentDeps } from "#base/component-deps";
import type { Duration } from "#base/time";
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
  readonly status: PodStatus | undefined;
  update(pod: Pod): void;
}

/** Brings the API up to date with the workers, who never wait for it. Only the latest status is sent. */
export class StatusWriter {
  private readonly mailbox: Mailbox;
  /** The status that was last sent, and the version of the pod that it gave, whose own may be spelt differently. */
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

  add(uid: string, delay?: Duration): void {
    if (delay) this.mailbox.addAfter(uid, delay);
    else this.mailbox.add(uid);
  }

  private async write(worker: PodStatusSource | undefined): Promise<undefined> {
    if (!worker?.status || worker.state.removedFromApi) return;
    const { state, status } = worker;
    const ports = formatLoopbackPorts(state.sandbox?.loopbackPorts ?? new Map());
    if (!isPodFinished(state.pod)) await this.publish(worker, status, ports);
    const { metadata } = state.pod;
    // With no grace period left, only finalizers hold the pod.
    const due = isTerminating(state.pod) && metadata.deletionGracePeriodSeconds !== 0;
    if (due && state.ended && isPodFinished(state.pod) && !this.deleted.has(worker)) {
      await this.api.delete(pods, metadata, { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } });
      this.deleted.add(worker);
    }
  }

  /** The ports go in the status' own write: Ready never gets ahead of them, and they cost no resourceVersion. */
  private async publish(worker: PodStatusSource, own: PodStatus, ports: string): Promise<void> {
    const { pod } = worker.state;
    const status = mergeStatus(pod.status, own);
    const metadata = withLoopbackAnnotation(pod.metadata, ports);
    const sent = this.sent.get(worker);
    const wasSent = sent?.version === pod.metadata.resourceVersion && sameJson(own, sent.own);
    if (metadata === pod.metadata && (wasSent || sameJson(status, pod.status))) return;
    // The server would decode a spec only to drop it.
    const stored = await this.api.updateStatus(pods, { ...pod, metadata, spec: { containers: [] }, status });
    // If the feed brought it first, that copy is the one to keep: the cache holds it anyway.
    if (stored.metadata.resourceVersion !== worker.state.pod.metadata.resourceVersion) worker.update(stored);
    this.sent.set(worker, { own, version: stored.metadata.resourceVersion });
  }
}
