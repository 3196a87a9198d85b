import { describe, expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { initialBudget, isSpent, nextCpuCheckMs, PERIOD_MS, refill, spend } from "./cpu-budget.ts";
import { shareAmongPods, shareCpu, shareNode } from "./cpu-shares.ts";

/** Simulates a program that wants `cores` against its budget, with the kernel's 10 ms steps. */
function simulate({ limitMillis, cores, seconds = 20 }) {
  let budget = initialBudget(limitMillis);
  let [usedMs, seenMs, stoppedMs] = [0, 0, 0];
  for (let period = 0; period < (seconds * 1000) / PERIOD_MS; period++) {
    for (let leftMs = PERIOD_MS; leftMs > 0;) {
      const stepMs = Math.min(leftMs, nextCpuCheckMs(budget));
      if (isSpent(budget)) stoppedMs += stepMs;
      else usedMs += stepMs * cores;
      const reportedMs = Math.floor(usedMs / 10) * 10;
      budget = spend(budget, reportedMs - seenMs, stepMs);
      seenMs = reportedMs;
      leftMs -= stepMs;
    }
    budget = refill(budget, limitMillis, 1);
  }
  return { millis: usedMs / seconds, stoppedMs, budget };
}

describe("a CPU budget", () => {
  test.each([
    { limitMillis: 50, cores: 1 },
    { limitMillis: 200, cores: 1 },
    { limitMillis: 200, cores: 8 },
    { limitMillis: 1500, cores: 4 },
  ])("holds $cores busy cores to $limitMillis millicores", (setting) => {
    expect(Math.abs(simulate(setting).millis / setting.limitMillis - 1)).toBeLessThan(0.05);
  });

  test.each([
    { limitMillis: 10, cores: 0.005 },
    { limitMillis: 50, cores: 0.04 },
    { limitMillis: 1100, cores: 1 },
  ])("never stops $cores cores under $limitMillis millicores", (setting) => {
    expect(simulate(setting).stoppedMs).toBe(0);
  });

  test("asks for no checks while idle, and saves up little", () => {
    const { budget } = simulate({ limitMillis: 200, cores: 0 });
    expect([nextCpuCheckMs(budget), budget.balanceMs]).toEqual([Infinity, 40]);
  });

  test("forgives most of what was used while nobody looked", () => {
    expect(refill(spend(initialBudget(100), 60_000, 60_000), 100, 600).balanceMs).toBe(-500);
  });
});

const claim = (requestMillis, demandMillis, limitMillis = 0) => ({
  requestMillis,
  demandMillis,
  limitMillis,
});

test.each([
  {
    name: "a node with room holds nobody back",
    claims: [claim(100, 300), claim(900, 0)],
    want: [1000, 1000],
  },
  { name: "a limit holds on a node with room", claims: [claim(0, Infinity, 200)], want: [200] },
  { name: "capacity holds above a limit", claims: [claim(0, Infinity, 4000)], want: [1000] },
  {
    name: "a full node goes by requests",
    claims: [claim(300, Infinity), claim(100, Infinity)],
    want: [750, 250],
  },
  { name: "no requests share alike", claims: [claim(0, 900), claim(0, 900)], want: [500, 500] },
  {
    name: "an unused request goes to others",
    claims: [claim(100, Infinity), claim(900, 100)],
    want: [900, 1000],
  },
  {
    name: "what a limit leaves goes to others",
    claims: [claim(200, Infinity, 200), claim(100, Infinity), claim(100, Infinity)],
    want: [200, 400, 400],
  },
])("$name", ({ claims, want }) => {
  expect(shareCpu(1000, claims)).toEqual(want);
});

const inPod = (uid, own, { requestMillis = 0, limitMillis = 0 } = {}) => ({
  ...own,
  pod: { uid, requestMillis, limitMillis },
});

test("an idle sidecar's request goes to its own pod first", () => {
  const claims = [
    inPod("a", claim(100, Infinity)),
    inPod("b", claim(100, Infinity)),
    inPod("a", claim(200, 0)),
  ];
  expect(shareNode(1000, claims).slice(0, 2)).toEqual([
    { millis: 750, isLimit: false },
    { millis: 250, isLimit: false },
  ]);
});

test("a pod's limit is shared by its containers, and counts as throttling", () => {
  const busy = inPod("a", claim(0, Infinity, 400), { limitMillis: 400 });
  expect(shareNode(1000, [busy, busy])).toEqual(Array(2).fill({ millis: 200, isLimit: true }));
});

test("a node's shares are the same by the short way as among pods", () => {
  const random = seededRandom(1);
  const oneOf = (...choices) => choices[random.below(choices.length)];
  for (let round = 0; round < 500; round++) {
    const pods = ["a", "b", "c"].map((uid) => ({
      uid,
      requestMillis: oneOf(0, 300),
      limitMillis: oneOf(0, 0, 0, 0, 0, 500),
    }));
    const claims = Array.from({ length: random.below(6) }, () => ({
      pod: oneOf(...pods),
      requestMillis: oneOf(0, 100, 1000),
      limitMillis: oneOf(0, 200, 2000, 3000),
      demandMillis: oneOf(0, 0, 50, 1000, Infinity),
    }));
    expect(shareNode(2000, claims)).toEqual(shareAmongPods(2000, claims));
  }
});
