import { workloadMs } from "#kit/time";
import { allowedSpeed, clusterMs } from "../judge/pace.ts";
import type { Stage } from "./stage.ts";

const POLL_PERIOD = workloadMs(50);
const QUICK_POLL_PERIOD = workloadMs(20);

async function setSpeed(speed: number, { timeline, control, clock }: Stage): Promise<void> {
  if ((timeline.speeds.at(-1)?.speed ?? 1) === speed) return;
  await control.setSpeed(speed);
  timeline.speeds = [...timeline.speeds, { atMs: clock.now().epochMs, speed }];
}

/** Waits until it is done, for so much cluster time at most, and at up to that speed. Gives whether it was done. */
export async function waitUntil(
  done: () => boolean | Promise<boolean>,
  { limitMs, speed = 1 }: { readonly limitMs: number; readonly speed?: number },
  stage: Stage,
): Promise<boolean> {
  const { timeline, clock, signal } = stage;
  const fromMs = clock.now().epochMs;
  try {
    for (;;) {
      if (await done()) return true;
      const nowMs = clock.now().epochMs;
      if (clusterMs(timeline, { fromMs, toMs: nowMs }) >= limitMs) return false;
      if (speed > 1) await setSpeed(allowedSpeed(timeline, nowMs, speed), stage);
      await clock.sleep(speed > 1 ? QUICK_POLL_PERIOD : POLL_PERIOD, signal);
    }
  } finally {
    await setSpeed(1, stage);
  }
}
