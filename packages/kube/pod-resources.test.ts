import { expect, test } from "vitest";
import { podAmounts, podRequests, qosClass } from "./pod-resources.ts";

const using = (requests, limits = undefined) => ({ resources: { requests, limits } });
const cpu = (millis) => using({ cpu: `${millis}m` });
const sidecar = (millis) => ({ ...cpu(millis), restartPolicy: "Always" });

test.each([
  ["containers add up", {}, 300],
  ["small init containers cost nothing", { initContainers: [cpu(250), cpu(250)] }, 300],
  ["the largest init container sets the peak", { initContainers: [cpu(500), cpu(400)] }, 500],
  ["a sidecar adds to the containers", { initContainers: [sidecar(50)] }, 350],
  ["a sidecar adds to a later init container", { initContainers: [sidecar(50), cpu(500)] }, 550],
  ["but not to an earlier one", { initContainers: [cpu(500), sidecar(50)] }, 500],
  ["the pod's own request replaces the sum", cpu(1000), 1000],
  ["overhead comes on top", { ...cpu(1000), overhead: { cpu: "10m" } }, 1010],
])("requests: %s", (_name, spec, want) => {
  expect(podRequests({ containers: [cpu(100), cpu(200)], ...spec })).toEqual({ cpu: want });
});

test("each resource peaks on its own", () => {
  const spec = {
    initContainers: [using({ cpu: "2", memory: "1Ki" })],
    containers: [using({ memory: "1Mi", "example.com/gpu": "1" })],
  };
  expect(podRequests(spec)).toEqual({ cpu: 2000, memory: 2 ** 20, "example.com/gpu": 1 });
});

test("a nominal amount stands in for an absent request, but not for zero", () => {
  expect(podAmounts({ containers: [{}, cpu(0), cpu(5)] }, "requests", { cpu: 100 })).toEqual({ cpu: 105 });
});

test("overhead raises only the limits that exist", () => {
  const spec = { containers: [using({}, { cpu: "1" })], overhead: { cpu: "10m", memory: "1Mi" } };
  expect(podAmounts(spec, "limits")).toEqual({ cpu: 1010 });
});

const both = { cpu: "1", memory: "1Gi" };
const exact = using(both, { cpu: "1000m", memory: "1024Mi" });

test.each([
  ["nothing stated", { containers: [{}] }, "BestEffort"],
  [
    "only zeros and other resources",
    { containers: [using({ cpu: "0", "ephemeral-storage": "1Gi" })] },
    "BestEffort",
  ],
  ["requests equal to limits", { containers: [exact, exact] }, "Guaranteed"],
  ["no memory limit", { containers: [using({ cpu: "1" }, { cpu: "1" })] }, "Burstable"],
  ["a request below its limit", { containers: [using({ ...both, cpu: "1m" }, both)] }, "Burstable"],
  ["an init container that states nothing", { containers: [exact], initContainers: [{}] }, "Burstable"],
  ["exact resources for the whole pod", { containers: [{}], ...exact }, "Guaranteed"],
])("the class of a pod with %s", (_name, spec, want) => {
  expect(qosClass(spec)).toBe(want);
});
