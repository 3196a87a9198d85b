import type { Clock, Timer } from "#kit/clock";
import { workloadMs, workloadSeconds } from "#kit/time";
import type { LoadProgressInit } from "#proto/load";
import { sendTimesMs, type Schedule } from "./schedule.ts";
import { Tally, type Outcome } from "./tally.ts";

export const MAX_IN_FLIGHT = 10_000;
/** After a stall, the requests that are overdue leave in bursts, with replies read in between. */
const MAX_BURST = 500;
const PROGRESS_PERIOD = workloadSeconds(1);

export interface Run {
  readonly schedule: Schedule;
  /** Sends one request, and calls back exactly once. */
  readonly send: (done: (outcome: Outcome) => void) => void;
  readonly onProgress: (progress: LoadProgressInit) => void;
  readonly signal: AbortSignal;
}

/** Resolves with the final totals once the time is up and every request has ended, or at once if aborted. */
export function runLoad(
  { schedule, send, onProgress, signal }: Run,
  clock: Clock,
): Promise<LoadProgressInit> {
  return new Promise((resolve) => {
    const tally = new Tally();
    const startMs = clock.monotonicMs();
    const elapsedMs = (): number => clock.monotonicMs() - startMs;
    const progress = (): LoadProgressInit => ({ ...tally.totals(), elapsedMs: elapsedMs() });
    const reporter = clock.every(PROGRESS_PERIOD, () => onProgress(progress()));
    const times = sendTimesMs(schedule);
    let dueMs = times.next().value;
    let pacer: Timer | undefined;
    let timeIsUp = false;

    const finish = (): void => {
      reporter.cancel();
      pacer?.cancel();
      signal.removeEventListener("abort", finish);
      resolve({ ...progress(), final: true });
    };
    const launch = (scheduledMs: number): void => {
      const latenessMs = elapsedMs() - scheduledMs;
      const done = (outcome: Outcome): void => {
        tally.ended(outcome, elapsedMs() - scheduledMs, latenessMs);
        if (timeIsUp && tally.inFlight === 0) finish();
      };
      tally.left();
      if (tally.inFlight > MAX_IN_FLIGHT) done({ cause: "overloaded" });
      else send(done);
    };
    const pace = (): void => {
      const nowMs = elapsedMs();
      for (let burst = 0; dueMs !== undefined && dueMs <= nowMs && burst < MAX_BURST; burst++) {
        launch(dueMs);
        dueMs = times.next().value;
      }
      timeIsUp = dueMs === undefined && nowMs >= schedule.durationMs;
      const waitMs = Math.max(0, Math.ceil((dueMs ?? schedule.durationMs) - elapsedMs()));
      if (!timeIsUp) pacer = clock.after(workloadMs(waitMs), pace);
      else if (tally.inFlight === 0) finish();
    };

    signal.addEventListener("abort", finish);
    if (signal.aborted) finish();
    else pace();
  });
}
