// Chooses the container to kill when a pod or a node has no memory left, as mm/oom_kill.c in Linux does.

export interface OomCandidate {
  /** The memory of the largest process. The kernel scores processes, and the whole container of the highest is killed. */
  readonly largestProcessBytes: number;
  /** The adjustment, from -1000 to 1000: thousandths of the limit, added to the process's memory to give its score. */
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
