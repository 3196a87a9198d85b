import { expect, test } from "vitest";
import { REVISION_LABEL } from "#kube/well-known";
import { rolling, templateOf } from "../deployment/deployment.fixtures.ts";
import { at, created, deleted, recordedEvents, revisionsOf, runningPod } from "../shared/plans.fixtures.ts";
import { aDaemonSet, NODES } from "./daemon-set.fixtures.ts";
import { withFailure } from "./finished-pods.ts";
import { podFor } from "./placement.ts";
import { planDaemonSet } from "./plan.ts";

/** The plan for a set that had a pod on each node, once its spec has changed. `statuses` changes pods, by node. */
function planAfter(spec, change, { statuses = {}, failures } = {}) {
  const before = aDaemonSet(spec);
  const set = aDaemonSet({ ...spec, ...change });
  const revisions = revisionsOf(planDaemonSet, before, set);
  const candidates = NODES.map(({ metadata: { name } }) => {
    const { metadata } = podFor(before, name, revisions[0].metadata.labels[REVISION_LABEL]);
    return runningPod(`agent-${name}`, { metadata, spec: { nodeName: name }, status: statuses[name] });
  });
  return planDaemonSet({ set, candidates, revisions, nodes: NODES, failuresOn: () => failures }, at(0));
}

test("a failed pod is deleted, more slowly each time", () => {
  const statuses = { b: { phase: "Failed" } };
  expect(recordedEvents(planAfter({}, {}, { statuses }))[0]).toBe(
    "FailedDaemonPod: Found failed daemon pod default/agent-b on node b, will try to kill it",
  );
  const failures = [0, 0, 0].reduce((before) => withFailure(before, at(0)), undefined);
  const plan = planAfter({}, {}, { statuses, failures });
  expect([deleted(plan), created(plan), plan.wakeIn.ms]).toEqual([[], [], 4000]);
  expect(withFailure(failures, at(1800)).count).toBe(1);
});

test.each([
  ["maxUnavailable rounds up", rolling(0, "30%"), [], [0, 2]],
  ["maxSurge rounds up", rolling("30%", 0), [], [2, 0]],
  ["broken pods go at once, and use up the allowance", rolling(0, 1), ["c", "d"], [0, 2]],
  ["in a surge they are replaced on top of it", rolling(1, 0), ["c", "d"], [3, 0]],
  ["OnDelete does nothing", { type: "OnDelete" }, [], [0, 0]],
])("an update's first step: %s", (_name, updateStrategy, broken, counts) => {
  const statuses = Object.fromEntries(broken.map((nodeName) => [nodeName, { conditions: [] }]));
  const plan = planAfter({ updateStrategy }, { template: templateOf(2) }, { statuses });
  expect([created(plan).length, deleted(plan).length]).toEqual(counts);
});
