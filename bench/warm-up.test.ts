import { expect, test } from "vitest";
import { MeasuredCluster } from "./measured-cluster.ts";
import { tryPods } from "./warm-up.ts";

const event = (resourceVersion, type, reason) => ({
  metadata: { resourceVersion },
  type,
  reason,
  message: "no\nsandbox",
});

function stageWith({ available, events = [] }) {
  const api = { create: async () => ({}), list: async () => events };
  return Object.assign(new MeasuredCluster({ api }), { availability: async () => () => available });
}

test("a cluster whose pods start passes the trial", async () => {
  await expect(tryPods(stageWith({ available: 3 }), 1)).resolves.toBeUndefined();
});

test("a cluster whose pods do not start is given up on, with its last warning", async () => {
  const events = [
    event("10", "Warning", "FailedCreatePodSandBox"),
    event("9", "Warning", "FailedScheduling"),
    event("11", "Normal", "Scheduled"),
  ];
  await expect(tryPods(stageWith({ available: 2, events }), 1)).rejects.toThrow(
    "its pods did not start within 0.001 s (FailedCreatePodSandBox: no sandbox)",
  );
});
