import { expect, test } from "vitest";
import { Moment } from "#base/time";
import { aPod, CREATED_AT } from "./objects.fixtures.ts";
import { formatAmount, quotaUsage } from "./quota.ts";

const resources = { requests: { cpu: "100m", "example.com/gpu": "1" }, limits: { memory: "1Mi" } };
const pod = (more = {}) =>
  aPod("p", { ...more, spec: { containers: [{ name: "a", resources }], ...more.spec } });
const going = pod({ metadata: { deletionTimestamp: CREATED_AT, deletionGracePeriodSeconds: 30 } });

function used(object, names, { seconds = 0, resourceId = "pods", ...spec } = {}) {
  const quota = { spec: { hard: Object.fromEntries(names.map((name) => [name, "9"])), ...spec } };
  return Object.values(
    quotaUsage(quota, [{ resourceId, object }], new Moment(Date.parse(CREATED_AT) + seconds * 1000)),
  );
}

test("a pod counts under each of its names", () => {
  const names = ["cpu", "requests.cpu", "limits.cpu", "limits.memory", "requests.example.com/gpu"];
  expect(used(pod(), names)).toEqual([100, 100, 0, 2 ** 20, 1]);
});

test.each([
  ["has finished", pod({ status: { phase: "Failed" } }), 0, [0, 1]],
  ["is shutting down", going, 29, [1, 1]],
  ["is stuck past its grace", going, 30, [0, 1]],
])("a pod that %s", (_name, object, seconds, want) => {
  expect(used(object, ["pods", "count/pods"], { seconds })).toEqual(want);
});

test.each([
  ["BestEffort", {}, 0],
  ["NotBestEffort", {}, 1],
  ["Terminating", {}, 0],
  ["Terminating", { activeDeadlineSeconds: 5 }, 1],
  ["PriorityClass", {}, 0],
  ["CrossNamespacePodAffinity", {}, 0],
  [
    "CrossNamespacePodAffinity",
    {
      affinity: {
        podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ namespaceSelector: {} }] },
      },
    },
    1,
  ],
])("the scope %s, with %j", (scope, spec, want) => {
  expect(used(pod({ spec }), ["pods"], { scopes: [scope] })).toEqual([want]);
});

test("a claim counts in all and in its class", () => {
  const claim = {
    metadata: {},
    spec: { storageClassName: "fast", resources: { requests: { storage: "1Ki" } } },
  };
  const names = [
    "requests.storage",
    ...["fast", "slow"].map((name) => `${name}.storageclass.storage.k8s.io/requests.storage`),
  ];
  expect(used(claim, names, { resourceId: "persistentvolumeclaims" })).toEqual([1024, 1024, 0]);
});

test("amounts read as people write them", () => {
  const amounts = [
    ["cpu", 1500],
    ["memory", 128e6],
    ["limits.memory", 2 ** 30],
    ["pods", 1024],
  ];
  expect(amounts.map(([name, amount]) => formatAmount(name, amount))).toEqual([
    "1500m",
    "128M",
    "1Gi",
    "1024",
  ]);
});
