// Handles a change of a Deployment's `replicas`, as opposed to a change of its template.
// Upstream: pkg/controller/deployment/sync.go.
import { sum } from "#base/collections";
import {
  annotatedNumber,
  availableIn,
  byAge,
  DESIRED_REPLICAS,
  MAX_REPLICAS,
  sizeOf,
  type Resize,
  type Rollout,
} from "./rollout.ts";
import { emptyOld } from "./strategies.ts";

/**
 * Whether `replicas` has changed since a ReplicaSet was last scaled. Each ReplicaSet records the value in an
 * annotation.
 */
export const wasRescaled = ({ sets, desired }: Rollout): boolean =>
  sets.some((set) => sizeOf(set) > 0 && (annotatedNumber(set, DESIRED_REPLICAS) ?? desired) !== desired);

export function rescale(rollout: Rollout): Resize[] {
  const { current, sets, desired, rolling } = rollout;
  const active = sets.filter((set) => sizeOf(set) > 0);
  if (active.length <= 1) {
    const set = active[0] ?? sets.at(-1);
    return set ? [{ set, replicas: desired }] : [];
  }
  const saturated =
    current &&
    [sizeOf(current), availableIn(current), annotatedNumber(current, DESIRED_REPLICAS)].every(
      (n) => n === desired,
    );
  if (saturated) return emptyOld(rollout);
  return rolling
    ? inProportion({ ...rollout, sets: active })
    : active.map((set) => ({ set, replicas: sizeOf(set) }));
}

/**
 * Scales the ReplicaSets of a rollout in proportion to their sizes, so that scaling does not speed up a bad
 * rollout.
 */
function inProportion({ deployment, sets, desired, maxPods }: Rollout): Resize[] {
  const allowed = desired > 0 ? maxPods : 0;
  const change = allowed - sum(sets, sizeOf);
  // Among sets of one size, the newer grows first and the older shrinks first.
  const largestFirst = sets.toSorted(
    (a, b) => sizeOf(b) - sizeOf(a) || (change > 0 ? byAge(b, a) : byAge(a, b)),
  );
  let left = change;
  const resizes = largestFirst.map((set) => {
    const allowedBefore = annotatedNumber(set, MAX_REPLICAS) || deployment.status.replicas;
    const share = allowedBefore ? Math.round((sizeOf(set) * allowed) / allowedBefore) - sizeOf(set) : 0;
    const capped = change > 0 ? Math.min(share, left) : Math.max(share, left);
    const step = left === 0 ? 0 : capped;
    left -= step;
    return { set, replicas: sizeOf(set) + step };
  });
  // The remainder from rounding goes to the largest set.
  return resizes.map(({ set, replicas }, i) => ({
    set,
    replicas: i === 0 ? Math.max(0, replicas + left) : replicas,
  }));
}
