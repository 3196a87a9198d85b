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

/** How a component's connections to the API server and the bus are impaired. */
export interface LinkState {
  /** Added to each API call. */
  readonly delayMs: number;
  /** From 0 to 1: how much of the change feed is lost. */
  readonly dropShare: number;
  /** Nothing gets through. Where nodes have no network of their own, this is their partition. */
  readonly cut: boolean;
}

export const SOUND_LINK: LinkState = { delayMs: 0, dropShare: 0, cut: false };

/** What can be done to a container. `hang`, `crash` and `clear` work on any process. */
export type Injection = StandInFault | { readonly type: "hang" } | { readonly type: "crash" };
