// The counterpart of kube-apiserver's `--event-ttl`, which Kubernetes implements with etcd leases.
import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { clusterSeconds, realSeconds, type Moment } from "#base/time";
import type { ObjectCache } from "#component/object-cache";
import type { KubeObject } from "#kube/types";

const EVENT_LIFETIME = clusterSeconds(3600);
const EXPIRY_RETRY_DELAY = realSeconds(5);

/** Removes each event an hour after its last write, or after this server's start if that is later. */
export function expireEvents(
  events: ObjectCache<KubeObject>,
  remove: (event: KubeObject) => Promise<unknown>,
  { clock, log }: ComponentDeps,
): void {
  /** The last write of each event, oldest first. */
  const written = new Map<string, { readonly event: KubeObject; readonly since: Moment }>();
  let timer: Timer | undefined;

  const removeExpired = async (): Promise<void> => {
    const now = clock.now();
    const removals: Promise<unknown>[] = [];
    for (const { event, since } of written.values()) {
      if (!now.hasElapsed(EVENT_LIFETIME, { since })) break;
      removals.push(remove(event));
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

  events.onChange(({ key, after }) => {
    written.delete(key);
    if (after) written.set(key, { event: after, since: clock.now() });
    awaitOldest();
  });
}
