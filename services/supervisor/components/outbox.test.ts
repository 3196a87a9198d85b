import { expect, test } from "vitest";
import { deferred, outcomeOf } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { Outbox } from "./outbox.ts";

function outboxWithOpenCalls() {
  const clock = new FakeClock();
  const receiver = new AbortController();
  const calls = [];
  const send = (batch) => {
    calls.push({ batch, ...deferred() });
    return calls.at(-1).promise;
  };
  const batches = () => calls.map(({ batch }) => batch.join(""));
  return { clock, receiver, calls, batches, outbox: new Outbox(send, clock, receiver.signal) };
}

test("a batch that fails is sent again ahead of later items, with one call in flight", async () => {
  const { clock, calls, batches, outbox } = outboxWithOpenCalls();
  outbox.add("a");
  outbox.add("b");
  await clock.advance(0);
  outbox.add("c");
  const flushed = outcomeOf(outbox.flushed());
  await clock.advance(1000);
  expect(batches()).toEqual(["ab"]);

  calls[0].reject(new Error("connection lost"));
  await clock.advance(100);
  expect([batches(), flushed.state]).toEqual([["ab", "abc"], "pending"]);
  calls[1].resolve();
  await clock.advance(0);
  expect(flushed.state).toBe("resolved");
});

test("nothing more is sent, and nobody is kept waiting, once the receiver is gone", async () => {
  const { clock, receiver, calls, batches, outbox } = outboxWithOpenCalls();
  outbox.add("a");
  await clock.advance(0);
  receiver.abort();
  calls[0].reject(new Error("cancelled"));
  outbox.add("b");
  await outbox.flushed();
  await clock.advance(1000);
  expect(batches()).toEqual(["a"]);
});
