// The spam filter and the aggregator of staging/src/k8s.io/client-go/tools/record/events_cache.go, which keep an
// object's events few. Both run on cluster time.
import { RecentMap } from "#base/recent-map";
import { clusterSeconds, type Moment } from "#base/time";

const BURST = 25;
const MS_PER_EVENT = 300_000;
const MAX_MESSAGES = 9;
const SIMILAR_WINDOW = clusterSeconds(600);

export class EventLimits {
  private readonly tokenBuckets: RecentMap<{ readonly left: number; readonly at: Moment }>;
  private readonly groups: RecentMap<{ readonly messages: readonly string[]; readonly at: Moment }>;

  constructor(maxKeys: number) {
    this.tokenBuckets = new RecentMap(maxKeys);
    this.groups = new RecentMap(maxKeys);
  }

  /** Applies the spam filter, which admits a burst and then one event in five minutes. */
  admits(key: string, now: Moment): boolean {
    const before = this.tokenBuckets.get(key);
    const left = before ? Math.min(BURST, before.left + now.clusterMsSince(before.at) / MS_PER_EVENT) : BURST;
    this.tokenBuckets.set(key, { left: left >= 1 ? left - 1 : left, at: now });
    return left >= 1;
  }

  /**
   * Applies the aggregator. Returns true if the key has had so many distinct messages that this one is to be
   * combined.
   */
  combines(key: string, message: string, now: Moment): boolean {
    const group = this.groups.get(key);
    const known = group && !now.hasElapsed(SIMILAR_WINDOW, { since: group.at }) ? group.messages : [];
    const messages = known.includes(message) ? known : [...known, message];
    this.groups.set(key, { messages: messages.slice(-MAX_MESSAGES), at: now });
    return messages.length > MAX_MESSAGES;
  }
}
