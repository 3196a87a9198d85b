import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { realMs } from "#base/time";
import { percentileMs } from "../latency-buckets.ts";
import { plateau, ratePoints } from "../shape.ts";
import { MAX_IN_FLIGHT, LoadRun } from "./run.ts";
import { scheduleOf, sendTimesMs } from "./schedule.ts";

const constantRate = (rate, durationMs) => scheduleOf(plateau(0, durationMs, rate));
const shaped = (settings) => scheduleOf(ratePoints(settings));
const timesOf = (schedule) => [...sendTimesMs(schedule)].map(Math.round);

test("a schedule spaces requests by the area under its rate", () => {
  expect(timesOf(constantRate(4, 1000))).toEqual([0, 250, 500, 750]);
  expect(timesOf(constantRate(0.1, 30_000))).toEqual([0, 10_000, 20_000]);
  expect(timesOf(shaped({ shape: "ramp", rate: 0, peak: 4, durationMs: 2000 }))).toEqual([
    0, 1000, 1414, 1732,
  ]);
  expect(timesOf(shaped({ shape: "step", steps: 2, rate: 0, peak: 2, durationMs: 2000 }))).toEqual([
    1000, 1500,
  ]);
});

test.each([
  [{ shape: "ramp", rate: 120, peak: 0 }, [110, 90, 70, 50, 30, 10]],
  [{ shape: "step", rate: 10, peak: 30, steps: 3 }, [10, 10, 20, 20, 30, 30]],
  [{ shape: "spike", rate: 10, peak: 100 }, [10, 10, 100, 100, 10, 10]],
  [{ shape: "spike", rate: 0, peak: 100, atMs: 1000, holdMs: 500 }, [0, 50, 0, 0, 0, 0]],
  [{ shape: "wave", rate: 0, peak: 100, periodMs: 4000 }, [19, 81, 82, 18, 19, 81]],
])("%o sends %j in its seconds", (settings, counts) => {
  const times = [...sendTimesMs(shaped({ ...settings, durationMs: 6000 }))].map((ms) => ms + 0.001);
  expect(counts.map((_, second) => times.filter((ms) => Math.floor(ms / 1000) === second).length)).toEqual(
    counts,
  );
});

function start(schedule, send, clock = new FakeClock()) {
  const controller = new AbortController();
  const reports = [];
  const onProgress = (report) => reports.push(report());
  const run = new LoadRun({ schedule, send, onProgress, signal: controller.signal }, clock);
  return { clock, reports, controller, run, totals: run.finished };
}

test("requests leave on time though none has been answered, and the run waits for the last", async () => {
  const clock = new FakeClock();
  const slow = (done) => clock.after(realMs(5000), () => done({ status: 200, pod: "a" }));
  const { reports, totals } = start(constantRate(10, 2000), slow, clock);
  await clock.advance(7000);
  expect(reports.slice(0, 3)).toMatchObject([
    { elapsedMs: 500 },
    { elapsedMs: 1700 },
    { elapsedMs: 2900, sent: 20, ok: 0 },
  ]);
  expect(await totals).toMatchObject({
    final: true,
    elapsedMs: 6900,
    ok: 20,
    pods: [{ pod: "a", requests: 20 }],
  });
});

test.each([
  [20, [20, 1000, 2000]],
  [150, [150, 1050, 2050]],
])(
  "with a latency of %i ms, the first result and the end of each second are reported at once",
  async (ms, times) => {
    const clock = new FakeClock();
    const send = (done) => clock.after(realMs(ms), () => done({ status: 200 }));
    const { reports } = start(constantRate(10, 2500), send, clock);
    await clock.advance(9000);
    expect(reports.map(({ elapsedMs }) => elapsedMs)).toEqual(times);
    expect(reports.map(({ seconds }) => seconds.length)).toEqual([0, 1, 1]);
  },
);

test("requests that leave over a second late are counted apart from those that leave a little late", async () => {
  const clock = new FakeClock();
  const trueMs = clock.monotonicMs.bind(clock);
  const { reports, totals } = start(constantRate(10, 1000), (done) => done({ status: 200 }), clock);
  clock.monotonicMs = () => trueMs() + 1250;
  await clock.advance(1000);
  const [second] = [...reports, await totals].flatMap(({ seconds }) => seconds);
  expect(second).toMatchObject({ sent: 10, late: 9, veryLate: 3 });
});

test("a stall of the sender counts in the latency, and is reported", async () => {
  const clock = new FakeClock();
  const trueMs = clock.monotonicMs.bind(clock);
  const { totals } = start(constantRate(10, 1000), (done) => done({ status: 200 }), clock);
  clock.monotonicMs = () => trueMs() + 700;
  await clock.advance(1000);
  const { sent, latencyMs, maxLatenessMs } = await totals;
  expect(sent).toBe(10);
  expect(latencyMs.max).toBeCloseTo(700, -1);
  expect(maxLatenessMs).toBeCloseTo(700);
});

test("failures are counted by cause and pod, and only waiting counts as latency", async () => {
  const clock = new FakeClock();
  const outcomes = [
    [1, { cause: "no-endpoint" }],
    [1, { cause: "refused", pod: "a" }],
    [1, { cause: "refused", pod: "a" }],
    [50, { status: 302, pod: "b" }],
    [50, { status: 503, pod: "b" }],
    [900, { cause: "timeout", pod: "c" }],
  ];
  const send = (done) => {
    const [ms, outcome] = outcomes.shift();
    clock.after(realMs(ms), () => done(outcome));
  };
  const { totals } = start(constantRate(1, 6000), send, clock);
  await clock.advance(6000);
  expect(await totals).toMatchObject({
    ok: 1,
    failed: 5,
    failuresByCause: { "no-endpoint": 1, refused: 2, status: 1, timeout: 1 },
    pods: [
      { pod: "a", failuresByCause: { refused: 2 } },
      { pod: "b", requests: 2, failed: 1 },
      { pod: "c", failed: 1 },
    ],
    responsesByStatus: { 302: 1, 503: 1 },
    latencyMs: { p50: expect.closeTo(50, 0), max: expect.closeTo(900, -1) },
  });
});

test("requests beyond the bound on those in flight fail as the sender's own fault; aborting ends the run", async () => {
  const { clock, controller, totals } = start(constantRate(50_000, 210), () => {});
  await clock.advance(300);
  controller.abort();
  expect(await totals).toMatchObject({
    sent: 10_500,
    failuresByCause: { overloaded: 10_500 - MAX_IN_FLIGHT },
  });
});

test("a failure belongs to the second in which it was due, which is reported once all its requests end", async () => {
  const clock = new FakeClock();
  const startMs = clock.now().epochMs;
  let sent = 0;
  const send = (done) =>
    ++sent === 15
      ? clock.after(realMs(3000), () => done({ cause: "timeout", pod: "a" }))
      : clock.after(realMs(20), () => done({ status: 200, pod: "b" }));
  const { reports, totals } = start(constantRate(10, 6000), send, clock);
  await clock.advance(4000);
  expect(reports.flatMap(({ seconds }) => seconds)).toHaveLength(1);
  await clock.advance(2000);
  const seconds = [...reports, await totals].flatMap((report) => report.seconds);
  expect(seconds.map(({ atMs, sent }) => [atMs - startMs, sent])).toEqual(
    [0, 1, 2, 3, 4, 5].map((n) => [n * 1000, 10]),
  );
  expect(seconds[1].failures).toEqual([{ cause: "timeout", pod: "a", count: 1, firstAtMs: startMs + 1400 }]);
  const buckets = seconds.map(({ latencyBuckets }) => latencyBuckets);
  expect(percentileMs(buckets, 98) / 20).toBeCloseTo(1, 2);
  expect(percentileMs(buckets, 99) / 3000).toBeCloseTo(1, 2);
});

test("a run's rate can be changed, and a rate of 0 ends the run after its last request", async () => {
  const clock = new FakeClock();
  const slow = (done) => clock.after(realMs(700), () => done({ status: 200 }));
  const { run, totals } = start(constantRate(10, 60_000), slow, clock);
  await clock.advance(950);
  run.setRate(100);
  await clock.advance(995);
  run.setRate(0);
  await clock.advance(700);
  expect(await totals).toMatchObject({ sent: 110, ok: 110 });
});
