import { expect, test } from "vitest";
import { aWorkload } from "#check/check.fixtures";
import { SANDBOX_FAILURE } from "#protocol/messages/start-errors";
import { aRecordedPod, aTimeline, WEB } from "#record/timeline.fixtures";
import { restartAdvice } from "./restarts.ts";

test.each([
  [`${SANDBOX_FAILURE}: mount failed`, undefined, /kubedrill doctor/],
  ['exec: "serve": executable file not found in $PATH', "command", /Correct it/],
])("the start error %j gets advice on %s", (message, setting, change) => {
  const exits = [{ atMs: 1000, reason: "StartError", exitCode: 128 }];
  const pod = aRecordedPod("a", "n1", { 0: "starting" }, { exits });
  const events = [{ atMs: 1000, about: pod.id, type: "Warning", reason: "Failed", message, count: 1 }];
  const timeline = aTimeline({ pods: [pod], events });
  const advice = restartAdvice({ ...aWorkload(), id: WEB }, timeline, { fromMs: 0, toMs: 5000 });
  expect(advice.map((each) => [each.setting, each.change])).toEqual([
    [setting, expect.stringMatching(change)],
  ]);
});
