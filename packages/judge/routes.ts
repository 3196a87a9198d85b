// The time by which Service routes lag behind changes in pods, on an idle host.
import type { Timeline, Window } from "#record/record";
import { componentDelayMs, contentionMs } from "./host-delay.ts";

/** The shortest time between two updates of the proxy's routes. */
const SYNC_PERIOD_MS = 1000;
/** The time allowed for the EndpointSlice to be written. */
const ENDPOINTS_MS = 250;
/** The most that a busy host adds. Most of the lag is timers, which a busy host does not lengthen. */
const MAX_HOST_ALLOWANCE_MS = 1000;
/** The most that a busy host adds to a run of `nft`, whose waits are not measured. */
const MAX_NFT_DELAY_MS = 250;

/** The time by which the host may have delayed an update of the routes. */
export const routeDelayMs = (timeline: Timeline, window: Window): number =>
  componentDelayMs(timeline, window) + Math.min(MAX_NFT_DELAY_MS, contentionMs(timeline, window));

/** The time after which every route has followed a change in a pod. */
export const routingLagMs = (timeline: Timeline): number => longestStaleRouteMs(timeline) + ENDPOINTS_MS;

/** Whether a change at the start of the window has reached the routes by its end. */
export const routesHaveCaughtUp = (timeline: Timeline, window: Window): boolean =>
  window.toMs - window.fromMs >=
  routingLagMs(timeline) + Math.min(MAX_HOST_ALLOWANCE_MS, routeDelayMs(timeline, window));

/** The longest that a route can stay stale after a change in a pod, even on an idle host. */
export const longestStaleRouteMs = ({
  routingDelayMs = 0,
  ingressDelayMs = 0,
}: Pick<Timeline, "routingDelayMs" | "ingressDelayMs">): number =>
  Math.max(SYNC_PERIOD_MS + routingDelayMs, ingressDelayMs);

/** The time for which a route commonly stays stale while other pods change too, as in a rollout. */
export const usualStaleRouteMs = ({ routingDelayMs = 0, ingressDelayMs = 0 }: Timeline): number =>
  Math.max(SYNC_PERIOD_MS, routingDelayMs, ingressDelayMs) - 100;
