// Estimates how a run would have gone, at best, on a quiet host. A check whose outcome differs there is inconclusive.
import { groupBy, sum } from "#base/collections";
import { isWrongAnswer } from "#load/causes";
import type { SecondResult } from "#load/results";
import { badRequestsIn, tooSlowIn } from "#load/slo";
import { during, indexOfPods, inForce, overlaps, podIdIn, podNamedAt } from "#record/record";
import type { EventEntry, RecordedLoad, RecordedPod, Timeline, Window } from "#record/record";
import { talliesOfSecond } from "#record/slo-tallies";
import { availableAt, hangsOf } from "./availability.ts";
import { podsBehind, podsNeededBy, podsServing } from "./dependencies.ts";
import {
  contentionMs,
  hostDelayMs,
  MIN_DELAY_MS,
  requestDelaysMs,
  stallMs,
  starvationsOf,
  type Starvation,
} from "./host-delay.ts";
import { standInStartupMsOf } from "./fast-forward.ts";
import { likelyPodsAt } from "./likely-pods.ts";
import { probeKillsOf } from "./probe-kills.ts";
import { longestStaleRouteMs, routeDelayMs, routingLagMs } from "./routes.ts";

type FailureGroup = SecondResult["failures"][number];

const ALWAYS = { fromMs: 0, toMs: Infinity };
/** The shortest time-out of a probe, and the usual one of a call between services. */
const SHORTEST_TIMEOUT_MS = 1000;
/** A queue that built up while a pod was starved takes a while to clear. */
const BACKLOG_MS = 5000;
/** A pod's deletion is recorded up to this long after it takes effect. */
const RECORDING_LAG_MS = 1000;
const STAND_IN_START_MS = 1500;
const CLIENT_ERROR = /statuscode: 4\d\d/;

class QuietHost {
  private readonly starvations: readonly Starvation[];
  private readonly eventsOf: ReadonlyMap<string, readonly EventEntry[]>;
  private readonly podsByKey: ReadonlyMap<string, readonly RecordedPod[]>;
  private readonly needed = new Map<RecordedPod, Set<RecordedPod>>();
  /**
   * For each pod, the windows in which it was down from a failed probe or an OOM kill that the host may have caused.
   */
  private readonly hostFailures = new Map<RecordedPod, Window[]>();
  private readonly quietPods: ReadonlyMap<RecordedPod, RecordedPod>;

  constructor(private readonly timeline: Timeline) {
    this.starvations = starvationsOf(timeline.pods);
    this.eventsOf = groupBy(timeline.events, ({ about }) => about);
    this.podsByKey = indexOfPods(timeline.pods);
    for (const pod of timeline.pods) this.hostFailures.set(pod, this.hostFailuresOf(pod));
    this.quietPods = new Map(timeline.pods.map((pod) => [pod, this.quietPod(pod)]));
  }

  estimate(): Timeline {
    const { timeline } = this;
    const isCausedByHost = ({ about, atMs, reason }: EventEntry): boolean => {
      const pod = podNamedAt(this.podsByKey.get(about) ?? [], atMs);
      const isOfProbe = reason === "Unhealthy" && pod !== undefined && this.mayHaveFailedProbe(pod, atMs);
      return (
        isOfProbe ||
        (/^(Killing|BackOff)$/.test(reason) && pod !== undefined && this.isInHostFailure(pod, atMs))
      );
    };
    return {
      ...timeline,
      host: [],
      pods: [...this.quietPods.values()],
      events: timeline.events.filter((event) => !isCausedByHost(event)),
      loads: timeline.loads.map((load) => this.quietLoad(load)),
    };
  }

  /** Whether the host kept the pod, or one that it calls, from running for long enough to miss a time-out. */
  private wasDelayed(pod: RecordedPod, window: Window, timeoutMs = SHORTEST_TIMEOUT_MS): boolean {
    if (hangsOf(this.timeline, pod).some((hang) => overlaps(hang, window))) return false;
    if (stallMs(this.timeline, window) >= timeoutMs / 2) return true;
    // The pods of an external cluster on this machine may have been starved, and nothing measures that.
    if (this.timeline.podStartMs !== undefined)
      return contentionMs(this.timeline, window) >= (window.toMs - window.fromMs) / 2;
    const lately = { fromMs: window.fromMs - BACKLOG_MS, toMs: window.toMs };
    const starved = this.starvations.filter((each) => overlaps(each, lately));
    if (starved.length === 0) return false;
    return starved.some((each) => this.neededBy(pod).has(each.pod));
  }

  private neededBy(pod: RecordedPod): Set<RecordedPod> {
    const needed = this.needed.get(pod) ?? podsNeededBy(this.timeline, [pod]);
    this.needed.set(pod, needed);
    return needed;
  }

  /** The time by which the host may have delayed the pod's start, or that of a pod which it calls. */
  private startDelayMs(pod: RecordedPod, start: Window): number {
    const { timeline } = this;
    return timeline.host.length > 0 ? hostDelayMs(timeline, start, [...this.neededBy(pod)]) : 0;
  }

  private mayHaveFailedProbe(pod: RecordedPod, atMs: number): boolean {
    const events = during(this.eventsOf.get(pod.id) ?? [], { fromMs: 0, toMs: atMs + RECORDING_LAG_MS });
    const { message = "" } = events.findLast(({ reason }) => reason === "Unhealthy") ?? {};
    if (CLIENT_ERROR.test(message)) return false;
    const restartsMs = pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs.filter((ms) => ms < atMs));
    const life = { fromMs: Math.max(pod.states[0]?.atMs ?? 0, ...restartsMs), toMs: atMs };
    const lifeMs = life.toMs - life.fromMs;
    if (message.includes("refused")) {
      const delayMs = this.startDelayMs(pod, life);
      // A stand-in's start-up time is known. If that has passed and it still refuses, the probe names the wrong port.
      const isStandIn = pod.containers.every(({ program }) => program === "stand-in");
      if (isStandIn && lifeMs - delayMs > standInStartupMsOf(pod) + STAND_IN_START_MS) return false;
      return lifeMs > standInStartupMsOf(pod) && delayMs >= Math.max(MIN_DELAY_MS, lifeMs / 3);
    }
    return this.wasDelayed(pod, { fromMs: Math.max(life.fromMs, atMs - BACKLOG_MS), toMs: atMs });
  }

  /**
   * The times of the OOM kills that the host may have caused. A delayed pod needs more memory only for the requests
   * that wait meanwhile.
   */
  private mayHaveRunOutOfMemoryMs(pod: RecordedPod): number[] {
    const isUnderLoad = (atMs: number): boolean =>
      this.timeline.loads.some(({ fromMs, toMs = Infinity }) => fromMs < atMs && atMs < toMs) &&
      pod.states.some((entry) => entry.state === "ready" && entry.atMs < atMs);
    return pod.containers.flatMap(({ exits }) => {
      const killedMs = exits.flatMap(({ reason, atMs }) => (reason === "OOMKilled" ? atMs : []));
      // A container that was once OOM-killed with no load needs no waiting requests to be killed again.
      if (!killedMs.every(isUnderLoad)) return [];
      return killedMs.filter((atMs) => this.wasDelayed(pod, { fromMs: atMs - 1000, toMs: atMs }));
    });
  }

  /** The windows in which the host may have made the pod fail. Each lasts until the pod is ready again. */
  private hostFailuresOf(pod: RecordedPod): Window[] {
    const events = this.eventsOf.get(pod.id) ?? [];
    const killedMs = probeKillsOf({ ...this.timeline, events: [...events] }, [pod], ALWAYS).map(
      ({ atMs }) =>
        [
          events.findLast((each) => each.reason === "Killing" && each.atMs <= atMs)?.atMs ?? atMs,
          atMs,
        ] as const,
    );
    const isProbed = (atMs: number): boolean =>
      events.some((each) => each.reason === "Unhealthy" && each.atMs < atMs + RECORDING_LAG_MS) &&
      availableAt(this.timeline, [pod], atMs - 1).length > 0;
    const unreadyMs = pod.states.flatMap(({ state, atMs }) =>
      state === "unready" && isProbed(atMs) ? [[atMs, atMs] as const] : [],
    );
    const outOfMemoryMs = this.mayHaveRunOutOfMemoryMs(pod).map((atMs) => [atMs, atMs] as const);
    return [
      ...[...killedMs, ...unreadyMs].filter(([atMs]) => this.mayHaveFailedProbe(pod, atMs)),
      ...outOfMemoryMs,
    ].map(([fromMs, endedMs]) => ({
      fromMs,
      toMs: pod.states.find(({ state, atMs }) => state === "ready" && atMs > endedMs)?.atMs ?? Infinity,
    }));
  }

  private isInHostFailure(pod: RecordedPod, atMs: number, slackMs = 0): boolean {
    return Boolean(
      this.hostFailures
        .get(pod)
        ?.some(({ fromMs, toMs }) => fromMs - slackMs <= atMs && atMs < toMs + slackMs),
    );
  }

  /** The earliest time at which a pod that was starting during that window could have been ready. */
  private readyMs(pod: RecordedPod, start: Window): number {
    const delayMs = this.startDelayMs(pod, start);
    if (delayMs < MIN_DELAY_MS) return start.toMs;
    // If the delay made the pod fail a probe, it also had to wait for the next probe.
    const missed = during(this.eventsOf.get(pod.id) ?? [], start).findLast(
      ({ reason, atMs }) => reason === "Unhealthy" && this.mayHaveFailedProbe(pod, atMs),
    );
    const soonestMs = Math.min(start.toMs - delayMs, missed?.atMs ?? Infinity);
    return Math.min(start.toMs, Math.max(soonestMs, start.fromMs + standInStartupMsOf(pod) + MIN_DELAY_MS));
  }

  private quietPod(pod: RecordedPod): RecordedPod {
    const isKept = (atMs: number): boolean => !this.isInHostFailure(pod, atMs);
    const kept = pod.states
      .filter(
        ({ atMs, state }, index) =>
          index === 0 || isKept(atMs) || !/^(unready|starting|backing-off)$/.test(state),
      )
      .filter(
        ({ atMs, state }, index, all) =>
          state !== "ready" || all[index - 1]?.state !== "ready" || isKept(atMs - 1),
      );
    const states = kept.map((entry, index) => {
      if (entry.state !== "ready") return entry;
      const started = kept[index - 1];
      return started?.state === "starting"
        ? { ...entry, atMs: this.readyMs(pod, { fromMs: started.atMs, toMs: entry.atMs }) }
        : entry;
    });
    const containers = pod.containers.map((container) => ({
      ...container,
      restartsAtMs: container.restartsAtMs.filter((atMs) => isKept(atMs - 1) && isKept(atMs)),
      exits: container.exits.filter(({ atMs }) => isKept(atMs)),
    }));
    return { ...pod, states, containers };
  }

  /**
   * Whether routes lagged behind a change for longer than they can on a quiet host, but no longer than the host's
   * delay explains.
   */
  private routesWereLate(change: Window): boolean {
    const { timeline } = this;
    const aroundChange = {
      fromMs: change.fromMs - 2 * RECORDING_LAG_MS,
      toMs: change.toMs + RECORDING_LAG_MS,
    };
    if (stallMs(timeline, aroundChange) >= RECORDING_LAG_MS / 2) return true;
    const lagMs = change.toMs - change.fromMs;
    if (lagMs <= longestStaleRouteMs(timeline)) return false;
    const delayMs = routeDelayMs(timeline, change);
    return delayMs >= MIN_DELAY_MS && lagMs - delayMs <= routingLagMs(timeline);
  }

  /** Whether the host may be why the load's Service had no endpoint at that time. */
  private mayHaveRemovedEndpoints(load: RecordedLoad, atMs: number): boolean {
    return podsBehind(this.timeline, load.service ?? "").some((pod) => {
      const state = inForce(pod.states, atMs);
      if (this.isInHostFailure(pod, atMs, routingLagMs(this.timeline))) return true;
      if (state?.state === "ready" && this.routesWereLate({ fromMs: state.atMs, toMs: atMs })) return true;
      const quiet = inForce(
        this.quietPods.get(pod)?.states ?? [],
        atMs - (this.timeline.routingDelayMs ?? 0),
      );
      return (
        quiet?.state === "ready" &&
        !pod.states.some((entry) => entry.state === "ready" && entry.atMs === quiet.atMs)
      );
    });
  }

  private mayHaveCaused({ cause, pod: name, firstAtMs: atMs }: FailureGroup, load: RecordedLoad): boolean {
    const { timeline } = this;
    if (cause === "no-route" || cause === "ingress-down") return false;
    if (cause === "overloaded" || cause === "hollow" || cause === "proxy-down") return true;
    if (cause === "no-endpoint") return this.mayHaveRemovedEndpoints(load, atMs);
    const { timeoutMs = SHORTEST_TIMEOUT_MS } = load;
    const inFlight = { fromMs: atMs, toMs: atMs + 1000 + timeoutMs };
    const wasMostlyLate = during(load.seconds, { ...inFlight, fromMs: atMs - 1000 }).some(
      ({ late, sent }) => late > sent / 2,
    );
    const pod = podNamedAt(this.podsByKey.get(podIdIn(load, name)) ?? [], atMs);
    if (!pod) {
      const failure = { cause, count: 1, firstAtMs: atMs };
      const likely = name === "" ? likelyPodsAt(timeline, load, failure) : [];
      return (
        wasMostlyLate ||
        likely.slice(0, 1).some((each) => this.mayHaveCaused({ ...failure, pod: each.name }, load))
      );
    }
    if (this.isInHostFailure(pod, atMs, routingLagMs(timeline))) return true;

    const ready = pod.states.findLast(
      (entry) => entry.state === "ready" && entry.atMs <= atMs + RECORDING_LAG_MS,
    );
    const left = ready && pod.states[pod.states.indexOf(ready) + 1];
    const hasLeft = left !== undefined && left.atMs <= atMs + RECORDING_LAG_MS;
    if (hasLeft && this.routesWereLate({ fromMs: left.atMs, toMs: atMs })) return true;
    if (isWrongAnswer(cause)) return this.wasDelayed(pod, inFlight);
    if (cause === "timeout") {
      // A request that left late may have gone to a pod that was not yet ready when the request was due.
      if (!ready && wasMostlyLate) return true;
      // A pod that is deleted while the request waits serves on, though it no longer counts as available.
      const untilMs = Math.min(inFlight.toMs, left?.state === "terminating" ? left.atMs - 1 : Infinity);
      // The delay that keeps a request waiting may also make its pod fail a probe before the request times out.
      const couldServe = hasLeft
        ? left.state === "terminating" || this.isInHostFailure(pod, left.atMs)
        : availableAt(timeline, [this.quietPods.get(pod) ?? pod], untilMs).length > 0;
      return couldServe && (wasMostlyLate || this.wasDelayed(pod, inFlight, timeoutMs));
    }
    if (hasLeft || !ready) return false;
    // A pod with no probe counts as ready at once, and a busy host lengthens the time until it listens.
    const isUnprobed = pod.containers.every(({ startAllowanceMs }) => startAllowanceMs === 0);
    const start = { fromMs: ready.atMs, toMs: atMs };
    const extraMs = atMs - ready.atMs - standInStartupMsOf(pod);
    return wasMostlyLate || (isUnprobed && extraMs > 0 && this.startDelayMs(pod, start) >= extraMs / 3);
  }

  private quietLoad(load: RecordedLoad): RecordedLoad {
    const seconds = load.seconds.map((second) => {
      if (second.failed === 0) return second;
      const failures = second.failures.filter((failure) => !this.mayHaveCaused(failure, load));
      return { ...second, failures, failed: sum(failures, ({ count }) => count) };
    });
    return { ...load, seconds, tallies: this.quietTallies(load, seconds) };
  }

  /** A load's tallies, with corrections for the requests that the host may have made fail or made too slow. */
  private quietTallies(load: RecordedLoad, quietSeconds: readonly SecondResult[]): RecordedLoad["tallies"] {
    const { slo, tallies = [], seconds } = load;
    const { timeline } = this;
    if (!slo || timeline.host.length === 0) return load.tallies;
    const delayMsAt = requestDelaysMs(timeline, podsServing(timeline, [load]));
    let backlogMs = 0;
    const corrections = seconds.flatMap((second, index) => {
      const { failures = [], failed = 0 } = quietSeconds[index] ?? {};
      const timedOut = sum(failures, ({ cause, count }) => (cause === "timeout" ? count : 0));
      // What the host takes from a pod that has a queue adds up, until that queue is gone.
      backlogMs = tooSlowIn(second, slo) + timedOut > 0 ? backlogMs + delayMsAt(second.atMs) : 0;
      const latencyMs = slo.latencyMs === undefined ? undefined : slo.latencyMs + backlogMs;
      const tooSlow = Math.max(0, tooSlowIn(second, { ...slo, latencyMs }) - second.late);
      const excused = backlogMs >= (load.timeoutMs ?? Infinity) ? timedOut : 0;
      const bad = failed - excused + tooSlow - badRequestsIn(second, slo);
      if (bad >= 0) return [];
      const counts = { atMs: second.atMs, sent: 0, bad };
      return talliesOfSecond(timeline, load, counts).map(({ variance, ...tally }) => tally);
    });
    return [...tallies, ...corrections];
  }
}

/**
 * The timeline without the failed requests, probes and restarts that the host may have caused, and with earlier
 * starts.
 */
export const onQuietHost = (timeline: Timeline): Timeline => new QuietHost(timeline).estimate();
