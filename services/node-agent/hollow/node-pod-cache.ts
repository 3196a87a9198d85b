import type { Clock, Timer } from "#base/clock";
import type { RunState } from "#base/run-state";
import { realSeconds } from "#base/time";
import { ObjectCache, type ObjectChange } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { Link } from "#transport/link";

/** How long an informer would take to learn from the next bookmark that it has missed changes. */
const CATCH_UP_DELAY = realSeconds(1);

/**
 * The pods of one hollow node, copied from the cache that the process shares. Like an informer, this cache falls
 * behind while its agent is paused or loses messages, and then catches up.
 */
export class NodePodCache extends ObjectCache<Pod> {
  private catchingUp: Timer | undefined;

  /** `current` lists the node's pods in the shared cache. */
  constructor(
    private readonly current: () => readonly Pod[],
    private readonly agent: { readonly runState: RunState; readonly link: Link; readonly clock: Clock },
  ) {
    super();
    this.catchUp();
  }

  receive({ key, after, object, storedAtMs }: ObjectChange<Pod>): void {
    if (this.catchingUp) return;
    if (!this.agent.runState.isRunning || this.agent.link.losesMessage()) this.catchUpLater();
    else if (after) this.put(key, after, storedAtMs);
    else this.remove(key, object, storedAtMs);
  }

  private catchUpLater(): void {
    this.catchingUp = this.agent.clock.after(CATCH_UP_DELAY, () => this.catchUp());
  }

  private catchUp(): void {
    if (this.agent.link.state.cut) return this.catchUpLater();
    this.catchingUp = undefined;
    const current = new Map(this.current().map((pod) => [keyOf(pod), pod]));
    for (const key of this.keys()) if (!current.has(key)) this.remove(key);
    for (const [key, pod] of current) if (this.get(key) !== pod) this.put(key, pod);
  }
}
