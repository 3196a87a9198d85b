// What ends a command early: a signal, or output that has nowhere to go.
import type { Clock } from "#base/clock";
import { errnoOf } from "#base/errors";
import { realSeconds, type Moment } from "#base/time";

/** `npx` passes on a Ctrl-C that its child has had from the terminal too. */
const SAME_CTRL_C = realSeconds(1);
const INTERRUPTED_EXIT_CODE = 130;
/** A reader such as `head` has left, or the terminal has closed. */
const OUTPUT_GONE = ["EPIPE", "EIO"];

let onOutputGone = (): void => process.exit();

export function handleOutputErrors(report: (error: unknown) => void): void {
  process.stdout.on("error", (error) =>
    OUTPUT_GONE.includes(errnoOf(error) ?? "") ? onOutputGone() : report(error),
  );
  // A remark that cannot be shown is no reason to stop.
  process.stderr.on("error", () => {});
}

/**
 * For a command that has a report to write first. Aborts at Ctrl-C, a request to end, or the end of its output.
 * Only a second Ctrl-C ends the process at once: a terminal that closes sends several hang-ups.
 */
export function interruption(clock: Clock): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  onOutputGone = abort;
  for (const event of ["SIGTERM", "SIGHUP"]) process.on(event, abort);
  let since: Moment | undefined;
  process.on("SIGINT", () => {
    since ??= clock.now();
    if (clock.now().hasElapsed(SAME_CTRL_C, { since })) process.exit(INTERRUPTED_EXIT_CODE);
    abort();
  });
  return controller.signal;
}
