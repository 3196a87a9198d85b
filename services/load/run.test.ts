import { expect, test } from "vitest";
import { FakeClock } from "#kit/fake-clock";
import { workloadMs } from "#kit/time";
import { MAX_IN_FLIGHT, runLoad } from "./run.ts";
import { constantRate, sendTimesMs } from "./schedule.ts";

const timesOf = (schedule) => [...sendTimesMs(schedule)].map(Math.round);

test("a schedule spaces requests by the area under its rate", () => {
  expect(timesOf(constantRate(4, 1000))).toEqual([0, 250, 500, 750]);
  expect(timesOf(constantRate(0.1, 30_000))).toEqual([0, 10_000, 20_000]);
  expect(timesOf({ durationMs: 2000, requestsBy: (ms) => (ms / 1000) ** 2 })).toEqual([0, 1000, 1414, 1732]);
  expect(timesOf({ durationMs: 2000, requestsBy: (ms) => Math.max(0, ms - 1000) / 500 })).toEqual([
    1000, 1500,
  ]);
});

function start(schedule, send, clock = new FakeClock()) {
  const controller = new AbortController();
  const reports = [];
  const run = { schedule, send, onProgress: (report) => reports.push(report), signal: controller.signal };
  return { clock, reports, controller, totals: runLoad(run, clock) };
}

test("requests leave on time though none has been answered, and the run waits for the last", async () => {
  const clock = new FakeClock();
  const slow = (done) => clock.after(workloadMs(5000), () => done({ status: 200, pod: "a" }));
  const { reports, totals } = start(constantRate(10, 2000), slow, clock);
  await clock.advance(7000);
  expect(reports[1]).toMatchObject({ elapsedMs: 2000, sent: 20, ok: 0 });
  expect(await totals).toMatchObject({ final: true, elapsedMs: 6900, ok: 20, requestsByPod: { a: 20 } });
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
    clock.after(workloadMs(ms), () => done(outcome));
  };
  const { totals } = start(constantRate(1, 6000), send, clock);
  await clock.advance(6000);
  expect(await totals).toMatchObject({
    ok: 1,
    failed: 5,
    failuresByCause: { "no-endpoint": 1, refused: 2, status: 1, timeout: 1 },
    failuresByPod: { a: 2, b: 1, c: 1 },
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
