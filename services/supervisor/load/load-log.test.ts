import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { LoadSecond } from "#proto/load";
import { LoadLog } from "./load-log.ts";

test("a reader gets each second once, and a late one the last 1800", () => {
  const log = new LoadLog();
  const note = (from, length) =>
    log.note(
      { id: "a", rates: [] },
      { seconds: Array.from({ length }, (_, index) => ({ atMs: from + index })) },
    );
  note(0, 2);
  const { cursor, running } = log.after(0);
  expect(running).toMatchObject([{ id: "a" }]);
  expect(log.after(cursor).seconds).toEqual([]);
  note(2, 1);
  expect(log.after(cursor).seconds).toEqual([
    { atMs: 2, failures: [], latencyBuckets: {}, failedLatencyBuckets: {} },
  ]);
  note(3, 1800);
  log.end("a");
  const late = log.after(0);
  expect([late.running, late.seconds.length, late.seconds[0].atMs]).toEqual([[], 1800, 3]);
});

test("a run has the rate of its plan until it is steered, and keeps its causes once it has ended", () => {
  const log = new LoadLog();
  const rates = [
    { atMs: 0, ratePerSecond: 10 },
    { atMs: 1000, ratePerSecond: 30 },
  ];
  const rateAt = (elapsedMs) => {
    log.note({ id: "a", rates }, { elapsedMs, failuresByCause: { refused: 2 }, seconds: [] });
    return log.after(0).running[0].ratePerSecond;
  };
  expect([rateAt(0), rateAt(250), rateAt(1200)]).toEqual([10, 15, 30]);
  log.noteRate("a", 7);
  expect(rateAt(500)).toBe(7);
  log.end("a");
  expect(log.after(0)).toMatchObject({ running: [], ended: [{ id: "a", failuresByCause: { refused: 2 } }] });
});

function liveBytes() {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return process.memoryUsage().heapUsed;
}

test("a full log gives its seconds back whole, and takes under a megabyte", () => {
  const second = {
    atMs: 1.5,
    sent: 200,
    late: 1,
    failures: [{ cause: "reset", pod: "wéb", count: 2, firstAtMs: 1.25 }],
    latencyBuckets: { 480: 150, 530: 40, 700: 8 },
    failedLatencyBuckets: { 700: 2 },
  };
  const wire = LoadSecond.encode(second).finish();
  const [log, before] = [new LoadLog(), liveBytes()];
  for (let count = 0; count < 1800; count++)
    log.note({ id: "a", rates: [] }, { seconds: [LoadSecond.decode(wire)] });
  expect(liveBytes() - before).toBeLessThan(2 ** 20);
  expect(log.after(1799).seconds).toEqual([second]);
});
