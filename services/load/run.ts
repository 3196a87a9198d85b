import type { Clock, Timer } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import { plateau } from "#load/shape";
import type { LoadProgressInit } from "#proto/load";
import { scheduleOf, sendTimesMs, type Schedule } from "./schedule.ts";
import { Seconds } from "./seconds.ts";
import { endingOf, Tally, type Outcome } from "./tally.ts";

export const MAX_IN_FLIGHT = 10_000;
/** After a stall, the requests that are overdue leave in bursts, with replies read in between. */
const MAX_BURST = 500;
const PROGRESS_PERIOD = realSeconds(0.5);

export interface RunSettings {
  readonly schedule: Schedule;
  /** Sends one request, and calls back exactly once. */
  readonly send: (done: (outcome: Outcome) => void) => void;
  /** Offers a report. What a reader that lags does not ask for goes into the next. */
  readonly onProgress: (report: () => LoadProgressInit) => void;
  readonly signal: AbortSignal;
}

/** One run of load, which starts at once. */
export class Run {
  /** The last report: once the time is up and every request has ended, or at once if aborted. */
  readonly finished: Promise<LoadProgressInit>;
  private finish = (): void => {};
  private readonly tally = new Tally();
  private readonly seconds: Seconds;
  private readonly startMs: number;
  private readonly startEpochMs: number;
  private durationMs: number;
  private times: Iterator<number, undefined>;
  private dueMs: number | undefined;
  private pacer: Timer | undefined;
  private timeIsUp = false;

  constructor(
    private readonly settings: RunSettings,
    private readonly clock: Clock,
  ) {
    const { schedule, onProgress, signal } = settings;
    this.startMs = clock.monotonicMs();
    this.startEpochMs = clock.now().epochMs;
    this.seconds = new Seconds(this.startEpochMs);
    this.durationMs = schedule.durationMs;
    this.times = sendTimesMs(schedule);
    this.dueMs = this.times.next().value;
    const settledMs = (): number => Math.min(this.elapsedMs, this.dueMs ?? this.durationMs);
    const reporter = clock.every(PROGRESS_PERIOD, () => onProgress(() => this.report(settledMs())));
    this.finished = new Promise((resolve) => {
      this.finish = () => {
        reporter.cancel();
        this.pacer?.cancel();
        signal.removeEventListener("abort", this.finish);
        resolve({ ...this.report(Math.min(this.elapsedMs, this.durationMs) + 999), final: true });
      };
    });
    signal.addEventListener("abort", this.finish);
    if (signal.aborted) this.finish();
    else this.pace();
  }

  /** Goes on at a constant rate for the rest of its time. At 0 it ends, once its requests have. */
  steer(ratePerSecond: number): void {
    const nowMs = this.elapsedMs;
    if (nowMs >= this.durationMs) return;
    if (ratePerSecond === 0) this.durationMs = nowMs;
    this.times = sendTimesMs(
      scheduleOf([...plateau(0, nowMs, 0), ...plateau(nowMs, this.durationMs, ratePerSecond)]),
    );
    this.dueMs = this.times.next().value;
    this.pacer?.cancel();
    this.pace();
  }

  private get elapsedMs(): number {
    return this.clock.monotonicMs() - this.startMs;
  }

  private report(settledMs: number): LoadProgressInit {
    const seconds = this.seconds.take(this.startEpochMs + settledMs);
    return { ...this.tally.totals(), elapsedMs: this.elapsedMs, seconds };
  }

  private pace(): void {
    const nowMs = this.elapsedMs;
    for (let burst = 0; this.dueMs !== undefined && this.dueMs <= nowMs && burst < MAX_BURST; burst++) {
      this.launch(this.dueMs);
      this.dueMs = this.times.next().value;
    }
    this.timeIsUp = this.dueMs === undefined && nowMs >= this.durationMs;
    const waitMs = Math.max(0, Math.ceil((this.dueMs ?? this.durationMs) - this.elapsedMs));
    if (!this.timeIsUp) this.pacer = this.clock.after(realMs(waitMs), () => this.pace());
    else if (this.tally.inFlight === 0) this.finish();
  }

  private launch(scheduledMs: number): void {
    const { tally, seconds } = this;
    const latenessMs = this.elapsedMs - scheduledMs;
    const done = (outcome: Outcome): void => {
      const ending = endingOf(outcome, this.elapsedMs - scheduledMs, latenessMs);
      tally.ended(ending);
      seconds.ended(this.startEpochMs + scheduledMs, ending);
      if (this.timeIsUp && tally.inFlight === 0) this.finish();
    };
    tally.left();
    seconds.left(this.startEpochMs + scheduledMs);
    if (tally.inFlight > MAX_IN_FLIGHT) done({ cause: "overloaded" });
    else this.settings.send(done);
  }
}
