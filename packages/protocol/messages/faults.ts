import type { StandInFault } from "./stand-in.ts";

/**
 * A request with this header is not held by `delay api-server`. kubedrill's own client sends it, because a
 * drill that saw the cluster late would measure its own delay.
 */
export const UNDELAYED_HEADER = "kubedrill-undelayed";

/** The faults on a component's connections to the API server and the bus. */
export interface LinkState {
  /** For the API server: the faults on service accounts' requests to it, as the JSON of a list of ApiFault. */
  readonly apiFaultsJson?: string;
  /** The delay added to each API call that the component makes. The API server adds it to each that it answers. */
  readonly delayMs: number;
  /** The share of the change feed that is lost, from 0 to 1. */
  readonly dropShare: number;
  /** Set if nothing gets through. Where nodes have no network of their own, this is their partition. */
  readonly cut: boolean;
  /**
   * Set just before the component is paused, and cleared after it resumes. Its traffic waits meanwhile, so that none
   * escapes a fault that was set during the pause.
   */
  readonly held?: boolean;
  /** Set for a node's agent while a fault on traffic names pods. It must then announce each pod that it starts. */
  readonly announcesPods?: boolean;
}

export const HEALTHY_LINK: LinkState = { delayMs: 0, dropShare: 0, cut: false };

/** A fault for a running container, as the runtime receives it. See packages/faults/injections.ts. */
export type Injection = StandInFault | { readonly type: "hang" } | { readonly type: "crash" };
