import type { NodeInfo } from "./node-info.ts";
import type { PodInfo } from "./pod-info.ts";

/** The numbers of changes and of counts at which all are forgotten, which bounds both memory and catching up. */
const MAX_CHANGES = 4096;
const MAX_REMEMBERED = 256;

/** A count of the pods on all nodes, such as a spread constraint's count for each zone. */
export interface PodCounts {
  /** Updates the count for a pod that was added to the node (1) or removed from it (-1). */
  readonly adjustCounts: (other: PodInfo, node: NodeInfo, sign: 1 | -1) => void;
}

/**
 * The counts that plugins made for earlier pods. The next replica takes one over with the changes since its last use,
 * where counting again would take time for every node.
 */
export class RememberedCounts {
  private readonly byKey = new Map<string, { readonly counts: PodCounts; changesSeen: number }>();
  private changes: Parameters<PodCounts["adjustCounts"]>[] = [];

  /**
   * Gives the current counts for a key, and calls `count` if there are none. The key must be JSON, and hold the
   * plugin's name and all that `count` reads of the pod. Of a node, `count` may read the name, labels and taints.
   */
  get<T extends PodCounts>(key: readonly unknown[], count: () => T): T {
    const text = JSON.stringify(key);
    const known = this.byKey.get(text);
    if (known) {
      for (const change of this.changes.slice(known.changesSeen)) known.counts.adjustCounts(...change);
      known.changesSeen = this.changes.length;
      return known.counts as T;
    }
    if (this.byKey.size === MAX_REMEMBERED) this.forget();
    const counts = count();
    this.byKey.set(text, { counts, changesSeen: this.changes.length });
    return counts;
  }

  notePod(pod: PodInfo, node: NodeInfo, sign: 1 | -1): void {
    if (this.changes.length === MAX_CHANGES) this.forget();
    if (this.byKey.size > 0) this.changes.push([pod, node, sign]);
  }

  /** Call it when the set of nodes, a node's labels or taints, or a namespace's labels change. */
  forget(): void {
    this.byKey.clear();
    this.changes = [];
  }
}
