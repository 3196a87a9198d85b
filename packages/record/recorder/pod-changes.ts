// Turns what the API and the runtimes say of pods into their lanes.
import { findCondition } from "#kube/conditions";
import { controllerOf, isTerminating } from "#kube/meta";
import { allContainers, containerStatusesOf, isPodReady, isSidecar, probeAllowanceMs } from "#kube/pods";
import { toMillis, toUnits } from "#kube/quantity";
import type { Container, Pod, PodSpec, ResourceList } from "#kube/types";
import { REVISION_LABEL, TEMPLATE_HASH_LABEL } from "#kube/well-known";
import type { ContainerReading } from "#protocol/messages/container-reading";
import {
  idOf,
  type CpuAndMemory,
  type RecordedContainer,
  type RecordedPod,
  type PodState,
  type UsageSample,
} from "../record.ts";

const amountsOf = ({ cpu, memory }: ResourceList = {}): CpuAndMemory => ({
  cpuMillis: cpu === undefined ? undefined : toMillis(cpu),
  memoryBytes: memory === undefined ? undefined : toUnits(memory),
});

const containerLane = ({
  name,
  image = "",
  startupProbe,
  readinessProbe,
  livenessProbe,
}: Container): RecordedContainer => ({
  name,
  image,
  requests: {},
  limits: {},
  usage: [],
  restartsAtMs: [],
  exits: [],
  startAllowanceMs:
    probeAllowanceMs(startupProbe) +
    Math.max(probeAllowanceMs(readinessProbe), probeAllowanceMs(livenessProbe)),
});

function workloadOf(pod: Pod): string | undefined {
  const { namespace, labels } = pod.metadata;
  const owner = controllerOf(pod);
  const suffix = `-${labels?.[TEMPLATE_HASH_LABEL]}`;
  if (owner?.kind !== "ReplicaSet" || !owner.name.endsWith(suffix)) {
    return owner && idOf(owner.kind, { namespace, name: owner.name });
  }
  return idOf("Deployment", { namespace, name: owner.name.slice(0, -suffix.length) });
}

const runsOnce = ({ initContainers, restartPolicy }: PodSpec, container: Container): boolean =>
  restartPolicy !== "Always" || (Boolean(initContainers?.includes(container)) && !isSidecar(container));

export function podLane(pod: Pod): RecordedPod {
  const { uid, name, labels = {} } = pod.metadata;
  return {
    uid,
    name,
    id: idOf("Pod", pod.metadata),
    workload: workloadOf(pod),
    states: [],
    revision: labels[TEMPLATE_HASH_LABEL] ?? labels[REVISION_LABEL],
    containers: allContainers(pod.spec).map((container) => ({
      ...containerLane(container),
      ...(runsOnce(pod.spec, container) && { runsOnce: true }),
    })),
  };
}

function stateOf(
  pod: Pod,
  before: PodState | undefined,
  restarted: boolean,
): { state: PodState; reason?: string } {
  const { phase, reason, conditions } = pod.status;
  if (isTerminating(pod)) return { state: "terminating" };
  if (phase === "Succeeded") return { state: "succeeded" };
  if (phase === "Failed") return { state: "failed", reason };
  if (!pod.spec.nodeName)
    return { state: "pending", reason: findCondition(conditions, "PodScheduled")?.message };
  if (isPodReady(pod)) return { state: "ready" };
  const stuck = containerStatusesOf(pod)
    .map(({ state }) => state?.waiting?.reason ?? state?.terminated?.reason ?? "")
    .find((why) => /BackOff|Err|Invalid|OOMKilled/.test(why));
  if (stuck) return { state: "backing-off", reason: stuck };
  return { state: !restarted && (before === "ready" || before === "unready") ? "unready" : "starting" };
}

/** Adds to the lane what changed between two versions of its pod. */
export function notePod(
  lane: RecordedPod,
  before: Pod | undefined,
  pod: Pod | undefined,
  atMs: number,
): void {
  if (!pod) return void lane.states.push({ atMs, state: "gone" });
  lane.node = pod.spec.nodeName;
  let restarted = false;
  for (const container of lane.containers) {
    const named = ({ name }: { name: string }): boolean => name === container.name;
    const { requests, limits } = allContainers(pod.spec).find(named)?.resources ?? {};
    Object.assign(container, { requests: amountsOf(requests), limits: amountsOf(limits) });
    const [old, status] = [
      before && containerStatusesOf(before).find(named),
      containerStatusesOf(pod).find(named),
    ];
    const known = [old?.lastState?.terminated?.containerID, old?.state?.terminated?.containerID];
    for (const ending of [status?.lastState?.terminated, status?.state?.terminated]) {
      if (!ending?.containerID || known.includes(ending.containerID)) continue;
      container.exits.push({ atMs, reason: ending.reason ?? "", exitCode: ending.exitCode });
    }
    while (container.restartsAtMs.length < (status?.restartCount ?? 0)) {
      container.restartsAtMs.push(atMs);
      restarted = true;
    }
  }
  const last = lane.states.at(-1);
  const next = stateOf(pod, last?.state, restarted);
  if (restarted || next.state !== last?.state || next.reason !== last.reason)
    lane.states.push({ atMs, ...next });
}

/** The use between two readings of a container, or since its start. */
export function sampleOf(reading: ContainerReading, before: ContainerReading | undefined): UsageSample {
  const overMs = Math.max(1, reading.atMs - (before?.atMs ?? reading.startedAtMs));
  const gained = (key: "cpuMs" | "starvedMs" | "cpuPeriods" | "throttledPeriods"): number =>
    Math.max(0, reading[key] - (before?.[key] ?? 0));
  return {
    atMs: reading.atMs,
    overMs,
    cpuMillis: Math.round((1000 * gained("cpuMs")) / overMs),
    throttledShare: Math.round((100 * gained("throttledPeriods")) / Math.max(1, gained("cpuPeriods"))) / 100,
    starvedMillis: Math.round((1000 * gained("starvedMs")) / overMs),
    memoryBytes: reading.memoryBytes,
  };
}
