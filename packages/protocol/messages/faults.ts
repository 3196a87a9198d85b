import type { StandInFault } from "./stand-in.ts";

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

export const HEALTHY_LINK: LinkState = { delayMs: 0, dropShare: 0, cut: false };

/** A fault for a running container, as the runtime receives it. See packages/faults/injections.ts. */
export type Injection = StandInFault | { readonly type: "hang" } | { readonly type: "crash" };
