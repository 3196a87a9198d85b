import { expect, test } from "vitest";
import { starvedMs } from "./starvation.ts";

let pods = 0;
const ran = (usedMs, waitedMs, more = {}) => ({
  pod: { uid: String(++pods), requestMillis: 0, limitMillis: 0 },
  requestMillis: 0,
  limitMillis: 0,
  wasStopped: false,
  usedMs,
  waitedMs,
  ...more,
});
const throttled = { limitMillis: 200, wasStopped: true };

test.each([
  { name: "an idle container is not starved", all: [ran(0, 0)], want: [0] },
  { name: "all waiting counts on a node with room", all: [ran(300, 200)], want: [200] },
  { name: "waiting costs nothing if it still used its limit", all: [ran(190, 400, throttled)], want: [0] },
  { name: "only the rest of its limit was due", all: [ran(100, 800, throttled)], want: [80] },
  { name: "a throttled burst is not the host's doing", all: [ran(40, 0, throttled)], want: [0] },
  { name: "a full node explains the waiting", all: [ran(500, 500), ran(500, 500)], want: [0, 0] },
  {
    name: "a full node's shares were due",
    all: [ran(250, 750, { requestMillis: 300 }), ran(250, 750, { requestMillis: 100 })],
    want: [500, 0],
  },
])("$name", ({ all, want }) => {
  expect(starvedMs(1000, 1000, all)).toEqual(want);
});
