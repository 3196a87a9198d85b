// Groups the variants that share a run of `check`.

/** `check` disrupts this many workloads at once, even if their requests cost something. */
const MAX_DISRUPTED = 8;
/**
 * Jobs, and workloads that fail at the start, get batches of their own, as a run waits for the slowest of them before
 * it goes on.
 */
const MAX_STARTED_ONLY = 24;

const DISRUPTED_KINDS = ["Deployment", "StatefulSet", "DaemonSet"];

/** How many of a variant's workloads get past the start. */
export const disruptedIn = ({ objects, atStart }) =>
  objects.filter(({ kind }) => DISRUPTED_KINDS.includes(kind)).length - (atStart ? 1 : 0);

function hasRoom(batch) {
  const counts = batch.map(disruptedIn);
  return counts.includes(0)
    ? counts.every((count) => count === 0) && counts.length <= MAX_STARTED_ONLY
    : counts.reduce((sum, count) => sum + count, 0) <= MAX_DISRUPTED;
}

/** Puts each variant in the first batch that has room for it. */
export function batchesOf(variants) {
  const batches = [];
  for (const variant of variants) {
    const batch = batches.find((each) => hasRoom([...each, variant]));
    if (batch) batch.push(variant);
    else batches.push([variant]);
  }
  return batches;
}
