/** What the scheduler made of one node. */
export interface NodeExplanation {
  readonly name: string;
  /** The first filter that refused it, and why. */
  readonly refusal?: { readonly plugin: string; readonly reasons: readonly string[] };
  /** Absent if it was refused, or was the only node that fitted. */
  readonly total?: number;
  /** Weighted, by plugin. */
  readonly scores?: Readonly<Record<string, number>>;
}

/** The scheduler's last decision on a pod. */
export interface PlacementExplanation {
  readonly at: string;
  readonly attempt: number;
  /** Absent if it fitted nowhere. */
  readonly node?: string;
  /** Whether it went, unscored, to the node that preemption had cleared for it. */
  readonly wasNominated?: boolean;
  /** If it fitted nowhere: the message of its FailedScheduling event. */
  readonly message?: string;
  readonly preemption?: { readonly node: string; readonly victims: readonly string[] };
  /** In a large cluster the search stops early, so the first is not always the sum of the next two. */
  readonly counts: Readonly<Record<"nodes" | "fitting" | "refused" | "tied", number>>;
  /** How many nodes were refused for each reason. */
  readonly reasons: Readonly<Record<string, number>>;
  /** The chosen node, its closest rivals, and a sample of those refused that has every reason in it. */
  readonly nodes: readonly NodeExplanation[];
}
