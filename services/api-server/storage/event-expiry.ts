// The counterpart of kube-apiserver's `--event-ttl`, which Kubernetes implements with etcd leases.
import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realSeconds } from "#base/time";
import type { KubeObject } from "#kube/types";
import type { Collection } from "./collection.ts";
import type { Entry } from "./entry.ts";

const EVENT_LIFETIME = clusterSeconds(3600);
const EXPIRY_RETRY_DELAY = realSeconds(5);

/** Removes each event an hour after its last write, or after this server's start if that is later. */
export function expireEvents(
  events: Pick<Collection, "current" | "watch">,
  remove: (event: KubeObject) => Promise<unknown>,
  { clock, log }: ComponentDeps,
): void {
  /** The last write of each event, oldest first. */
  const written = new Map<string, { readonly entry: Entry; readonly since: number }>();
  let timer: Timer | undefined;

  const removeExpired = async (): Promise<void> => {
    const now = clock.now();
    const removals: Promise<unknown>[] = [];
    for (const { entry, since } of written.values()) {
      if (!now.hasElapsed(EVENT_LIFETIME, { since })) break;
      removals.push(remove(entry.object));
    }
    const failure = (await Promise.allSettled(removals)).find((result) => result.status === "rejected");
    if (failure) log.warn({ reason: messageOf(failure.reason) }, "could not remove an expired event");
    timer = failure && clock.after(EXPIRY_RETRY_DELAY, () => void removeExpired());
    awaitOldest();
  };
  const awaitOldest = (): void => {
    if (timer) return;
    const [oldest] = written.values();
    if (oldest)
      timer = clock.after(clock.now().remaining(EVENT_LIFETIME, oldest), () => void removeExpired());
  };

  const startedMs = clock.now().epochMs;
  for (const entry of events.current({})) written.set(entry.key, { entry, since: startedMs });
  awaitOldest();
  events.watch(({ entry, before, deleted, storedAtMs }) => {
    if (before) written.delete(entry.key);
    if (!deleted) written.set(entry.key, { entry, since: storedAtMs });
    awaitOldest();
  });
}
