import { expect, test } from "vitest";
import { aRecordedPod, aTimeline } from "#record/timeline.fixtures";
import { MI, usage } from "./record.fixtures.ts";
import { sizingsOf } from "./sizing.ts";
import { standInsOf } from "./stand-ins.ts";

const running = (...containers) =>
  aTimeline({ pods: containers.map((each, at) => aRecordedPod(`p${at}`, "n1", { 0: "ready" }, each)) });

test("suggests requests and limits from the usage of all of a workload's pods", () => {
  const spiky = usage(20, (second) => (second === 7 ? { cpuMillis: 400 } : {}));
  const instant = usage(1, () => ({ overMs: 20, cpuMillis: 1900 }));
  const sizings = sizingsOf(running({ program: "own", usage: spiky }, { program: "own", usage: instant }));
  expect(sizings).toMatchObject([{ container: "deployment/web app", notes: [] }]);
  expect(sizings[0].suggested).toEqual({
    requests: { cpuMillis: 120, memoryBytes: 120 * MI },
    limits: { cpuMillis: 800, memoryBytes: 152 * MI },
  });
});

test.each(["stand-in", "built-in", undefined])("suggests nothing for a program of the kind %s", (program) => {
  expect(sizingsOf(running({ program, usage: usage(20) }))).toEqual([]);
});

test.each([
  ["throttled", { usage: usage(20, () => ({ throttledShare: 0.8 })) }, ["memoryBytes"], /CPU limit/],
  ["starved", { usage: usage(20, () => ({ starvedMillis: 200 })) }, ["memoryBytes"], /too busy/],
  ["killed", { usage: usage(20), exits: [{ reason: "OOMKilled" }] }, ["cpuMillis"], /killed for memory/],
  ["leaking", { usage: usage(20, (at) => ({ memoryBytes: (50 + at) * MI })) }, ["cpuMillis"], /growing/],
  ["brief", { usage: usage(3) }, [], /too short/],
])("withholds what a %s program did not show", (_, container, kept, note) => {
  const [{ suggested, notes }] = sizingsOf(running({ program: "own", ...container }));
  for (const amounts of [suggested.requests, suggested.limits])
    expect(Object.keys(amounts).filter((key) => amounts[key] !== undefined)).toEqual(kept);
  expect(notes).toEqual([expect.stringMatching(note)]);
});

test("names each stand-in once for each profile, and does not guess one that was never read", () => {
  const [slow, plain] = [{ profile: { latency: "1s" }, usage: usage(1) }, { usage: usage(1) }];
  const standIns = standInsOf(
    running(slow, slow, plain, {}, { image: "job" }, { program: "own", image: "mine" }),
  );
  expect(standIns.map(({ image, profile }) => [image, profile])).toEqual([
    ["web", { latency: "1s" }],
    ["web", {}],
    ["job", undefined],
  ]);
});

test("a hollow container is listed, and not as the stand-in", () => {
  expect(standInsOf(running({ program: "hollow" }, { program: "hollow" }))).toMatchObject([
    { image: "web", hollow: true },
  ]);
});
