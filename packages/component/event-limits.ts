// The two rules by which Kubernetes' components keep an object's events few. Both follow the speed.
import { RecentMap } from "#base/recent-map";
import { clusterSeconds, type Moment } from "#base/time";

const BURST = 25;
const MS_PER_EVENT = 300_000;
const MAX_MESSAGES = 9;
const SIMILAR_WINDOW = clusterSeconds(600);

export class EventLimits {
  private readonly allowances: RecentMap<{ readonly left: number; readonly at: Moment }>;
  private readonly groups: RecentMap<{ readonly messages: readonly string[]; readonly at: Moment }>;

  constructor(mostKeys: number) {
    this.allowances = new RecentMap(mostKeys);
    this.groups = new RecentMap(mostKeys);
  }

  /** The spam filter: a burst, and then one event in five minutes. */
  admits(key: string, now: Moment): boolean {
    const before = this.allowances.get(key);
    const left = before ? Math.min(BURST, before.left + now.clusterMsSince(before.at) / MS_PER_EVENT) : BURST;
    this.allowances.set(key, { left: left >= 1 ? left - 1 : left, at: now });
    return left >= 1;
  }

  /** Whether this message is one too many among those that share the key. */
  combines(key: string, message: string, now: Moment): boolean {
    const group = this.groups.get(key);
    const known = group && !now.hasElapsed(SIMILAR_WINDOW, { since: group.at }) ? group.messages : [];
    const messages = known.includes(message) ? known : [...known, message];
    this.groups.set(key, { messages: messages.slice(-MAX_MESSAGES), at: now });
    return messages.length > MAX_MESSAGES;
  }
}
