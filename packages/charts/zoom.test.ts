import { expect, test } from "vitest";
import { afterKey, revealing } from "./zoom.ts";

const seconds = (from, to) => ({ fromMs: from * 1000, toMs: to * 1000 });
const whole = seconds(0, 100);
const after = (keys, view = {}) => keys.reduce((soFar, key) => afterKey(whole, soFar, key), view);

test.each([
  ["+ zooms on the middle", ["+"], {}, { zoom: seconds(25, 75) }],
  ["+ keeps the cursor in place", ["="], { cursorMs: 20_000 }, { cursorMs: 20_000, zoom: seconds(10, 60) }],
  ["+ stops at one second", Array(9).fill("+"), {}, { zoom: seconds(49.5, 50.5) }],
  ["- undoes +", ["+", "+", "-", "-"], { cursorMs: 20_000 }, { cursorMs: 20_000 }],
  ["- stays within the run", ["-"], { zoom: seconds(90, 100) }, { zoom: seconds(80, 100) }],
  ["Escape shows all", ["+", "Escape"], {}, {}],
  ["the first arrow starts from an edge", ["ArrowLeft"], {}, { cursorMs: 99_000 }],
  [
    "an arrow at the edge moves the zoomed period",
    ["ArrowRight"],
    { cursorMs: 20_000, zoom: seconds(10, 20) },
    { cursorMs: 20_100, zoom: seconds(10.1, 20.1) },
  ],
  [
    "End goes no further than the run",
    ["+", "End", "ArrowRight"],
    {},
    { cursorMs: 1e5, zoom: seconds(50, 100) },
  ],
])("%s", (_, keys, view, wanted) => {
  expect(after(keys, view)).toEqual(wanted);
});

test("leaves other keys to the page, and Escape too when nothing is zoomed", () => {
  expect([after(["Tab"]), after(["Escape"])]).toEqual([undefined, undefined]);
});

test("zooms to reveal a period only if it is too short to see", () => {
  const day = seconds(0, 86_400);
  expect(revealing(whole, seconds(10, 30))).toBeUndefined();
  expect(revealing(day, seconds(600, 602))).toEqual(seconds(586, 616));
  expect(revealing(day, seconds(0, 60))).toEqual(seconds(0, 600));
});
