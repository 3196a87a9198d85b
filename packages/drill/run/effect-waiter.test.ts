import { expect, test } from "vitest";
import { aFault, aRecordedPod, aTimeline, WEB } from "#record/timeline.fixtures";
import { isActedOn } from "./controller-effects.ts";
import { isAtRest } from "./end-of-run.ts";

const owner = (status, kind = "Deployment") => ({
  kind,
  metadata: { uid: "web", generation: 2 },
  spec: { selector: { matchLabels: { app: "web" } } },
  status: { observedGeneration: 2, ...status },
});
const set = (observedGeneration) => ({
  metadata: { generation: 2, ownerReferences: [{ uid: "web", controller: true }] },
  status: { observedGeneration },
});
const pod = (metadata, spec) => ({
  metadata: { labels: { app: "web" }, ...metadata },
  spec: { nodeName: "n1", ...spec },
  status: { conditions: [{ type: "Ready", status: "True" }] },
});
const leaving = pod({ deletionTimestamp: "2026-01-01T00:00:00Z" });
const node = (spec) => ({ kind: "Node", metadata: { name: "n1" }, spec });
const EVICTS = { taints: [{ key: "gone", effect: "NoExecute" }] };

test.each([
  ["a spec that its controller has not seen", owner({ observedGeneration: 1 }), [], [], false],
  ["a ReplicaSet that has yet to act", owner(), [set(1)], [], false],
  ["a status that still counts a deleted pod", owner({ readyReplicas: 1 }), [set(2)], [leaving], false],
  [
    "a StatefulSet, which counts a deleted pod until it ends",
    owner({ readyReplicas: 1 }, "StatefulSet"),
    [],
    [leaving],
    true,
  ],
  ["a status that agrees with its pods", owner({ readyReplicas: 1 }), [set(2)], [pod()], true],
  ["a cordon with no taint yet", node({ unschedulable: true }), [], [], false],
  ["a taint whose pod is still there", node(EVICTS), [], [pod()], false],
  [
    "a taint whose pod tolerates it",
    node(EVICTS),
    [],
    [pod({}, { tolerations: [{ operator: "Exists" }] })],
    true,
  ],
])("whether %s is acted on", (_, object, sets, pods, wanted) =>
  expect(isActedOn(object, sets, pods)).toBe(wanted),
);

const rolling = (minReadySeconds) => ({ unfinished: new Map([[WEB, minReadySeconds]]) });

test.each([
  ["a pod that starts", { 19: "starting" }, {}, false],
  ["a pod that has had its time to start", { 11: "starting" }, {}, true],
  ["a pod that terminates", { 0: "ready", 11: "terminating" }, {}, true],
  ["a pod that terminates under load", { 0: "ready", 11: "terminating" }, { isLoaded: true }, false],
  ["routes that trail under load", { 19.5: "ready" }, { isLoaded: true }, false],
  ["a rollout between two pods", { 19.5: "ready" }, rolling(0), false],
  ["a rollout that waits for minReadySeconds", { 12: "ready" }, rolling(10), false],
  ["a rollout that has stalled", { 12: "pending" }, rolling(0), true],
  ["a pod that flaps", { 11: "ready", 12: "unready", 19: "ready", 19.9: "unready" }, rolling(0), true],
])("whether a run with %s may end", (_, states, rest, wanted) => {
  const timeline = aTimeline({
    steps: [{ atMs: 10_000, type: "restart" }],
    pods: [aRecordedPod("a", "n1", states)],
  });
  const now = { nowMs: 20_000, unfinished: new Map(), isLoaded: false, ...rest };
  expect(isAtRest(timeline, now)).toBe(wanted);
  expect(isAtRest({ ...timeline, faults: [aFault(10, "kill", "n1")] }, now)).toBe(true);
});
