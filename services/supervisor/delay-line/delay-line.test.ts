import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { DelayLine } from "./delay-line.ts";
import { delayOf, macOf, MAX_DELAY_MS } from "./frames.ts";

const DEVICE = "aabbccddeeff";
const frameTo = (mac, payload = 0) =>
  Buffer.from(`${mac.replaceAll(":", "")}${DEVICE}0800${payload}0`, "hex");

function setUp() {
  const { clock, random } = testDeps();
  const startMs = clock.monotonicMs();
  const sent = [];
  const line = new DelayLine(
    (frame) => sent.push({ frame, afterMs: clock.monotonicMs() - startMs }),
    clock,
    random,
  );
  return { line, clock, sent };
}

test.each([
  { delayMs: 0.5, jitterMs: 0 },
  { delayMs: MAX_DELAY_MS, jitterMs: MAX_DELAY_MS },
])("an address holds %j", (delay) => {
  expect(delayOf(frameTo(macOf(delay)))).toEqual(delay);
});

test("each frame goes back to the device after its own delay, and those of one delay keep their order", async () => {
  const { line, clock, sent } = setUp();
  for (const [payload, delayMs] of [200, 200, 50].entries())
    line.receive(frameTo(macOf({ delayMs, jitterMs: 0 }), payload));
  line.receive(frameTo("33:33:00:00:00:02"));
  await clock.advance(1000);
  expect(sent.map(({ frame, afterMs }) => [frame.toString("hex", 0, 6), frame.at(-1) / 16, afterMs])).toEqual(
    [
      [DEVICE, 2, 50],
      [DEVICE, 0, 200],
      [DEVICE, 1, 200],
    ],
  );
});

test("jitter spreads delays evenly on both sides", async () => {
  const { line, clock, sent } = setUp();
  for (let count = 0; count < 1000; count++) line.receive(frameTo(macOf({ delayMs: 100, jitterMs: 40 })));
  await clock.advance(1000);
  const quartiles = [0, 250, 500, 750, 999].map((at) => Math.round(sent[at].afterMs / 10) * 10);
  expect(quartiles).toEqual([60, 80, 100, 120, 140]);
});
