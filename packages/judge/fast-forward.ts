// Fast-forwarding: how fast it may go at a moment, and what it may have distorted.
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

/** Above these, a timer's floor of real time would make it longer in cluster time than it is. */
const NODE_DETECTION_SPEED = Math.floor(NODE_GRACE_PERIOD.ms / NODE_GRACE_PERIOD.floorMs);
const AUTOSCALING_SPEED = 15;
const TAKEOVER_MS = LEASE_DURATION.ms + 2 * RETRY_PERIOD.ms;
/** What any program gets to start in, beyond what its probes and profile say. */
const START_MS = 5000;
/** Timestamps hold whole seconds, and a change of speed takes a moment to reach every process. */
const BLUR_MS = 1200;

type FastForward = Window & { readonly speed: number };

export function fastForwardsIn({ speeds }: Timeline, { fromMs, toMs }: Window): FastForward[] {
  return speeds
    .map(({ atMs, speed }, index) => ({
      fromMs: Math.max(atMs, fromMs),
      toMs: Math.min(speeds[index + 1]?.atMs ?? Infinity, toMs),
      speed,
    }))
    .filter((stretch) => stretch.speed > 1 && stretch.toMs > stretch.fromMs);
}

export const clusterMs = ({ speeds }: Timeline, { fromMs, toMs }: Window): number =>
  new Moment(toMs, speeds).clusterMsSince(fromMs);

/** How far `clusterMs` may be from the time that the same events would have taken at speed 1. */
export const clusterMsUncertainty = (timeline: Timeline, window: Window): number =>
  sum(
    fastForwardsIn(timeline, window),
    ({ fromMs, toMs, speed }) => Math.min(BLUR_MS, toMs - fromMs) * (speed - 1),
  );

const fastMs = (timeline: Timeline, window: Window): number =>
  sum(fastForwardsIn(timeline, window), ({ fromMs, toMs }) => toMs - fromMs);

const containerStartupMs = (container: RecordedContainer): number => settingOf(container, "startup") ?? 0;

/** How long its stand-ins wait before they listen. */
export const standInStartupMsOf = ({ containers }: RecordedPod): number =>
  Math.max(0, ...containers.map(containerStartupMs));

/** The time within which a pod that is going to become ready does. */
export function longestStartMsOf({ containers }: RecordedPod): number {
  const ownMs = (container: RecordedContainer): number =>
    container.startAllowanceMs + containerStartupMs(container);
  return START_MS + Math.max(0, ...containers.map(ownMs));
}

/** The workload's timers do not follow the speed, so time runs at 1× while any of them is deciding something. */
export function allowedSpeed(timeline: Timeline, nowMs: number, wanted: number): number {
  const outages = outagesOf(timeline.faults);
  const struck = new Set(outages.filter(({ toMs }) => toMs > nowMs).map(({ node }) => node));
  const inTransition = timeline.pods.some((pod) => {
    const { atMs = 0, state } = pod.states.at(-1) ?? {};
    if (pod.node === undefined || struck.has(pod.node)) return false;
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
      toMs === undefined && changes.some((change) => change.fromMs - BLUR_MS < nowMs && nowMs <= change.toMs),
  );
  if (inTransition || electing || loadChanging) return 1;
  const unnoticed = timeline.nodes.some(
    ({ name, states }) => struck.has(name) && states.at(-1)?.state === "ready",
  );
  const autoscaled = timeline.workloads.some((workload) => workload.autoscaled);
  return Math.min(
    wanted,
    unnoticed ? NODE_DETECTION_SPEED : Infinity,
    autoscaled ? AUTOSCALING_SPEED : Infinity,
  );
}

/** A start that outlasted its allowance, and so ran against the cluster's shortened timers. */
export function slowStartDoubt(timeline: Timeline, window: Window): string | undefined {
  for (const { name, states, containers } of timeline.pods) {
    for (const [index, { atMs, state }] of states.entries()) {
      const next = states[index + 1];
      const ended = next && next.atMs < window.toMs ? next : undefined;
      const start = { fromMs: Math.max(atMs, window.fromMs), toMs: ended?.atMs ?? window.toMs };
      if (state !== "starting" || fastMs(timeline, start) <= BLUR_MS) continue;
      if (ended?.state === "ready") return `pod ${name} was starting during a fast-forward`;
      if (containers.some(({ program }) => program === "own")) {
        return `pod ${name} might have become ready in the time that a fast-forward skipped`;
      }
    }
  }
  return undefined;
}

/** A container lives through only the real seconds of a fast-forward. Says if the rest might have ended it. */
export function skippedExitDoubt(
  timeline: Timeline,
  pods: readonly RecordedPod[],
  window: Window,
): string | undefined {
  for (const stretch of fastForwardsIn(timeline, window).filter(
    ({ fromMs, toMs }) => toMs - fromMs > BLUR_MS,
  )) {
    for (const { name, states, containers } of pods) {
      if (!["ready", "starting", "unready"].includes(inForce(states, stretch.toMs)?.state ?? "")) continue;
      if (containers.some((container) => mightEnd(container, stretch))) {
        return `pod ${name} might have failed in the time that a fast-forward skipped`;
      }
    }
  }
  return undefined;
}

function mightEnd({ profile = {}, usage, limits, exits }: RecordedContainer, stretch: FastForward): boolean {
  if (profile.leak ?? profile.hangAfter ?? profile.crashAfter ?? during(exits, stretch)[0]) return true;
  const memory = during(usage, stretch).map(({ memoryBytes }) => memoryBytes);
  const [first = 0, last = 0] = [memory[0], memory.at(-1)];
  const growing = memory.length > 2 && memory.every((bytes, index) => bytes > (memory[index - 1] ?? -1));
  return growing && first + (last - first) * stretch.speed > (limits.memoryBytes ?? Infinity);
}
