import { expect, test } from "vitest";
import { beginProbing, stepProbe, takeTicks } from "./probe-state.ts";

const OUTCOMES = {
  "+": { result: "success" },
  "-": { result: "failure", message: "500" },
  r: { result: "failure", message: "refused", refused: true },
  e: { result: "error", message: "no runtime" },
};
const MARKS = { success: "+", failure: "-", unknown: "?" };

/** Gives `SECONDS:VERDICT` after each probe that counted. */
function play(kind, probe, script, tookMs = 0) {
  const subject = { kind, probe, startedAtMs: 0 };
  let state = beginProbing(subject, 0);
  let nowMs = 0;
  const log = [];
  for (const mark of script) {
    if (state.dueAtMs === undefined) break;
    const sentAtMs = Math.max(nowMs, state.dueAtMs);
    nowMs = sentAtMs + tookMs;
    const step = stepProbe(subject, takeTicks(subject, state, sentAtMs).state, OUTCOMES[mark], nowMs);
    state = step.state;
    if (step.counts) log.push(`${sentAtMs / 1000}:${MARKS[state.verdict]}`);
  }
  return log.join(" ");
}

test.each([
  [
    "liveness needs three failures in a row, and then stops",
    "liveness",
    {},
    "--+----",
    "10:+ 20:+ 30:+ 40:+ 50:+ 60:-",
  ],
  [
    "an error neither counts nor breaks a streak",
    "liveness",
    { failureThreshold: 2 },
    "-e-",
    "10:+ 20:+ 30:-",
  ],
  [
    "the initial delay skips ticks",
    "liveness",
    { initialDelaySeconds: 12, periodSeconds: 5 },
    "++",
    "15:+ 20:+",
  ],
  ["a delay within the period changes nothing", "readiness", { initialDelaySeconds: 5 }, "+", "10:+"],
  ["startup stops at its first success", "startup", { periodSeconds: 2 }, "-++", "2:? 4:+"],
  ["startup has threshold times period", "startup", { periodSeconds: 2 }, "rrrr", "2:? 4:? 6:-"],
  [
    "readiness goes both ways",
    "readiness",
    { periodSeconds: 2, successThreshold: 2, failureThreshold: 2 },
    "++--++",
    "0:- 2:+ 4:+ 6:- 8:- 10:+",
  ],
  ["a port that is just opening is asked again, uncounted", "readiness", {}, "rrr++", "0.03:+ 10.03:+"],
  ["a first failure earns one extra probe", "readiness", {}, "--+", "0:- 1:- 11:+"],
  [
    "a port that closes later counts at once",
    "readiness",
    { failureThreshold: 1, periodSeconds: 1 },
    "+r",
    "0:+ 1:-",
  ],
])("%s", (_name, kind, probe, script, want) => {
  expect(play(kind, probe, script)).toBe(want);
});

test("a port that stays closed counts after two seconds, and then keeps to the period", () => {
  const [first, second] = play("readiness", {}, "r".repeat(40)).split(" ").map(Number.parseFloat);
  expect(first).toBeGreaterThanOrEqual(2);
  expect(first).toBeLessThan(2.25);
  expect(second).toBeCloseTo(first + 10);
});

test("probes that outlast their period follow each other without piling up", () => {
  expect(play("liveness", { periodSeconds: 1 }, "---", 3000)).toBe("1:+ 4:+ 7:-");
});

test.each([
  ["liveness", 40_000],
  ["readiness", 34_000],
])("an adopted container's %s is next probed at %i", (kind, dueAtMs) => {
  expect(beginProbing({ kind, probe: {}, startedAtMs: 0 }, 34_000).dueAtMs).toBe(dueAtMs);
});
