import { realMs } from "#base/time";
import { isExpected } from "#kube/api-error";
import { MIN_DELAY_MS, undelayedMs } from "#judge/host-delay";
import { allowedSpeed, clusterMs } from "#judge/fast-forward";
import type { RunContext } from "./run-context.ts";

/** Asking may cost a request, and the CPU is for the pods. The speed must follow sooner, and costs none. */
const POLL_PERIOD = realMs(120);
const PACE_PERIOD = realMs(30);

async function setSpeed(speed: number, { timeline, control, clock }: RunContext): Promise<void> {
  if ((timeline.speeds.at(-1)?.speed ?? 1) === speed) return;
  await control.setSpeed(speed);
  timeline.speeds = [...timeline.speeds, { atMs: clock.now().epochMs, speed }];
}

/** Waits until it is done, for so much cluster time at most, and at up to that speed. Gives whether it was done. */
export async function waitUntil(
  done: () => boolean | Promise<boolean>,
  { limitMs, speed = 1 }: { readonly limitMs: number; readonly speed?: number },
  context: RunContext,
): Promise<boolean> {
  const { timeline, clock, signal } = context;
  const fromMs = clock.now().epochMs;
  try {
    for (let askedAtMs = -Infinity; ;) {
      const nowMs = clock.now().epochMs;
      const over = clusterMs(timeline, { fromMs, toMs: nowMs }) >= limitMs;
      if (speed === 1 || over || nowMs - askedAtMs >= POLL_PERIOD.ms) {
        askedAtMs = nowMs;
        if (await done()) return true;
      }
      if (over) return false;
      if (speed > 1) await setSpeed(allowedSpeed(timeline, clock.now().epochMs, speed), context);
      await clock.sleep(speed > 1 ? PACE_PERIOD : POLL_PERIOD, signal);
    }
  } finally {
    await setSpeed(1, context);
  }
}

/** For `.catch` on a request that the cluster may refuse, as while the API server is down. A bug is thrown on. */
export function falseIfRefused(error: unknown): false {
  if (!isExpected(error)) throw error;
  return false;
}

/** A busy host gets no more than this to make up for what it took. */
const MAX_EXTRA_MS = 60_000;
const MIN_EXTRA_MS = 10_000;

/**
 * Waits on for as long as the host held the cluster up since `fromMs`, so that it has had the time that a quiet
 * host would have given it. `unsure` means that the host was too busy to give it that.
 */
export async function waitOutHostDelay(
  done: () => boolean | Promise<boolean>,
  fromMs: number,
  context: RunContext,
): Promise<"done" | "not-done" | "unsure"> {
  const { timeline, clock } = context;
  const dueMs = clock.now().epochMs - fromMs;
  const owedMs = (): number => dueMs - undelayedMs(timeline, { fromMs, toMs: clock.now().epochMs });
  if (owedMs() < MIN_DELAY_MS) return "not-done";
  let isDone = false;
  const limitMs = Math.min(MAX_EXTRA_MS, Math.max(MIN_EXTRA_MS, dueMs));
  await waitUntil(async () => (isDone = await done()) || owedMs() <= 0, { limitMs }, context);
  if (isDone) return "done";
  return owedMs() > dueMs / 4 ? "unsure" : "not-done";
}

/** For what kubedrill itself waits for, where the limit is no promise of the user's. */
export async function waitAllowingForHost(
  done: () => boolean | Promise<boolean>,
  limitMs: number,
  context: RunContext,
): Promise<boolean> {
  const fromMs = context.clock.now().epochMs;
  return (
    (await waitUntil(done, { limitMs }, context)) ||
    (await waitOutHostDelay(done, fromMs, context)) === "done"
  );
}
