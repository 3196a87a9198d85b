import type { Clock, Timer } from "#base/clock";
import { realSeconds } from "#base/time";
import { ObjectCache, type ObjectChange } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { Link } from "#transport/link";
import type { RunState } from "#base/run-state";

/** An informer would learn of its gap from the next bookmark. */
const CATCH_UP_DELAY = realSeconds(1);

/** One hollow agent's share of the process's pods. It falls behind while the agent cannot hear, and catches up. */
export class NodePodCache extends ObjectCache<Pod> {
  private catchingUp: Timer | undefined;

  /** `gate` and `clock` are the agent's. */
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
