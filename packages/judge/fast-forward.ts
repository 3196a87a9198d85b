// Decides how fast a fast-forward may go at each moment, and finds what it may have distorted.
import { sum } from "#base/collections";
import { Moment } from "#base/time";
import { LEASE_DURATION, RETRY_PERIOD } from "#protocol/settings/timings";
import { isElected } from "#protocol/names/component-names";
import { NODE_GRACE_PERIOD } from "#protocol/settings/timings";
import {
  during,
  inForce,
  settingOf,
  type RecordedContainer,
  type RecordedPod,
  type Timeline,
  type Window,
} from "#record/record";
import { outagesOf } from "./availability.ts";
import { shutdownsOf } from "./shutdowns.ts";

/** Above these speeds, a timer's minimum in real time would make it last longer in cluster time than it should. */
const MAX_NODE_DETECTION_SPEED = Math.floor(NODE_GRACE_PERIOD.ms / NODE_GRACE_PERIOD.floorMs);
const MAX_AUTOSCALING_SPEED = 15;
const TAKEOVER_MS = LEASE_DURATION.ms + 2 * RETRY_PERIOD.ms;
/** The time that any program gets to start, beyond what its probes and profile say. */
const START_MS = 5000;
/**
 * The uncertainty that each fast-forward adds, in real time. Timestamps hold whole seconds, and a change of speed
 * takes a moment to reach every process.
 */
const UNCERTAINTY_MS = 1200;

type FastForward = Window & { readonly speed: number };

/** The parts of the window in which the speed was above 1. */
export function fastForwardsIn({ speeds }: Timeline, { fromMs, toMs }: Window): FastForward[] {
  return speeds
    .map(({ atMs, speed }, index) => ({
      fromMs: Math.max(atMs, fromMs),
      toMs: Math.min(speeds[index + 1]?.atMs ?? Infinity, toMs),
      speed,
    }))
    .filter((fastForward) => fastForward.speed > 1 && fastForward.toMs > fastForward.fromMs);
}

/** The length of a window in cluster time. */
export const clusterMs = ({ speeds }: Timeline, { fromMs, toMs }: Window): number =>
  new Moment(toMs, speeds).clusterMsSince(fromMs);

/** The most by which `clusterMs` may differ from the time that the same events would have taken at speed 1. */
export const clusterMsUncertainty = (timeline: Timeline, window: Window): number =>
  sum(
    fastForwardsIn(timeline, window),
    ({ fromMs, toMs, speed }) => Math.min(UNCERTAINTY_MS, toMs - fromMs) * (speed - 1),
  );

const fastMs = (timeline: Timeline, window: Window): number =>
  sum(fastForwardsIn(timeline, window), ({ fromMs, toMs }) => toMs - fromMs);

const containerStartupMs = (container: RecordedContainer): number => settingOf(container, "startup") ?? 0;

/** The time that a pod's stand-ins wait before they listen. */
export const standInStartupMsOf = ({ containers }: RecordedPod): number =>
  Math.max(0, ...containers.map(containerStartupMs));

/** In a pod that runs to completion, the record does not tell init containers from the others. */
const initContainersOf = (containers: readonly RecordedContainer[]): RecordedContainer[] =>
  containers.every(({ runsOnce }) => runsOnce) ? [] : containers.filter(({ runsOnce }) => runsOnce);

/** The time within which a pod that is going to become ready does. */
export function longestStartMsOf({ containers }: RecordedPod): number {
  const ownMs = (container: RecordedContainer): number =>
    container.startAllowanceMs + containerStartupMs(container);
  const initMs = sum(initContainersOf(containers), (container) => settingOf(container, "runTime") ?? 0);
  return START_MS + initMs + Math.max(0, ...containers.map(ownMs));
}

/**
 * The highest safe speed, up to `wanted`. Programs' own timers do not follow the speed, so it is 1 while a pod starts
 * or stops, a node shuts down, a leader is elected, or a load's rate changes.
 */
export function allowedSpeed(timeline: Timeline, nowMs: number, wanted: number): number {
  const outages = outagesOf(timeline.faults);
  const downNodes = new Set(outages.filter(({ toMs }) => toMs > nowMs).map(({ node }) => node));
  const inTransition = timeline.pods.some((pod) => {
    const { atMs = 0, state } = pod.states.at(-1) ?? {};
    if (pod.node === undefined || downNodes.has(pod.node)) return false;
    return (
      state === "terminating" ||
      ((state === "starting" || state === "unready") && nowMs - atMs < longestStartMsOf(pod))
    );
  });
  const electing = during(timeline.faults, { fromMs: nowMs - TAKEOVER_MS, toMs: Infinity }).some(
    ({ components }) => components.some(isElected),
  );
  const loadChanging = timeline.loads.some(
    ({ changes, toMs }) =>
      toMs === undefined &&
      changes.some((change) => change.fromMs - UNCERTAINTY_MS < nowMs && nowMs <= change.toMs),
  );
  const shuttingDown = shutdownsOf(timeline.faults).some(({ toMs }) => toMs > nowMs);
  if (inTransition || shuttingDown || electing || loadChanging) return 1;
  const unnoticed = timeline.nodes.some(
    ({ name, states }) => downNodes.has(name) && states.at(-1)?.state === "ready",
  );
  const autoscaled = timeline.workloads.some((workload) => workload.autoscaled);
  return Math.min(
    wanted,
    unnoticed ? MAX_NODE_DETECTION_SPEED : Infinity,
    autoscaled ? MAX_AUTOSCALING_SPEED : Infinity,
  );
}

/**
 * The doubt about a pod that started more slowly than allowed for, and so competed with the cluster's shortened
 * timers.
 */
export function slowStartDoubt(timeline: Timeline, window: Window): string | undefined {
  for (const { name, states, containers } of timeline.pods) {
    for (const [index, { atMs, state }] of states.entries()) {
      const next = states[index + 1];
      const ended = next && next.atMs < window.toMs ? next : undefined;
      const start = { fromMs: Math.max(atMs, window.fromMs), toMs: ended?.atMs ?? window.toMs };
      if (state !== "starting" || fastMs(timeline, start) <= UNCERTAINTY_MS) continue;
      if (ended?.state === "ready") return `pod ${name} was starting during a fast-forward`;
      const isInitializing = initContainersOf(containers).some(
        ({ program, exits }) => program !== undefined && exits.every((exit) => exit.atMs >= window.toMs),
      );
      if (isInitializing || containers.some(({ program }) => program === "own")) {
        return `pod ${name} might have become ready in the time that a fast-forward skipped`;
      }
    }
  }
  return undefined;
}

/**
 * The doubt about a container that might have exited in the time that a fast-forward skipped. A container runs only
 * for the real seconds of a fast-forward.
 */
export function skippedExitDoubt(
  timeline: Timeline,
  pods: readonly RecordedPod[],
  window: Window,
): string | undefined {
  for (const fastForward of fastForwardsIn(timeline, window).filter(
    ({ fromMs, toMs }) => toMs - fromMs > UNCERTAINTY_MS,
  )) {
    for (const { name, states, containers } of pods) {
      if (!["ready", "starting", "unready"].includes(inForce(states, fastForward.toMs)?.state ?? ""))
        continue;
      if (containers.some((container) => mightExit(container, fastForward))) {
        return `pod ${name} might have failed in the time that a fast-forward skipped`;
      }
    }
  }
  return undefined;
}

function mightExit(
  { profile = {}, usage, limits, exits }: RecordedContainer,
  fastForward: FastForward,
): boolean {
  if (profile.leak ?? profile.hangAfter ?? profile.crashAfter ?? during(exits, fastForward)[0]) return true;
  const memory = during(usage, fastForward).map(({ memoryBytes }) => memoryBytes);
  const first = memory[0] ?? 0;
  const last = memory.at(-1) ?? 0;
  const growing = memory.length > 2 && memory.every((bytes, index) => bytes > (memory[index - 1] ?? -1));
  return growing && first + (last - first) * fastForward.speed > (limits.memoryBytes ?? Infinity);
}
