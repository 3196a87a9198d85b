import { expect, test } from "vitest";
import { aPod, CREATED_AT } from "#kube/objects.fixtures";
import { rbacFindings } from "./rbac.ts";
import { SnapshotView } from "./snapshot-view.ts";

const nowMs = Date.parse(CREATED_AT) + 3_600_000;
const podWith = (ready, restartCount) =>
  aPod("web", {
    spec: { serviceAccountName: "app" },
    status: { conditions: [{ type: "Ready", status: ready }], containerStatuses: [{ restartCount }] },
  });
const PODS = { group: "", resource: "pods", namespace: "shop" };

function findingsOf(pod, ...refusals) {
  const usual = {
    podUid: pod.metadata.uid,
    verb: "get",
    target: PODS,
    message: "no",
    count: 1,
    lastAtMs: nowMs,
  };
  return rbacFindings(
    new SnapshotView({ nowMs, refusals: refusals.map((each) => ({ ...usual, ...each })) }),
    pod,
  );
}

test.each([
  ["asks again and again", podWith("True", 0), { count: 5 }, "stuck"],
  ["asked once", podWith("True", 0), {}, "warning"],
  ["has stopped asking", podWith("True", 0), { count: 5, lastAtMs: nowMs - 100_000 }, "warning"],
  ["asked once, and is still starting", podWith("False", 0), {}, "warning"],
  ["asked once, and crashed", podWith("False", 1), {}, "stuck"],
  ["is not the one that asked", podWith("True", 0), { podUid: "another" }, undefined],
])("a pod that %s", (_name, pod, refusal, severity) => {
  expect(findingsOf(pod, refusal)[0]?.severity).toBe(severity);
});

test("there is one rule for each resource and scope", () => {
  const [{ changes }] = findingsOf(
    podWith("True", 0),
    {},
    { verb: "list" },
    { verb: "update", target: { group: "apps", resource: "deployments/scale", namespace: "" } },
    { target: { path: "/metrics" } },
  );
  expect(changes.map((change) => change.replace("Give ServiceAccount default/app the rule ", ""))).toEqual([
    '{ apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch"] }, with a Role and RoleBinding in namespace shop.',
    '{ apiGroups: ["apps"], resources: ["deployments/scale"], verbs: ["update"] }, with a ClusterRole and ClusterRoleBinding.',
    '{ nonResourceURLs: ["/metrics"], verbs: ["get"] }, with a ClusterRole and ClusterRoleBinding.',
  ]);
});
