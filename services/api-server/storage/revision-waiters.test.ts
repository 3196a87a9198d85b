import { expect, test } from "vitest";
import { outcomeOf } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { RevisionWaiters } from "./revision-waiters.ts";

test("each waiter is released by its revision, or fails five seconds after it began", async () => {
  const clock = new FakeClock();
  const waiters = new RevisionWaiters(clock);
  const outcomes = [7, 9].map((revision) => outcomeOf(waiters.wait(revision)));
  await clock.advance(2000);
  outcomes.push(outcomeOf(waiters.wait(8)));
  const statesAfter = (ms) => clock.advance(ms).then(() => outcomes.map(({ state }) => state));
  waiters.release(7);
  expect(await statesAfter(2999)).toEqual(["resolved", "pending", "pending"]);
  expect(await statesAfter(1)).toEqual(["resolved", "rejected", "pending"]);
  expect(await statesAfter(2000)).toEqual(["resolved", "rejected", "rejected"]);
  expect(outcomes[2].error).toMatchObject({ code: 503, message: expect.stringContaining("revision 8") });
});
