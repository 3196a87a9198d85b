// Follows one command to its end, and judges that end.
import { onAbort } from "#base/abort";
import { formatMs } from "#base/amounts";
import { realMs, realSeconds } from "#base/time";
import type { CommandEnd, OnOutput, RunningCommand } from "#driver/commands";
import { contentionMs, stallMs, starvationsOf } from "#judge/host-delay";
import { busyHostText } from "#judge/host-doubts";
import { secrets } from "#kube/resources";
import { overlaps, type Timeline, type Window } from "#record/record";
import { CommandOutput } from "./command-output.ts";
import type { RunContext } from "./run-context.ts";

/** The time from an interrupt to a kill. */
const GRACE_PERIOD = realSeconds(5);
const SECRETS_TIMEOUT = realSeconds(2);
/** A shorter delay breaks no usual time-out or threshold. */
const MIN_HOST_DELAY_MS = 1000;
/** The variables of the user's own environment that a command might print, and that reports must not show. */
const CREDENTIAL_VARIABLE = /password|passwd|token|secret|credential|(^|_)(pass|key|auth|pat|dsn)(_|$)/i;

export interface CommandResult {
  readonly end: CommandEnd;
  /** Set if kubedrill ended it. */
  readonly endedBy?: "timeout" | "stop";
  readonly window: Window;
  readonly lines: string[];
}

export interface WatchedCommand {
  readonly result: Promise<CommandResult>;
  /** Interrupts it, and kills it if that does not end it. */
  stop(): void;
}

/** Starts a command that ends at its time-out, and with the run. */
export async function watchCommand(
  start: (onOutput: OnOutput) => Promise<RunningCommand>,
  { timeoutMs, namespace }: { readonly timeoutMs: number; readonly namespace: string },
  { api, clock, redactor, signal }: RunContext,
): Promise<WatchedCommand> {
  signal.throwIfAborted();
  for (const [name, value = ""] of Object.entries(process.env))
    if (CREDENTIAL_VARIABLE.test(name)) redactor.hideValue({ name, value });
  const output = new CommandOutput();
  const fromMs = clock.now().epochMs;
  const command = await start((chunk) => output.add(chunk));

  let endedBy: CommandResult["endedBy"];
  let hasEnded = false;
  const interrupt = (why: typeof endedBy): void => {
    if (hasEnded || endedBy) return;
    endedBy = why;
    command.interrupt();
    timers.push(clock.after(GRACE_PERIOD, () => command.kill()));
  };
  const timers = [clock.after(realMs(timeoutMs), () => interrupt("timeout"))];
  const release = onAbort(signal, () => command.kill());
  const follow = async (): Promise<CommandResult> => {
    const end = await command.ended.finally(() => {
      hasEnded = true;
      release();
      for (const timer of timers) timer.cancel();
    });
    signal.throwIfAborted();
    const window = { fromMs, toMs: clock.now().epochMs + 1 };
    // The command may have made a Secret just now, and the watch on Secrets lags.
    const latest = await clock
      .within(SECRETS_TIMEOUT, (within) => api.list(secrets, namespace, within))
      .catch(() => []);
    for (const secret of latest) redactor.hideSecret(secret);
    return { end, endedBy, window, lines: output.lines(redactor) };
  };
  return { result: follow(), stop: () => interrupt("stop") };
}

export function endText({ end, endedBy, window }: CommandResult): string {
  const time = formatMs(window.toMs - window.fromMs);
  if (endedBy === "timeout") return "it was still running at its time-out";
  const stopped = endedBy === "stop" ? ", when it was stopped" : "";
  if ("problem" in end) return `it gave no exit code after ${time}${stopped || `: ${end.problem}`}`;
  return `it exited with ${end.exitCode} after ${time}${stopped}`;
}

export const exitedWith = (codes: readonly number[], { end, endedBy }: CommandResult): boolean =>
  endedBy !== "timeout" && "exitCode" in end && codes.includes(end.exitCode);

/** Says why the host may have made a command fail. Its waits and its time-outs are not known, so any long delay counts. */
export function commandHostDoubt(timeline: Timeline, window: Window): string | undefined {
  const delayMs = contentionMs(timeline, window);
  const wasSlowed =
    stallMs(timeline, window) >= MIN_HOST_DELAY_MS ||
    delayMs >= Math.max(MIN_HOST_DELAY_MS, (2 * (window.toMs - window.fromMs)) / 3) ||
    starvationsOf(timeline.pods).some((starvation) => overlaps(starvation, window));
  return wasSlowed ? busyHostText(timeline, window, delayMs) : undefined;
}
