/** The result of filtering and scoring one node. */
export interface NodeExplanation {
  readonly name: string;
  /** The first filter that refused the node, and why. */
  readonly refusal?: { readonly plugin: string; readonly reasons: readonly string[] };
  /** The sum of the scores. Absent if the node was refused, or was the only one that fitted. */
  readonly total?: number;
  /** The weighted score of each plugin. */
  readonly scores?: Readonly<Record<string, number>>;
}

/** The scheduler's last decision on a pod. */
export interface PlacementExplanation {
  readonly at: string;
  readonly attempt: number;
  /** The chosen node. Absent if the pod fitted nowhere. */
  readonly node?: string;
  /** Whether the pod went, unscored, to the node that preemption had cleared for it. */
  readonly wasNominated?: boolean;
  /** The message of the pod's FailedScheduling event, if it fitted nowhere. */
  readonly message?: string;
  readonly preemption?: { readonly node: string; readonly victims: readonly string[] };
  /** Numbers of nodes. In a large cluster the search stops early, so `nodes` can exceed `fitting` plus `refused`. */
  readonly counts: Readonly<Record<"nodes" | "fitting" | "refused" | "tied", number>>;
  /** The number of nodes that were refused for each reason. */
  readonly reasons: Readonly<Record<string, number>>;
  /** The chosen node, the next best, and a sample of the refused nodes that includes every reason. */
  readonly nodes: readonly NodeExplanation[];
}
