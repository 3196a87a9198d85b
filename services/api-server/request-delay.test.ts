import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { RequestDelay } from "./request-delay.ts";

function delayed(delayMs) {
  const { clock } = testDeps();
  const delay = new RequestDelay(clock);
  delay.set(delayMs);
  const ended = [];
  const send = (name, signal = new AbortController().signal) =>
    delay.wait(signal).then(
      () => ended.push(name),
      ({ code }) => ended.push(`${name} ${code}`),
    );
  return { clock, delay, ended, send };
}

test("each request waits for the delay from its own arrival", async () => {
  const { clock, ended, send } = delayed(1000);
  void send("a");
  await clock.advance(400);
  void send("b");
  await clock.advance(599);
  expect(ended).toEqual([]);
  await clock.advance(1);
  expect(ended).toEqual(["a"]);
  await clock.advance(400);
  expect(ended).toEqual(["a", "b"]);
});

test("a heal lets go at once of all whose callers still wait", async () => {
  const { delay, ended, send } = delayed(60_000);
  const impatient = new AbortController();
  const all = [send("a"), send("b", impatient.signal), send("c")];
  impatient.abort();
  delay.set(0);
  await Promise.all(all);
  expect(ended).toEqual(["a", "b 504", "c"]);
});
