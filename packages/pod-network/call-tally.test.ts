import { expect, test } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { CallTally } from "./call-tally.ts";

const CALL = { from: "a", to: "b", podIp: "c" };

test("calls are counted only between two reports that are close together", async () => {
  const clock = new FakeClock();
  const tally = new CallTally(clock);
  const callFor = async (ms) => {
    tally.addCall(CALL);
    tally.addCall(CALL);
    tally.addFailure(CALL, "refused");
    await clock.advance(ms);
  };
  await callFor(1000);
  expect(tally.take([CALL])).toEqual({ overMs: 0, calls: [{ ...CALL, count: 0, open: 1, failures: {} }] });
  await callFor(2000);
  expect(tally.take()).toEqual({
    overMs: 2000,
    calls: [{ ...CALL, count: 2, open: 0, failures: { refused: 1 } }],
  });
  await callFor(60_000);
  expect(tally.take()).toEqual({ overMs: 0, calls: [] });
});
