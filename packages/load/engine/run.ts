import type { Clock, Timer } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import type { CheckedRequest } from "../checked-requests.ts";
import { plateau } from "../shape.ts";
import type { LoadProgressInit } from "#proto/load";
import { scheduleOf, sendTimesMs, type Schedule } from "./schedule.ts";
import { PerSecondResults } from "./per-second-results.ts";
import { requestPicker } from "./request-mix.ts";
import { resultOf, RunTotals, type Outcome } from "./run-totals.ts";

export const MAX_IN_FLIGHT = 10_000;
/** After a stall, the requests that are overdue are sent in bursts of this size, with replies read in between. */
const MAX_BURST = 500;
/** The first report comes with the first result, or after this long. */
const FIRST_REPORT_TIMEOUT = realSeconds(0.5);
/** The longest time between two reports, while slow requests keep a second from ending. */
const MAX_SILENCE = realSeconds(1.2);

export interface RunSettings {
  readonly schedule: Schedule;
  /** The requests to pick from, and to judge the responses by. With none, there is one with the default check. */
  readonly requests?: readonly CheckedRequest[];
  /** Sends the request at that index, and calls back exactly once. */
  readonly send: (done: (outcome: Outcome) => void, index: number) => void;
  /** Offers a report. If a reader that lags does not ask for it, its content goes into the next. */
  readonly onProgress: (report: () => LoadProgressInit) => void;
  readonly signal: AbortSignal;
}

/** A run of load, which starts as it is constructed. */
export class LoadRun {
  /**
   * Resolves with the last report: once the time is up and every request has ended, or at once if the run is
   * aborted.
   */
  readonly finished: Promise<LoadProgressInit>;
  private finish = (): void => {};
  private readonly totals: RunTotals;
  private readonly nextIndex: () => number;
  private readonly seconds: PerSecondResults;
  private readonly startMs: number;
  private readonly startEpochMs: number;
  private durationMs: number;
  private times: Iterator<number, undefined>;
  private dueMs: number | undefined;
  private pacer: Timer | undefined;
  private timeIsUp = false;
  private hasReported = false;
  private isFinished = false;
  private secondTimer: Timer | undefined;
  private silenceTimer: Timer;

  constructor(
    private readonly settings: RunSettings,
    private readonly clock: Clock,
  ) {
    const { schedule, signal, requests = [] } = settings;
    this.totals = new RunTotals(requests.flatMap(({ name }) => name ?? []));
    this.nextIndex = requestPicker(requests.map(({ weight }) => weight));
    this.startMs = clock.monotonicMs();
    this.startEpochMs = clock.now().epochMs;
    this.seconds = new PerSecondResults(this.startEpochMs);
    this.durationMs = schedule.durationMs;
    this.times = sendTimesMs(schedule);
    this.dueMs = this.times.next().value;
    this.silenceTimer = clock.after(FIRST_REPORT_TIMEOUT, () => this.offerReport());
    this.awaitNextSecond();
    this.finished = new Promise((resolve) => {
      this.finish = () => {
        this.isFinished = true;
        this.silenceTimer.cancel();
        this.secondTimer?.cancel();
        this.pacer?.cancel();
        signal.removeEventListener("abort", this.finish);
        resolve({ ...this.report(Math.min(this.elapsedMs, this.durationMs) + 999), final: true });
      };
    });
    signal.addEventListener("abort", this.finish);
    if (signal.aborted) this.finish();
    else this.pace();
  }

  /** Sets a constant rate for the rest of the run. At 0 the run ends, once its requests have. */
  setRate(ratePerSecond: number): void {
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

  /** The time before which every request has been sent. */
  private get settledMs(): number {
    return Math.min(this.elapsedMs, this.dueMs ?? this.durationMs);
  }

  /** Offers a report as each wall-clock second ends, if that second's requests have. */
  private awaitNextSecond(): void {
    const waitMs = Math.ceil(1000 - ((this.startEpochMs + this.elapsedMs) % 1000));
    this.secondTimer = this.clock.after(realMs(waitMs), () => {
      this.awaitNextSecond();
      if (this.hasEndedSecond) this.offerReport();
    });
  }

  private get hasEndedSecond(): boolean {
    return this.seconds.hasEnded(this.startEpochMs + this.settledMs);
  }

  private offerReport(): void {
    if (this.isFinished) return;
    this.hasReported = true;
    this.silenceTimer.cancel();
    this.silenceTimer = this.clock.after(MAX_SILENCE, () => this.offerReport());
    this.settings.onProgress(() => this.report(this.settledMs));
  }

  private report(settledMs: number): LoadProgressInit {
    const seconds = this.seconds.take(this.startEpochMs + settledMs);
    return { ...this.totals.snapshot(), elapsedMs: this.elapsedMs, seconds };
  }

  private pace(): void {
    const nowMs = this.elapsedMs;
    for (let burst = 0; this.dueMs !== undefined && this.dueMs <= nowMs && burst < MAX_BURST; burst++) {
      this.sendOne(this.dueMs);
      this.dueMs = this.times.next().value;
    }
    this.timeIsUp = this.dueMs === undefined && nowMs >= this.durationMs;
    const waitMs = Math.max(0, Math.ceil((this.dueMs ?? this.durationMs) - this.elapsedMs));
    if (!this.timeIsUp) this.pacer = this.clock.after(realMs(waitMs), () => this.pace());
    else if (this.totals.inFlight === 0) this.finish();
  }

  private sendOne(scheduledMs: number): void {
    const { totals, seconds } = this;
    const latenessMs = this.elapsedMs - scheduledMs;
    const index = this.nextIndex();
    const request = this.settings.requests?.[index];
    const done = (outcome: Outcome): void => {
      const result = resultOf(outcome, this.elapsedMs - scheduledMs, latenessMs, request);
      totals.countResult(result, index);
      seconds.countResult(this.startEpochMs + scheduledMs, result);
      if (this.timeIsUp && totals.inFlight === 0) this.finish();
      else if (!this.hasReported || this.hasEndedSecond) this.offerReport();
    };
    totals.countSent();
    seconds.countSent(this.startEpochMs + scheduledMs);
    if (totals.inFlight > MAX_IN_FLIGHT) done({ cause: "overloaded" });
    else this.settings.send(done, index);
  }
}
