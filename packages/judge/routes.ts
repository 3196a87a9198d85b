// How far routes trail pods on a quiet host.
import type { Timeline, Window } from "#record/record";
import { hostDelayMs } from "./host-delay.ts";

/** The proxy renews its routes at most this often. */
const RENEWAL_MS = 1000;
/** For the endpoints to be written. */
const ENDPOINTS_MS = 250;
/** Most of the lag is timers, which a busy host does not stretch. */
const MAX_HOST_ALLOWANCE_MS = 1000;

/** After this long, every route has followed a change in a pod. */
export const routingLagMs = ({ routingDelayMs = 0 }: Timeline): number =>
  RENEWAL_MS + ENDPOINTS_MS + routingDelayMs;

/** Whether routes have followed a change at the window's start, by its end. */
export const routesHaveCaughtUp = (timeline: Timeline, window: Window): boolean =>
  window.toMs - window.fromMs >=
  routingLagMs(timeline) + Math.min(MAX_HOST_ALLOWANCE_MS, hostDelayMs(timeline, window));

/** For this long after a change in a pod, a route may trail it on the quietest host. */
export const longestStaleRouteMs = ({ routingDelayMs = 0 }: Timeline): number => RENEWAL_MS + routingDelayMs;

/** For this long, a route commonly does while other pods change too, as in a rollout. */
export const usualStaleRouteMs = ({ routingDelayMs = 0 }: Timeline): number =>
  Math.max(RENEWAL_MS, routingDelayMs) - 100;
