import { workloadMs } from "#kit/time";
import { allowedSpeed, clusterMs } from "../judge/pace.ts";
import type { Stage } from "./stage.ts";

/** Asking may cost a request, and the CPU is for the pods. The speed must follow sooner, and costs none. */
const POLL_PERIOD = workloadMs(120);
const PACE_PERIOD = workloadMs(30);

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
    for (let askedAtMs = -Infinity; ;) {
      const nowMs = clock.now().epochMs;
      const over = clusterMs(timeline, { fromMs, toMs: nowMs }) >= limitMs;
      if (speed === 1 || over || nowMs - askedAtMs >= POLL_PERIOD.ms) {
        askedAtMs = nowMs;
        if (await done()) return true;
      }
      if (over) return false;
      if (speed > 1) await setSpeed(allowedSpeed(timeline, clock.now().epochMs, speed), stage);
      await clock.sleep(speed > 1 ? PACE_PERIOD : POLL_PERIOD, signal);
    }
  } finally {
    await setSpeed(1, stage);
  }
}
