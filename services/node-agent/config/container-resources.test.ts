import { expect, test } from "vitest";
import { oomScoreAdjOf } from "./container-resources.ts";

const asking = (memory, fields) => ({ resources: { requests: { memory } }, ...fields });
const both = { cpu: "1", memory: "1Gi" };
const sidecar = asking("100Mi", { restartPolicy: "Always" });

test.each([
  { name: "BestEffort goes first", spec: { containers: [{}] }, want: 1000 },
  {
    name: "Guaranteed goes last",
    spec: { containers: [{ resources: { requests: both, limits: both } }] },
    want: -997,
  },
  {
    name: "so does a node-critical pod",
    spec: { containers: [{}], priorityClassName: "system-node-critical" },
    want: -997,
  },
  { name: "Burstable goes by its request", spec: { containers: [asking("1Gi")] }, want: 750 },
  { name: "but after BestEffort", spec: { containers: [asking("1")] }, want: 999 },
  { name: "and before Guaranteed", spec: { containers: [asking("4Gi")] }, want: 3 },
  {
    name: "a sidecar lasts as long as its app",
    spec: { initContainers: [sidecar], containers: [asking("2Gi")] },
    want: 500,
  },
  { name: "a pod's request is divided", spec: { ...asking("2Gi"), containers: [{}, {}] }, want: 750 },
])("$name", ({ spec, want }) => {
  expect(oomScoreAdjOf({ spec }, (spec.initContainers ?? spec.containers)[0], 4 * 2 ** 30)).toBe(want);
});
