import { shareParts } from "#kube/share-parts";
import type { PodStatus } from "#kube/types";

/**
 * Saves memory by having each new pod status reuse the equal parts of the one before it, whichever pod that
 * belonged to: the statuses of replicas differ in little. Agents in one process share one deduplicator.
 */
export class StatusDeduplicator {
  private previous: PodStatus | undefined;

  /** Gives a status equal to the argument. Neither may be changed afterwards. */
  deduplicate(status: PodStatus): PodStatus {
    this.previous = shareParts(status, this.previous);
    return this.previous;
  }
}
