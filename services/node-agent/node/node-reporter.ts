import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { asRoutine, realSeconds, type Duration } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { normal, type EventRecorder } from "#component/event-recorder";
import { Mailbox } from "#component/mailbox";
import { ApiError, ignoreNotFound, isAlreadyExists } from "#kube/api-error";
import { isNodeReady } from "#kube/nodes";
import { leases, nodes } from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import type { Node, NodeStatus } from "#kube/types";
import { NODE_HEARTBEAT_PERIOD, NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import type { ClusterObjects } from "../cluster-objects.ts";
import type { PressureCondition } from "../eviction/thresholds.ts";
import { retryAfterOutage } from "../outage.ts";
import { transitionEvents } from "./node-conditions.ts";
import {
  labelsOf,
  lastReportOf,
  newNode,
  NODE_ANNOTATIONS,
  nodeStatusOf,
  sameExceptHeartbeats,
} from "./node-object.ts";
import type { NodeIdentity } from "./node-object.ts";

/**
 * How often an unchanged status is written. The Lease is the heartbeat, so this need not follow the cluster's speed.
 */
const REPORT_PERIOD = realSeconds(300);
const LEASE_SECONDS = 40;

export interface NodeReporterDeps extends ComponentDeps {
  readonly api: ApiClient;
  readonly objects: ClusterObjects;
  readonly events: Pick<EventRecorder, "record">;
}

/**
 * Creates the Node, or takes over an existing one, as `pkg/kubelet/kubelet_node_status.go` does. Retries for as long
 * as the API server is down.
 */
export async function registerNode(identity: NodeIdentity, context: NodeReporterDeps): Promise<Node> {
  const { api, clock, log } = context;
  const labels = labelsOf(identity);
  for (;;) {
    try {
      // The Node is created Ready, so that a runtime that is merely still starting does not get it tainted.
      const draft = newNode(identity, true, clock.now());
      return await api.create(nodes, draft).catch(async (error: unknown) => {
        if (!isAlreadyExists(error)) throw error;
        const node = await api.get(nodes, identity.config);
        return hasLabels(labels, node.metadata.labels) &&
          hasLabels(NODE_ANNOTATIONS, node.metadata.annotations)
          ? node
          : api.patch(nodes, node.metadata, { metadata: { labels, annotations: NODE_ANNOTATIONS } });
      });
    } catch (error) {
      log.info({ reason: messageOf(error) }, "cannot register yet");
      await clock.sleep(
        error instanceof ApiError && error.code >= 500 ? realSeconds(0.1) : retryAfterOutage(error),
      );
    }
  }
}

/**
 * Keeps a registered Node's status up to date and renews its Lease. Like a kubelet, it does not create a deleted Node
 * again.
 */
export class NodeReporter {
  /** Resolves when the stored Node first says Ready. */
  readonly ready: Promise<void>;
  private readonly unwatch: () => void;
  private onReady = (): void => {};
  private readonly mailbox: Mailbox;
  private runtimeUp: boolean | undefined;
  private isShuttingDown = false;
  private images: NodeStatus["images"];
  private pressures: readonly PressureCondition[] = [];

  constructor(
    private readonly identity: NodeIdentity,
    public node: Node,
    private readonly context: NodeReporterDeps,
  ) {
    const { name } = identity.config;
    const { objects } = context;
    this.ready = new Promise((resolve) => (this.onReady = resolve));
    const handle = (job: string): Promise<Duration | undefined> =>
      (job === "lease" ? this.renewLease() : this.reportStatus())
        .catch(ignoreNotFound)
        .catch(retryAfterOutage);
    this.mailbox = new Mailbox({ name: "node-status", handle }, context);
    this.unwatch = objects.watchNode(name, () => {
      this.keepIfNewer(objects.caches.nodes.get(name));
      this.mailbox.add("status");
    });
    this.keepIfNewer(objects.caches.nodes.get(name));
    this.mailbox.add("lease");
    context.events.record(node, normal("Starting", "Starting kubelet."));
  }

  release(): void {
    this.unwatch();
    this.mailbox.stop();
  }

  /** Says whether the runtime is up. No status is written before the first call. */
  setRuntimeUp(up: boolean): void {
    this.runtimeUp = up;
    this.mailbox.add("status");
  }

  setShuttingDown(): void {
    this.isShuttingDown = true;
    this.mailbox.add("status");
  }

  get hasReportedNotReady(): boolean {
    return !isNodeReady(this.node);
  }

  setPressures(pressures: readonly PressureCondition[]): void {
    if (pressures.join() === this.pressures.join()) return;
    this.pressures = pressures;
    this.mailbox.add("status");
  }

  setImages(images: NodeStatus["images"]): void {
    this.images = images;
    this.mailbox.add("status");
  }

  private keepIfNewer(node: Node | undefined): void {
    if (node && Number(node.metadata.resourceVersion) > Number(this.node.metadata.resourceVersion))
      this.node = node;
  }

  private async reportStatus(): Promise<Duration | undefined> {
    const { node, runtimeUp } = this;
    const { api, clock, events } = this.context;
    if (runtimeUp === undefined) return undefined;
    const now = clock.now();
    const health = { runtimeUp, isShuttingDown: this.isShuttingDown, pressures: this.pressures };
    const status = nodeStatusOf(
      this.identity,
      { ...node.status, images: this.images ?? node.status.images },
      health,
      now,
    );
    let wakeIn = now.remaining(REPORT_PERIOD, { since: lastReportOf(node) ?? 0 });
    if (wakeIn.ms === 0 || !sameExceptHeartbeats(status, node.status)) {
      this.keepIfNewer(await api.updateStatus(nodes, { ...node, status }));
      wakeIn = REPORT_PERIOD;
      for (const event of transitionEvents(node.metadata.name, node.status.conditions, health))
        events.record(node, event);
    }
    if (runtimeUp) this.onReady();
    return asRoutine("refresh", REPORT_PERIOD, wakeIn);
  }

  private async renewLease(): Promise<Duration> {
    const { api, clock } = this.context;
    const { name } = this.identity.config;
    const now = clock.now();
    const lease = { namespace: NODE_LEASE_NAMESPACE, name };
    const spec = { holderIdentity: name, leaseDurationSeconds: LEASE_SECONDS, renewTime: now.microTimestamp };
    const renewed = await api.patch(leases, lease, { spec }).catch(ignoreNotFound);
    const node = renewed ? undefined : await api.get(nodes, { name }).catch(ignoreNotFound);
    if (node) {
      const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: node.metadata.uid }];
      await api.create(leases, { metadata: { ...lease, ownerReferences }, spec }).catch(ignoreNotFound);
    }
    const wait = clock.now().remaining(NODE_HEARTBEAT_PERIOD, { since: now });
    return asRoutine("heartbeat", NODE_HEARTBEAT_PERIOD, wait);
  }
}
