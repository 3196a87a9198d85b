import { realMs } from "#base/time";
import type { VirtualTimeAccess } from "#driver/cluster-driver";
import { allowedSpeed, clusterMs } from "#judge/fast-forward";
import { MIN_DELAY_MS, undelayedMs } from "#judge/host-delay";
import { isExpected } from "#kube/api-error";
import type { RecordedPod } from "#record/record";
import type { RunContext } from "./run-context.ts";

/** How often a condition is polled. A poll may cost a request, and the pods need the CPU. */
const POLL_PERIOD = realMs(120);
/** The same on an external cluster, whose API server has other clients. */
const SHARED_POLL_PERIOD = realMs(400);
/** How often a fast-forward checks whether it must slow down, which costs no request. */
const SPEED_CHECK_PERIOD = realMs(30);
/** On virtual time, the longest that a condition goes without a poll while no object changes. */
const MAX_QUIET_MS = 60_000;

async function setSpeed(speed: number, { timeline, control, clock }: RunContext): Promise<void> {
  if ((timeline.speeds.at(-1)?.speed ?? 1) === speed) return;
  await control.setSpeed(speed);
  timeline.speeds = [...timeline.speeds, { atMs: clock.now().epochMs, speed }];
}

/**
 * Like `waitUntil`, on virtual time. It polls after each change to an object, and otherwise less often the longer it
 * has waited, so a condition that only time makes true is seen at most 2% late.
 */
async function waitOnVirtualTime(
  done: () => boolean | Promise<boolean>,
  limitMs: number,
  virtualTime: VirtualTimeAccess,
  { clock, signal }: RunContext,
): Promise<boolean> {
  const fromMs = clock.now().epochMs;
  for (;;) {
    const changed = virtualTime.nextChange();
    const elapsedMs = clock.now().epochMs - fromMs;
    if (await done()) return true;
    if (elapsedMs >= limitMs) return false;
    const quietMs = Math.min(elapsedMs / 50, MAX_QUIET_MS, limitMs - elapsedMs) - POLL_PERIOD.ms;
    if (quietMs > 0) await clock.atMost(realMs(quietMs), changed, signal);
    await clock.sleep(POLL_PERIOD, signal);
  }
}

interface WaitOptions {
  readonly limitMs: number;
  readonly speed?: number;
  /** Picks the pods whose start or stop decides nothing, so that a fast-forward need not slow down for them. */
  readonly ignoresPod?: (pod: RecordedPod) => boolean;
}

/** Polls until `done`, for at most `limitMs` of cluster time and at up to that speed. Gives whether it was done. */
export async function waitUntil(
  done: () => boolean | Promise<boolean>,
  { limitMs, speed: wanted = 1, ignoresPod }: WaitOptions,
  context: RunContext,
): Promise<boolean> {
  const { timeline, clock, signal, virtualTime } = context;
  if (virtualTime) return waitOnVirtualTime(done, limitMs, virtualTime, context);
  const speed = context.capabilities.has("speed") ? wanted : 1;
  const period = context.realNodes ? SHARED_POLL_PERIOD : POLL_PERIOD;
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
      if (speed > 1) {
        const pods = ignoresPod ? timeline.pods.filter((pod) => !ignoresPod(pod)) : timeline.pods;
        await setSpeed(allowedSpeed({ ...timeline, pods }, clock.now().epochMs, speed), context);
      }
      await clock.sleep(speed > 1 ? SPEED_CHECK_PERIOD : period, signal);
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

/** The bounds of the extra time that a wait gets on a busy host. */
const MAX_EXTRA_MS = 60_000;
const MIN_EXTRA_MS = 10_000;

/**
 * Waits on for as long as a busy host has delayed the cluster since `fromMs`, so that the cluster has had the time that
 * a quiet host would have given it. `unsure` means that the host stayed too busy for that.
 */
export async function waitOutHostDelay(
  done: () => boolean | Promise<boolean>,
  fromMs: number,
  context: RunContext,
): Promise<"done" | "not-done" | "unsure"> {
  const { timeline, clock } = context;
  const elapsedMs = clock.now().epochMs - fromMs;
  const lostMs = (): number => elapsedMs - undelayedMs(timeline, { fromMs, toMs: clock.now().epochMs });
  if (lostMs() < MIN_DELAY_MS) return "not-done";
  let isDone = false;
  const limitMs = Math.min(MAX_EXTRA_MS, Math.max(MIN_EXTRA_MS, elapsedMs));
  const isOver = async (): Promise<boolean> => {
    isDone = await done();
    return isDone || lostMs() <= 0;
  };
  await waitUntil(isOver, { limitMs }, context);
  if (isDone) return "done";
  return lostMs() > elapsedMs / 4 ? "unsure" : "not-done";
}

/** Like `waitUntil`, with extra time on a busy host. For waits whose limit is kubedrill's own, and not the user's. */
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
