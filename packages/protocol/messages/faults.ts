import type { StandInFault } from "./stand-in.ts";

/** Each fault, and the verb that undoes it. */
export const REMEDIES = {
  kill: "start",
  pause: "resume",
  partition: "heal",
  delay: "heal",
  drop: "heal",
} as const;

export type FaultVerb = keyof typeof REMEDIES;
export type RemedyVerb = (typeof REMEDIES)[FaultVerb];

export const MAX_FAULT_MS = 86_400_000;
export const MAX_DELAY_MS = 60_000;

/**
 * A request with this header is not held by `delay api-server`. kubedrill's own client sends it, because a
 * drill that saw the cluster late would measure its own delay.
 */
export const UNDELAYED_HEADER = "kubedrill-undelayed";

/** How a component's connections to the API server and the bus are impaired. */
export interface LinkState {
  /** Added to each API call that it makes. The API server adds it to each that it answers. */
  readonly delayMs: number;
  /** From 0 to 1: how much of the change feed is lost. */
  readonly dropShare: number;
  /** Nothing gets through. Where nodes have no network of their own, this is their partition. */
  readonly cut: boolean;
}

export const SOUND_LINK: LinkState = { delayMs: 0, dropShare: 0, cut: false };

/** What can be done to a container. `hang`, `crash` and `clear` work on any process. */
export type Injection = StandInFault | { readonly type: "hang" } | { readonly type: "crash" };
