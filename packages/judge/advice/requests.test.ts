import { expect, test } from "vitest";
import { aWorkload } from "#check/check.fixtures";
import { aRecordedLoad, aRecordedPod, aTimeline, WEB } from "#record/timeline.fixtures";
import { requestAdvice } from "./requests.ts";

const outOfMemory = (second) => [{ atMs: second * 1000, reason: "OOMKilled", exitCode: 137 }];

test.each([
  ["was serving", ["lifecycle.preStop"], {}, []],
  ["had crashed", [], { 9: "backing-off" }, [{ atMs: 9000, reason: "Error", exitCode: 1 }]],
  ["then ran out of memory", [], {}, outOfMemory(10.1)],
])("requests that fail at a deleted pod which %s get advice on %j", (_, settings, states, exits) => {
  const load = { ...aRecordedLoad(20, { 10: 5 }), service: "default/service/web" };
  load.seconds[10].failures[0].cause = "refused";
  const pods = [
    aRecordedPod("a", "n1", { 0: "ready", ...states, 10: "terminating", 11: "gone" }, { exits }),
    aRecordedPod("b", "n2", { 0: "ready" }),
  ];
  const advice = requestAdvice({
    timeline: aTimeline({ pods, loads: [load] }),
    workloads: new Map([[WEB, aWorkload({ container: { ports: [{ containerPort: 8080 }] } })]]),
    window: { fromMs: 5000, toMs: 20_000 },
    load,
  });
  expect(advice.map(({ setting }) => setting)).toEqual(settings);
});
