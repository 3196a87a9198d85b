// Whom the kernel would kill when a pod or a node has no memory left.

export interface OomCandidate {
  /** The kernel scores processes, and then kills the whole container of the worst. */
  readonly largestProcessBytes: number;
  /** From -1000 to 1000: thousandths of the memory at stake, added to its own. */
  readonly oomScoreAdj: number;
}

export function oomVictim<T extends OomCandidate>(
  candidates: readonly T[],
  limitBytes: number,
): T | undefined {
  const badness = ({ largestProcessBytes, oomScoreAdj }: T): number =>
    largestProcessBytes + (oomScoreAdj * limitBytes) / 1000;
  return candidates.toSorted((a, b) => badness(b) - badness(a))[0];
}
