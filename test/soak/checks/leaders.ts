// No write from a deposed leader lands. Objects do not name their writers, so the soak takes a leader's
// Lease itself: between the revisions of its taking and its giving back, nobody may do that leader's work.
import { isDeepStrictEqual } from "node:util";

/** The elected component that alone makes such a change, if there is one. */
export function authorOf(kind, before, after) {
  if (!before) return after.metadata.ownerReferences ? "controllers" : undefined;
  if (kind === "Pod") return !before.spec.nodeName && after.spec.nodeName ? "scheduler" : undefined;
  if (kind === "Node" || isDeepStrictEqual(before.status, after.status)) return undefined;
  return kind === "HorizontalPodAutoscaler" ? "hpa" : "controllers";
}

/** `vacancies` are `{ group, from, to }`, and `writes` are `{ author, revision, what }`. */
export function deposedWrites(vacancies, writes) {
  return vacancies.flatMap(({ group, from, to }) =>
    writes
      .filter(({ author, revision }) => author === group && revision > from && revision < to)
      .map(
        ({ what, revision }) =>
          `${group} wrote ${what} at ${revision}, but had no leader from ${from} to ${to}`,
      ),
  );
}
