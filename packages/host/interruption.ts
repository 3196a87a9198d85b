// The process wiring that ends a command early: on a signal, or when its output has nowhere to go.
import type { Clock } from "#base/clock";
import { errnoOf } from "#base/errors";
import { realSeconds, type Moment } from "#base/time";

/** `npx` passes on a Ctrl-C that its child has had from the terminal too. */
const REPEATED_SIGINT_WINDOW = realSeconds(1);
const INTERRUPTED_EXIT_CODE = 130;
/** The errors which mean that a reader such as `head` has exited, or that the terminal has closed. */
const OUTPUT_GONE = ["EPIPE", "EIO"];

let onOutputGone = (): void => process.exit();

export function handleOutputErrors(report: (error: unknown) => void): void {
  process.stdout.on("error", (error) =>
    OUTPUT_GONE.includes(errnoOf(error) ?? "") ? onOutputGone() : report(error),
  );
  // A warning that cannot be shown is no reason to stop.
  process.stderr.on("error", () => {});
}

/**
 * Returns a signal for a command that must write a report before it exits. The signal aborts at Ctrl-C, SIGTERM,
 * SIGHUP, or when the output is gone.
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
    if (clock.now().hasElapsed(REPEATED_SIGINT_WINDOW, { since })) process.exit(INTERRUPTED_EXIT_CODE);
    abort();
  });
  return controller.signal;
}
