import { expect, test } from "vitest";
import { checkOf } from "#judge/judge";
import { countLatency } from "#load/latency-buckets";
import { aRecordedLoad, aTimeline } from "#record/timeline.fixtures";
import { judgeSpikeLatency } from "./spike-latency.ts";

/**
 * The outcome of a spike of 8 s that follows these periods, each given as `[seconds, latency in ms, requests sent
 * late]`.
 */
function outcomeOf(stretches, spikeMs) {
  const all = [...stretches, [8, spikeMs]].flatMap(([count, ...rest]) => Array(count).fill(rest));
  const load = aRecordedLoad(all.length);
  for (const [at, [latencyMs, late = 0]] of all.entries()) {
    const latencyBuckets = {};
    for (let request = 0; request < 100; request++) countLatency(latencyBuckets, latencyMs);
    Object.assign(load.seconds[at], { latencyBuckets, late });
  }
  const window = { fromMs: (all.length - 8) * 1000, toMs: all.length * 1000 };
  const input = { timeline: aTimeline({ loads: [load] }), window };
  return checkOf(judgeSpikeLatency(input, load.name), input).outcome;
}

test.each([
  ["a fast app that stays within a second", "pass", [[20, 10]], 900],
  ["a fast app that queues", "fail", [[20, 10]], 3000],
  ["a slow app that gets less than twice as slow", "pass", [[20, 1600]], 3000],
  ["a slow app that gets more than twice as slow", "fail", [[20, 1600]], 4500],
  [
    "a fast app that queues, after a few slow seconds",
    "fail",
    [
      [3, 1600, 100],
      [17, 10],
    ],
    3000,
  ],
  ["an app that the host kept slow all along", "inconclusive", [[20, 1600, 100]], 3000],
  ["an app that the host kept slow, until its spike", "pass", [[20, 1600, 100]], 200],
])("%s: %s", (_, outcome, stretches, spikeMs) => {
  expect(outcomeOf(stretches, spikeMs)).toBe(outcome);
});
