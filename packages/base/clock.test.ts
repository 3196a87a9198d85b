import { getEventListeners } from "node:events";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Clock, TimeoutError } from "./clock.ts";
import { deferred, outcomeOf } from "./deps.fixtures.ts";
import { FakeClock } from "./fake-clock.ts";
import { clusterSeconds, Moment, realMs, realSeconds } from "./time.ts";

/** Starts a timer at the first speed, makes each `[afterMs, speed]` change, and gives when it fired. */
async function firingTimes(durationAt, [firstSpeed, ...changes]) {
  const clock = new FakeClock();
  clock.setSpeed(firstSpeed);
  const startMs = clock.now().epochMs;
  const times = [];
  clock.after(durationAt(clock.now()), () => times.push(clock.now().epochMs - startMs));
  for (const [afterMs, speed] of changes) {
    await clock.advance(afterMs);
    clock.setSpeed(speed);
  }
  await clock.advance(1e10);
  return times;
}

const floored = clusterSeconds(60, { floorSeconds: 6 });

describe("a timer", () => {
  test.each([
    ["follows the speed", clusterSeconds(60), [30], 2000],
    ["ignores it for a workload", realSeconds(60), [30, [1000, 5]], 60_000],
    ["speeds up mid-wait", clusterSeconds(60), [1, [30_000, 10]], 33_000],
    ["slows down mid-wait", clusterSeconds(60), [10, [3000, 1]], 33_000],
    ["keeps its floor", floored, [100], 6000],
    ["counts its floor from the start", floored, [1, [4000, 1000]], 6000],
    ["owes only the floor once its cluster time is spent", floored, [100, [1000, 1]], 6000],
    ["has no floor above its length", clusterSeconds(2, { floorSeconds: 6 }), [1], 2000],
    ["of no length fires at once", clusterSeconds(0), [1], 0],
  ])("%s", async (_name, duration, speeds, wantMs) => {
    expect(await firingTimes(() => duration, speeds)).toEqual([wantMs]);
  });

  test.each([
    ["slowing down lets the workload's wait win", [100, [1000, 1]], 15_000],
    ["speeding up lets the cluster's wait win", [1, [1000, 299]], 2000],
    ["at a steady speed the shorter wins", [100], 3000],
  ])("for the soonest of two kinds: %s", async (_name, speeds, wantMs) => {
    const soonest = (now) => now.soonest(now.soonest(clusterSeconds(300), realSeconds(15)), undefined);
    expect(await firingTimes(soonest, speeds)).toEqual([wantMs]);
  });

  test("fires once, when the cluster time adds up, under any changes of speed", async () => {
    const speed = fc.integer({ min: 1, max: 50 });
    const changes = fc.array(fc.tuple(fc.nat(500), speed), { maxLength: 6 });
    const property = fc.asyncProperty(
      fc.nat(20),
      fc.nat(2),
      speed,
      changes,
      async (s, floor, first, rest) => {
        const speedByMs = [];
        let current = first;
        for (const [afterMs, next] of rest) {
          speedByMs.push(...Array(afterMs).fill(current));
          current = next;
        }
        let wantMs = 0;
        for (let passed = 0; passed < s * 1000 || wantMs < Math.min(floor, s) * 1000; wantMs++) {
          passed += speedByMs[wantMs] ?? current;
        }
        const duration = clusterSeconds(s, { floorSeconds: floor });
        expect(await firingTimes(() => duration, [first, ...rest])).toEqual([wantMs]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test("stays cancelled through a change of speed", async () => {
    const clock = new FakeClock();
    const fired = vi.fn();
    clock.after(clusterSeconds(1), fired).cancel();
    clock.setSpeed(10);
    await clock.advance(5000);
    expect(fired).not.toHaveBeenCalled();
  });

  test("longer than Node allows is set in parts", async () => {
    const setTimer = vi.fn();
    new Clock({ epochMs: () => 0, setTimer }).after(realMs(2 ** 32), () => {});
    expect(setTimer.mock.calls[0][0]).toBe(2 ** 31 - 1);
    expect(await firingTimes(() => realMs(2 ** 32), [1])).toEqual([2 ** 32]);
  });
});

test("every repeats at the current speed until its own callback cancels it", async () => {
  const clock = new FakeClock("1970-01-01T00:00:00Z");
  const times = [];
  const timer = clock.every(
    clusterSeconds(10),
    () => times.push(clock.now().epochMs) === 3 && timer.cancel(),
  );
  await clock.advance(15_000);
  clock.setSpeed(5);
  await clock.advance(60_000);
  expect(times).toEqual([10_000, 16_000, 18_000]);
});

test("sleep rejects with the reason of an abort, early or late", async () => {
  const clock = new FakeClock();
  const stop = new AbortController();
  const sleeping = clock.sleep(realSeconds(1), stop.signal);
  stop.abort("enough");
  await expect(sleeping).rejects.toBe("enough");
  await expect(clock.sleep(realSeconds(1), stop.signal)).rejects.toBe("enough");
});

test("within aborts work at the limit, and only work that is unfinished", async () => {
  const clock = new FakeClock();
  const signals = [];
  const [quick, slow] = [1000, 3000].map((ms) =>
    outcomeOf(
      clock.within(realSeconds(2), (signal) => {
        signals.push(signal);
        return clock.sleep(realMs(ms)).then(() => ms);
      }),
    ),
  );
  await clock.advance(2000);
  expect(quick.value).toBe(1000);
  expect(slow.error).toBeInstanceOf(TimeoutError);
  expect(signals.map(({ aborted }) => aborted)).toEqual([false, true]);
});

describe("a moment", () => {
  const history = [
    { atMs: 1000, speed: 10 },
    { atMs: 2000, speed: 2 },
  ];

  test.each([
    [0, 500, 500],
    [0, 1500, 6000],
    [0, 3000, 13_000],
    [1500, 3000, 7000],
    [2000, 3000, 2000],
    ["1970-01-01T00:00:01Z", 2000, 10_000],
  ])("counts from %s to %i as %i ms of cluster time", (since, nowMs, want) => {
    expect(new Moment(nowMs, history).clusterMsSince(since)).toBe(want);
  });

  test("has time left exactly until either of two alternative waits ends", () => {
    const wait = new Moment(0).soonest(realSeconds(5), clusterSeconds(11));
    const elapsed = (nowMs) => new Moment(nowMs, history).hasElapsed(wait, { since: 0 });
    expect([1999, 2000].map(elapsed)).toEqual([false, true]);
  });

  test("picks the plain shortest among waits of one kind, or none", () => {
    const now = new Moment(0);
    expect(now.soonest(realMs(9), undefined, realMs(4))).toEqual(realMs(4));
    expect(now.soonest(undefined)).toBeUndefined();
  });

  test("writes timestamps as objects carry them", () => {
    const now = new Moment(Date.parse("2026-03-04T05:06:07.890Z"));
    expect([now.timestamp, now.microTimestamp]).toEqual([
      "2026-03-04T05:06:07Z",
      "2026-03-04T05:06:07.890000Z",
    ]);
  });
});

test.each([
  { name: "with its work", act: ({ work }) => work.resolve(), want: "resolved" },
  { name: "with its work's failure", act: ({ work }) => work.reject(new Error("no")), want: "rejected" },
  { name: "at its limit", act: ({ clock }) => clock.advance(1), want: "resolved" },
  { name: "when it is cancelled", act: ({ caller }) => caller.abort(), want: "rejected" },
])("a bounded wait ends $name, and leaves no listener", async ({ act, want }) => {
  const [clock, work, caller] = [new FakeClock(), deferred(), new AbortController()];
  const wait = outcomeOf(clock.atMost(realMs(100), work.promise, caller.signal));
  await clock.advance(99);
  expect(wait.state).toBe("pending");
  await act({ clock, work, caller });
  await clock.advance(0);
  expect(wait.state).toBe(want);
  expect(getEventListeners(caller.signal, "abort")).toEqual([]);
});

test.each([
  ["ends on the next whole period", 10_300, 1, 1700],
  ["is a whole period from a beat", 12_000, 1, 2000],
  ["does not come twice for a timer that fired early", 11_999, 1, 2000],
  ["follows the speed", 10_300, 2, 700],
])("the wait for a beat %s", (_, epochMs, speed, waitMs) => {
  const now = new Moment(epochMs, [{ atMs: 0, speed }]);
  expect(now.toRealMs(now.untilAlignedTick(clusterSeconds(2)))).toBe(waitMs);
});
