// Upstream: cluster-autoscaler/core/scaledown/actuation/actuator.go.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realSeconds, type Moment } from "#base/time";
import type { ApiClient } from "#component/api-client";
import { EventRecorder, normal, warning, type EventNote } from "#component/event-recorder";
import { ignoreNotFound, isConflict } from "#kube/api-error";
import { keyOf } from "#kube/meta";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isDaemonPod, isPodActive, isPodFinished } from "#kube/pods";
import { nodes, pods } from "#kube/resources";
import type { KubeObject, Node, Pod, Taint } from "#kube/types";
import { drain, type DrainOptions } from "#scheduling/drain";
import { counter } from "#telemetry/metrics";
import type { CloudProvider } from "#protocol/messages/supervision";
import {
  annotation,
  DELETION_TAINT,
  type ScanAction,
  type ScaleDown,
  type ScaleUp,
  type TaintKey,
} from "./observation.ts";
import { isExpendable } from "./cluster-snapshot.ts";

/** The time for the scheduler to see the taint, and for a binding that was in flight to be stored. */
const DELAY_AFTER_TAINT = clusterSeconds(5, { floorSeconds: 0.5 });
const MAX_TAINT_TRIES = 5;

/**
 * The options for draining a node. The limits are real time, because they wait for pods to get ready and to
 * terminate.
 */
const DRAIN: DrainOptions = {
  retryPeriod: clusterSeconds(10, { floorSeconds: 0.5 }),
  evictionLimit: realSeconds(120),
  maxGraceSeconds: 600,
  terminationLimit: realSeconds(630),
};

/** Applies the actions of a scan. A node's removal continues in the background, through later scans. */
export class Actuator {
  readonly leaving = new Map<string, "empty" | "draining">();
  lastFailedRemoval: Moment | undefined;
  private readonly events: EventRecorder;

  /** Makes an actuator. `self` gives the object that the autoscaler's own events are about. */
  constructor(
    private readonly api: ApiClient,
    private readonly cloud: CloudProvider,
    private readonly self: () => KubeObject | undefined,
    private readonly deps: ComponentDeps,
  ) {
    this.events = new EventRecorder(api, { component: "cluster-autoscaler" }, deps);
  }

  async apply(action: ScanAction): Promise<unknown> {
    switch (action.type) {
      case "scale-up":
        return this.scaleUp(action);
      case "scale-down":
        // Not awaited: a removal takes minutes, and handles its own errors.
        void this.scaleDown(action);
        return;
      case "abandon":
        await this.cloud.removeNode(action.name);
        return this.recordOwnEvent(normal("DeleteUnregistered", `Removed unregistered node ${action.name}`));
      case "delete-node":
        return this.deleteNode(action.node);
      case "taint":
        return this.taint(action.node, action.key, action.on);
      case "event":
        return action.pod ? this.events.record(action.pod, action.note) : this.recordOwnEvent(action.note);
    }
  }

  private recordOwnEvent(note: EventNote): void {
    this.deps.log.info(note.message);
    const self = this.self();
    if (self) this.events.record(self, note);
  }

  private count(direction: "up" | "down", amount: number): void {
    const name = `cluster_autoscaler_scaled_${direction}_nodes_total`;
    counter(this.deps.metrics, name, `Nodes by which pools were scaled ${direction}.`).inc(amount);
  }

  private async scaleUp({ pool: { name, max }, from, zones, pods: helped }: ScaleUp): Promise<void> {
    const to = from + zones.length;
    await this.cloud.provisionNodes(name, zones);
    this.count("up", zones.length);
    this.recordOwnEvent(
      normal("ScaledUpGroup", `Scale-up: group ${name} size set to ${to} instead of ${from} (max: ${max})`),
    );
    const note = normal(
      "TriggeredScaleUp",
      `pod triggered scale-up: [{${name} ${from}->${to} (max: ${max})}]`,
    );
    for (const pod of helped) this.events.record(pod, note);
  }

  private async scaleDown({ node, utilization, pods: moving }: ScaleDown): Promise<void> {
    const { clock, log } = this.deps;
    const { name } = node.metadata;
    const empty = moving.length === 0;
    this.leaving.set(name, empty ? "empty" : "draining");
    try {
      await this.taint(node, DELETION_TAINT, true);
      this.events.record(node, normal("ScaleDown", "marked the node as toBeDeleted/unschedulable"));
      const list = moving.map(({ metadata }) => metadata.name).join(",");
      const detail = `utilization: ${utilization.toFixed(2)}, pods to reschedule: ${list}`;
      this.recordOwnEvent(
        empty
          ? normal("ScaleDownEmpty", `Scale-down: removing empty node "${name}"`)
          : normal("ScaleDown", `Scale-down: removing node ${name}, ${detail}`),
      );
      await clock.sleep(DELAY_AFTER_TAINT);
      await this.evictFrom(node, moving);
      await this.cloud.removeNode(name);
      this.count("down", 1);
      await this.deleteNode(node);
      this.recordOwnEvent(
        empty
          ? normal("ScaleDownEmpty", `Scale-down: empty node ${name} removed`)
          : normal("ScaleDown", `Scale-down: node ${name} removed with drain`),
      );
    } catch (error) {
      // The next scan takes the taint and the cordon off.
      this.lastFailedRemoval = clock.now();
      log.warn({ node: name, reason: messageOf(error) }, "could not remove a node");
      this.events.record(
        node,
        warning("ScaleDownFailed", `failed to drain and delete node: ${messageOf(error)}`),
      );
    } finally {
      this.leaving.delete(name);
    }
  }

  private async evictFrom(node: Node, planned: readonly Pod[]): Promise<void> {
    const { clock } = this.deps;
    const podsOnNode = (
      await this.api.list(pods, { fieldSelector: `spec.nodeName=${node.metadata.name}` })
    ).filter((pod) => !isPodFinished(pod));
    const victims = podsOnNode.filter((pod) => !isDaemonPod(pod));
    const known = new Set(planned.map(({ metadata }) => metadata.uid));
    const unexpected = victims.find(
      (pod) => isPodActive(pod) && !isExpendable(pod) && !known.has(pod.metadata.uid),
    );
    if (unexpected) throw new Error(`pod ${keyOf(unexpected)} came to it meanwhile`);
    // A node that is not Ready has no agent to terminate its pods.
    if (!isNodeReady(node)) return;

    for (const pod of victims)
      this.events.record(pod, normal("ScaleDown", "deleting pod for node scale down"));
    const [problem] = await drain(victims, this.api, clock, DRAIN);
    if (problem) throw new Error(problem);
    const byDefault = String(planned.length > 0);
    const daemons = podsOnNode.filter(
      (pod) => isDaemonPod(pod) && (annotation(pod, "enable-ds-eviction") ?? byDefault) === "true",
    );
    // DaemonSet pods get one attempt at eviction, and never block the removal.
    await drain(daemons, this.api, clock, { ...DRAIN, evictionLimit: realSeconds(0) });
  }

  private async deleteNode({ metadata: { name, uid } }: Node): Promise<void> {
    await this.api.delete(nodes, { name }, { preconditions: { uid } }).catch(ignoreNotFound);
  }

  private async taint({ metadata }: Node, key: TaintKey, on: boolean): Promise<void> {
    const value = String(Math.floor(this.deps.clock.now().epochMs / 1000));
    const taint: Taint = { key, value, effect: key === DELETION_TAINT ? "NoSchedule" : "PreferNoSchedule" };
    for (let tries = 1; ; tries++) {
      const node = await this.api.get(nodes, metadata).catch(ignoreNotFound);
      if (!node || hasTaint(node, key) === on) return;
      const others = node.spec.taints?.filter((other) => other.key !== key) ?? [];
      const { resourceVersion } = node.metadata;
      // The cordon is set and cleared with the deletion taint, in one write. Upstream:
      // cluster-autoscaler/utils/taints/taints.go.
      const cordon = key === DELETION_TAINT && { unschedulable: on || null };
      const patch = {
        metadata: { resourceVersion },
        spec: { taints: on ? [...others, taint] : others, ...cordon },
      };
      try {
        await this.api.patch(nodes, metadata, patch);
        return;
      } catch (error) {
        if (!isConflict(error) || tries === MAX_TAINT_TRIES) throw error;
      }
    }
  }
}
