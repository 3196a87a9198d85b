import { expect, test } from "vitest";
import { SOUND_LINK } from "#cluster/faults";
import { FakeClock } from "./fake-clock.ts";
import { Link } from "./link.ts";

test("what is sent during a cut arrives in order when it ends, unless its sender gave up", async () => {
  const clock = new FakeClock();
  const link = new Link(clock);
  const [arrived, impatient] = [[], new AbortController()];
  link.state = { ...SOUND_LINK, cut: true };
  link.carry(() => arrived.push("status"));
  link.carry(() => arrived.push("abandoned"), impatient.signal);
  link.carry(() => arrived.push("lease"));
  impatient.abort();
  link.state = { ...SOUND_LINK, cut: true, delayMs: 50 };
  await clock.advance(1000);
  expect(arrived).toEqual([]);

  link.state = { ...SOUND_LINK, delayMs: 50 };
  await clock.advance(49);
  expect(arrived).toEqual([]);
  await clock.advance(1);
  expect(arrived).toEqual(["status", "lease"]);
});
