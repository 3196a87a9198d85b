// A pass over a workload or a Service looks at all of its pods, so a pass for each pod that starts would take
// quadratic time. In Kubernetes, the controllers' rate limit merges those passes.
import type { Clock } from "#base/clock";
import { realSeconds } from "#base/time";
import type { CountingIndex, ObjectCache, ObjectChange } from "#component/object-cache";
import { controllerOf, sameJson } from "#kube/meta";
import { isPodActive, isPodReady } from "#kube/pods";
import type { Pod } from "#kube/types";

/** Changes are batched only while more pods of one controller than this are starting. */
export const MAX_UNBATCHED_PODS = 200;
export const BATCH_PERIOD = realSeconds(1);

type Listener = (change: ObjectChange<Pod>) => void;

const isStarting = (pod: Pod): boolean => isPodActive(pod) && !isPodReady(pod);

/** Whether the change only takes a pod a step towards being ready. Nothing goes wrong if it is acted on late. */
export function isStartupStep({ before, after }: ObjectChange<Pod>): boolean {
  if (!before || !after || !isStarting(before) || !isPodActive(after)) return false;
  return (
    after.metadata.generation === 1 &&
    (!before.status.podIP || before.status.podIP === after.status.podIP) &&
    sameJson(before.metadata.labels, after.metadata.labels) &&
    sameJson(before.metadata.ownerReferences, after.metadata.ownerReferences)
  );
}

/**
 * The changes to pods, for listeners that only enqueue keys. While many pods of one controller are starting, their
 * steps come in batches, and so may come after later changes.
 */
export class PodChanges {
  private static readonly byCache = new WeakMap<object, PodChanges>();
  private readonly listeners: Listener[] = [];
  private readonly startingPodsOf: CountingIndex<Pod>;
  private held: ObjectChange<Pod>[] = [];

  /** Gives the one instance that all controllers share. */
  static of(pods: ObjectCache<Pod>, clock: Clock): PodChanges {
    const changes = PodChanges.byCache.get(pods) ?? new PodChanges(pods, clock);
    PodChanges.byCache.set(pods, changes);
    return changes;
  }

  private constructor(
    pods: ObjectCache<Pod>,
    private readonly clock: Clock,
  ) {
    this.startingPodsOf = pods.index((pod) => (isStarting(pod) ? controllerOf(pod)?.uid : undefined));
    pods.onChange((change) => this.receive(change));
  }

  /** Adds a listener. Unlike a cache's, it is not called for the pods that exist already. */
  onChange(listener: Listener): void {
    this.listeners.push(listener);
  }

  private receive(change: ObjectChange<Pod>): void {
    const starting = this.startingPodsOf.count(controllerOf(change.object)?.uid ?? "");
    if (starting <= MAX_UNBATCHED_PODS || !isStartupStep(change)) return this.notify(change);
    if (this.held.length === 0) this.clock.after(BATCH_PERIOD, () => this.release());
    this.held.push(change);
  }

  private release(): void {
    const { held } = this;
    this.held = [];
    for (const change of held) this.notify(change);
  }

  private notify(change: ObjectChange<Pod>): void {
    for (const listener of this.listeners) listener(change);
  }
}
