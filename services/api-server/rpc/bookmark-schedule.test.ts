import fc from "fast-check";
import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { BUS_SILENCE_TIMEOUT, IDLE_BUS_SILENCE_TIMEOUT } from "#protocol/settings/timings";
import { BookmarkSchedule } from "./bookmark-schedule.ts";

test("bookmarks come each second until the cluster is idle, and again after a change", async () => {
  const { clock } = testDeps();
  const startMs = clock.now().epochMs;
  const seen = [];
  const schedule = new BookmarkSchedule(clock, (isIdle) =>
    seen.push(`${(clock.now().epochMs - startMs) / 1000}${isIdle ? " idle" : ""}`),
  );
  await clock.advance(16_500);
  schedule.noteChange();
  await clock.advance(2000);
  expect(seen.join()).toBe("1,2,3,4,5,6,7,8,9 idle,10 idle,15 idle,16.5,17,18");
});

test("an informer never takes a working bus for silent, at any steady speed", async () => {
  const gaps = fc.array(fc.nat(25_000), { maxLength: 6 });
  const property = fc.asyncProperty(fc.constantFrom(1, 2, 3, 5, 100), gaps, async (speed, gapsMs) => {
    const { clock } = testDeps();
    clock.setSpeed(speed);
    let silences = 0;
    let timeout;
    const schedule = new BookmarkSchedule(clock, (isIdle) => {
      timeout?.cancel();
      timeout = clock.after(isIdle ? IDLE_BUS_SILENCE_TIMEOUT : BUS_SILENCE_TIMEOUT, () => silences++);
    });
    for (const ms of gapsMs) {
      await clock.advance(ms);
      schedule.noteChange();
    }
    expect(silences).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
