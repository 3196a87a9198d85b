// Upstream: staging/src/k8s.io/apiserver/pkg/storage/etcd3/compact.go.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds } from "#base/time";
import type { Store } from "./store-client.ts";
import type { WatchCache } from "./watch-cache.ts";

/**
 * How often history is dropped. The floor leaves a client time to finish a paged list or resume a watch at any speed.
 */
const COMPACTION_PERIOD = clusterSeconds(300, { floorSeconds: 30 });

/** Drops, once a period, the history from before the previous period. */
export function compactPeriodically(
  store: Pick<Store, "compact">,
  cache: Pick<WatchCache, "revision" | "forgetUpTo">,
  { clock, log }: ComponentDeps,
): void {
  let compacted = 0;
  let next = cache.revision;
  clock.every(COMPACTION_PERIOD, () => {
    const revision = next;
    next = cache.revision;
    if (revision === compacted) return;
    cache.forgetUpTo(revision);
    store.compact(revision).then(
      () => (compacted = revision),
      (error: unknown) => log.warn({ revision, reason: messageOf(error) }, "could not compact the store"),
    );
  });
}
