// Checks that no write from a deposed leader lands. Objects do not name their writers, so the soak takes a leader's
// Lease itself: between the revisions at which it takes and returns the Lease, nobody may do that leader's work.
import { isDeepStrictEqual } from "node:util";

/** The elected component that alone makes such a change, if there is one. */
export function writerOf(kind, before, after) {
  if (!before) return after.metadata.ownerReferences ? "controllers" : undefined;
  if (kind === "Pod") return !before.spec.nodeName && after.spec.nodeName ? "scheduler" : undefined;
  if (kind === "Node" || isDeepStrictEqual(before.status, after.status)) return undefined;
  return kind === "HorizontalPodAutoscaler" ? "hpa" : "controllers";
}

/** `leaderlessPeriods` are `{ group, from, to }`, and `writes` are `{ writer, revision, what }`. */
export function deposedWrites(leaderlessPeriods, writes) {
  return leaderlessPeriods.flatMap(({ group, from, to }) =>
    writes
      .filter(({ writer, revision }) => writer === group && revision > from && revision < to)
      .map(
        ({ what, revision }) =>
          `${group} wrote ${what} at ${revision}, but had no leader from ${from} to ${to}`,
      ),
  );
}
