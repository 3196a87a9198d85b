import type { Clock, Timer } from "#base/clock";
import { asRoutine, realMs, type Duration } from "#base/time";
import { BOOKMARK_PERIOD, IDLE_BOOKMARK_PERIOD } from "#protocol/settings/timings";

/** These outlast IDLE_BUS_SILENCE_TIMEOUT, so an informer that lost a change gets one of them, or has begun to poll. */
const BOOKMARKS_AFTER_CHANGE = 9;

/** Decides when bookmarks are due. Each one wakes every component, so an idle cluster gets fewer. */
export class BookmarkSchedule {
  private bookmarksUntilIdle = BOOKMARKS_AFTER_CHANGE;
  private timer: Timer;

  /** `publish` is told whether the next bookmark will come after the idle period. */
  constructor(
    private readonly clock: Clock,
    private readonly publish: (isIdle: boolean) => void,
  ) {
    this.timer = this.awaitNext();
  }

  /** Call it for each change but those of Leases, which are renewed even in an idle cluster. */
  noteChange(): void {
    const wasIdle = this.isIdle;
    this.bookmarksUntilIdle = BOOKMARKS_AFTER_CHANGE;
    if (!wasIdle) return;
    this.timer.cancel();
    // This bookmark tells informers to expect the next one soon.
    this.timer = this.awaitNext(realMs(0));
  }

  private get isIdle(): boolean {
    return this.bookmarksUntilIdle <= 0;
  }

  private awaitNext(wait?: Duration): Timer {
    const period = this.isIdle ? IDLE_BOOKMARK_PERIOD : BOOKMARK_PERIOD;
    wait ??= this.clock.now().untilAlignedTick(period);
    return this.clock.after(asRoutine("heartbeat", period, wait), () => {
      this.bookmarksUntilIdle--;
      this.timer = this.awaitNext();
      this.publish(this.isIdle);
    });
  }
}
