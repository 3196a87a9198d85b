import { expect, test } from "vitest";
import { aTimeline } from "#record/timeline.fixtures";
import { aWorkloadSubject } from "../check.fixtures.ts";
import { ScenarioRunner } from "../runner/scenario-runner.ts";
import { runInWaves } from "./waves.ts";

const PASSED = { holds: true };
const FAILED = { holds: false };
const SPOILED = { holds: false, doubt: "the host stalled for 2s" };

/** `script` has, by workload, the assertions of each attempt. Gives the waves, and the results that were kept. */
async function run(script, { remaining = (some) => some } = {}) {
  const context = { timeline: aTimeline(), sharedCpuCount: 2, clock: { now: () => ({ epochMs: 0 }) } };
  const kept = [];
  const runner = new ScenarioRunner({ context }, { ratePerSecond: 100 }, {}, kept);
  const waves = [];
  const disruption = {
    scenario: "rollout",
    async run(_, { subjects }) {
      waves.push(subjects.map(({ name }) => name).join(""));
      return subjects.map((subject) => ({
        scenario: "rollout",
        subject,
        window: { fromMs: 0, toMs: 1 },
        assertions: [script[subject.name].shift()].flat(),
      }));
    },
  };
  const subjects = Object.keys(script).map((name) => aWorkloadSubject({ name }));
  await runInWaves(runner, disruption, { subjects, remaining: (some) => remaining(some, waves) });
  return { waves, results: Object.fromEntries(kept.map((each) => [each.subject.name, each])), kept };
}

test("a spoiled result is replaced by a later one, from a smaller wave, with a note", async () => {
  const { waves, results, kept } = await run({ a: [SPOILED, FAILED], b: [PASSED], c: [PASSED], d: [PASSED] });
  expect(waves).toEqual(["abc", "d", "a"]);
  expect(kept).toHaveLength(4);
  expect(results.a).toMatchObject({ assertions: [FAILED], notes: [expect.stringContaining("run again")] });
  expect(results.b.notes).toEqual([]);
});

test.each([
  ["a failure that is certain", [SPOILED, FAILED]],
  ["a doubt that is not about the host", { holds: true, doubt: "its pods are hollow" }],
])("%s is not tried again", async (_, assertions) => {
  expect((await run({ a: [assertions, PASSED] })).waves).toEqual(["a"]);
});

test("the last doubt is kept once the attempts are used up, or the workload has dropped out", async () => {
  const often = await run({ a: [SPOILED, SPOILED, SPOILED, PASSED] });
  expect([often.waves.length, often.results.a.assertions]).toEqual([3, [SPOILED]]);
  const out = await run(
    { a: [SPOILED, PASSED] },
    { remaining: (some, waves) => (waves.length > 0 ? [] : some) },
  );
  expect([out.waves.length, out.results.a.assertions]).toEqual([1, [SPOILED]]);
});
