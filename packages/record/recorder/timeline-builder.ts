import { sameJson } from "#kube/meta";
import { ZONE_LABEL } from "#kube/node-affinity";
import { isNodeReady } from "#kube/nodes";
import { hasLabels } from "#kube/selectors";
import type {
  DaemonSet,
  Deployment,
  Event,
  HorizontalPodAutoscaler,
  Node,
  Pod,
  Service,
  StatefulSet,
} from "#kube/types";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { isHollowNode } from "#protocol/settings/node-traits";
import {
  emptyTimeline,
  idOf,
  type RecordedNode,
  type RecordedPod,
  type RecordedWorkload,
} from "../record.ts";
import { namesService, envAndArgsOf } from "./mentions.ts";
import { notePod, podLane, sampleOf } from "./pod-changes.ts";

/** Pods, events and usage samples together. */
export const MAX_ENTRIES = 1_000_000;

function laneIn<L>(index: Map<string, L>, lanes: L[], key: string, create: () => L): L {
  const known = index.get(key);
  if (known) return known;
  const lane = create();
  index.set(key, lane);
  lanes.push(lane);
  return lane;
}

/** Writes the timeline from what it is told. In each change, `before` or `after` may be absent. */
export class TimelineBuilder {
  readonly timeline = emptyTimeline();
  private entries = 0;
  private readonly pods = new Map<string, RecordedPod>();
  private readonly workloads = new Map<string, RecordedWorkload>();
  private readonly nodes = new Map<string, RecordedNode>();
  private readonly readings = new Map<string, ContainerReading>();
  private readonly services = new Map<string, Service>();
  /** The pods that exist, by UID. */
  private readonly livePods = new Map<string, Pod>();

  get overflowed(): boolean {
    return this.entries > MAX_ENTRIES;
  }

  pod(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const pod = after ?? before;
    if (!pod || !this.hasRoom()) return;
    const { uid } = pod.metadata;
    notePod(
      laneIn(this.pods, this.timeline.pods, uid, () => podLane(pod)),
      before,
      after,
      atMs,
    );
    if (!after) return void this.livePods.delete(uid);
    this.livePods.set(uid, after);
    if (before && sameJson(before.metadata.labels, after.metadata.labels)) return;
    for (const service of this.services.values()) this.link(after, service);
  }

  service(service: Service): void {
    const id = idOf("Service", service.metadata);
    const isNew = !sameJson(this.services.get(id)?.spec.selector, service.spec.selector);
    this.services.set(id, service);
    if (isNew) for (const pod of this.livePods.values()) this.link(pod, service);
  }

  workload<W extends Deployment | StatefulSet | DaemonSet>(
    kind: string,
    before: W | undefined,
    after: W | undefined,
    atMs: number,
  ): void {
    const { desired } = this.workloadLane(idOf(kind, (after ?? before)?.metadata ?? {}));
    const replicas =
      (kind === "DaemonSet"
        ? (after as DaemonSet | undefined)?.status.desiredNumberScheduled
        : after && "replicas" in after.spec
          ? after.spec.replicas
          : 0) ?? 0;
    if (desired.at(-1)?.replicas !== replicas) desired.push({ atMs, replicas });
  }

  autoscaler({ metadata: { namespace }, spec: { scaleTargetRef } }: HorizontalPodAutoscaler): void {
    this.workloadLane(idOf(scaleTargetRef.kind, { namespace, name: scaleTargetRef.name })).autoscaled = true;
  }

  node(before: Node | undefined, after: Node | undefined, atMs: number): void {
    const node = after ?? before;
    const { name = "", labels } = node?.metadata ?? {};
    const zone = labels?.[ZONE_LABEL];
    const { states } = laneIn(this.nodes, this.timeline.nodes, name, () => ({
      name,
      zone,
      ...(node && isHollowNode(node) && { hollow: true }),
      states: [],
    }));
    const state = !after ? "gone" : isNodeReady(after) ? "ready" : "not-ready";
    if (states.at(-1)?.state !== state) states.push({ atMs, state });
  }

  event(before: Event | undefined, event: Event, atMs: number): void {
    const countOf = (each: Event | undefined): number => (each ? (each.series?.count ?? each.count ?? 1) : 0);
    const count = countOf(event) - countOf(before);
    if (count <= 0 || !this.hasRoom()) return;
    const { involvedObject: about, type = "", reason = "", message = "" } = event;
    const id = idOf(about.kind ?? "", about.kind === "Node" ? { name: about.name } : about);
    this.timeline.events.push({ atMs, about: id, type, reason, message, count });
    if (reason !== "StandIn" && reason !== "Hollow") return;
    const container = this.pods
      .get(about.uid ?? "")
      ?.containers.find(({ name }) => about.fieldPath?.endsWith(`{${name}}`));
    if (container) container.program = reason === "Hollow" ? "hollow" : "stand-in";
  }

  reading(reading: ContainerReading): void {
    const { podUid, name, program, profile } = reading;
    const container = this.pods.get(podUid)?.containers.find((each) => each.name === name);
    if (!container || !this.hasRoom()) return;
    const key = `${podUid}/${name}`;
    const before = this.readings.get(key);
    Object.assign(container, { program, profile });
    container.usage.push(sampleOf(reading, before?.id === reading.id ? before : undefined));
    this.readings.set(key, reading);
  }

  /** A pod stays linked to a Service that once selected it, as it took that one's requests. */
  private link({ metadata, spec }: Pod, service: Service): void {
    const lane = this.pods.get(metadata.uid);
    const { selector = {} } = service.spec;
    if (!lane || Object.keys(selector).length === 0) return;
    const withIt = (ids: readonly string[] = []): string[] => [
      ...new Set([...ids, idOf("Service", service.metadata)]),
    ];
    if (metadata.namespace === service.metadata.namespace && hasLabels(selector, metadata.labels))
      lane.services = withIt(lane.services);
    else if (namesService(envAndArgsOf(spec), metadata.namespace, service.metadata))
      lane.mentions = withIt(lane.mentions);
  }

  private workloadLane(id: string): RecordedWorkload {
    return laneIn(this.workloads, this.timeline.workloads, id, () => ({ id, desired: [] }));
  }

  private hasRoom(): boolean {
    return ++this.entries <= MAX_ENTRIES;
  }
}
