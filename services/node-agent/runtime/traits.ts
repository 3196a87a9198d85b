import type { EventNote } from "#component/event-recorder";
import type { Container, Pod } from "#kube/types";
import type { ContainerSpecInit, Image } from "#proto/node";
import type { Capabilities } from "#protocol/settings/isolation";

/** A container that the runtime has just created. */
export interface CreatedContainer {
  readonly pod: Pod;
  readonly container: Container;
  readonly image: Image;
  readonly spec: ContainerSpecInit;
  readonly capabilities: Capabilities;
}

/** How an agent reports on one kind of container runtime. The traits are chosen with the runtime, at start-up. */
export interface RuntimeTraits {
  /** The scheme of the Node's `containerRuntimeVersion`, where a real node has `containerd`. */
  readonly name: string;
  readonly osImage: string;
  readonly kernelVersion: string;
  /** Whether the agent requests the service account tokens that pods project. */
  readonly requestsTokens: boolean;
  /** Whether the agent registers metrics for its node and for each pod. */
  readonly hasNodeMetrics: boolean;
  /** How long a container with no startup or readiness probe must run before it is ready, unless it is seen to listen. */
  readonly readyDelayMs: number;
  /** Gives the events that say what runs in place of a container's image, if the image itself does not. */
  readonly substitutionEvents: (created: CreatedContainer) => EventNote[];
}

/**
 * A kubelet looks at its containers once a second, so a command that fails at once is hardly ever seen
 * Ready, and its rollout stalls. This agent hears of a start at once, and waits this long to see the same.
 * A server that listens on its ports and is idle has got past its start, and need not wait.
 */
export const READY_DELAY_MS = 25;
