import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { isNew, object, pod, changeTemplate, scale, SELECTOR, template, workload } from "./objects.ts";

const DEPLOYMENTS = { follow: ["deployments", "replicaSets", "pods"], trace: ["deployments", "replicaSets"] };
const rolling = (maxSurge, maxUnavailable) => ({ strategy: { rollingUpdate: { maxSurge, maxUnavailable } } });
const snapshot = (s) => s.snapshot("deployments", "replicaSets");

async function available(s, replicas, spec) {
  await s.create(workload("deployments", { replicas, ...spec }));
  await s.markReady(replicas);
  await snapshot(s);
}

const rollsOut = (replicas, spec) => async (s) => {
  await available(s, replicas, spec);
  await changeTemplate(s, "deployments");
  for (let ready = 0; ready < replicas; ready++) {
    await snapshot(s);
    await s.markReady(1, isNew);
  }
  await snapshot(s);
};

export default [
  ...group(DEPLOYMENTS, {
    async "a Deployment becomes available, and loses it"(s) {
      await s.create(workload("deployments", { replicas: 4 }));
      await snapshot(s);
      await s.markReady(3);
      await snapshot(s);
      await s.markReady(1, undefined, "False");
      await snapshot(s);
    },
    "a rolling update with the default bounds": rollsOut(4),
    "a rolling update that only surges": rollsOut(2, rolling(1, 0)),
    "a rolling update that never surges": rollsOut(2, rolling(0, 1)),
    "percentages round up for surge and down for unavailable": rollsOut(3, rolling("50%", "50%")),
    "Recreate stops the old pods first": rollsOut(2, { strategy: { type: "Recreate" } }),
    "a history limit of zero drops the old ReplicaSet": rollsOut(1, { revisionHistoryLimit: 0 }),
    async "scaling in mid-rollout is proportional"(s) {
      await available(s, 6, rolling(2, 1));
      await changeTemplate(s, "deployments");
      await snapshot(s);
      await scale(s, "deployments", 10);
      await snapshot(s);
    },
    async "a paused Deployment scales but does not roll"(s) {
      await available(s, 1);
      await s.patch("deployments", "web", { spec: { paused: true } });
      await changeTemplate(s, "deployments");
      await scale(s, "deployments", 2);
      await snapshot(s);
      await s.patch("deployments", "web", { spec: { paused: false } });
      await snapshot(s);
    },
    async "going back reuses the old ReplicaSet"(s) {
      await available(s, 2);
      for (const version of [2, 1]) {
        await changeTemplate(s, "deployments", version);
        await snapshot(s);
      }
    },
    async "a third version replaces a stuck second"(s) {
      await available(s, 2);
      for (const version of [2, 3]) {
        await changeTemplate(s, "deployments", version);
        await snapshot(s);
      }
    },
    async "scaling to zero and back"(s) {
      await available(s, 2);
      for (const replicas of [0, 1]) {
        await scale(s, "deployments", replicas);
        await snapshot(s);
      }
    },
  }),
  ...group(
    { ...DEPLOYMENTS, timers: "cluster" },
    {
      async "a stalled rollout passes its deadline"(s) {
        await available(s, 1, { progressDeadlineSeconds: 30 });
        await changeTemplate(s, "deployments");
        await s.time(
          "the deadline",
          () => conditionOf(s.get("deployments", "web"), "Progressing")?.status === "False",
        );
        await snapshot(s);
      },
    },
  ),
  ...group(
    { ...DEPLOYMENTS, timers: "workload" },
    {
      async "minReadySeconds delays availability"(s) {
        await s.create(workload("deployments", { minReadySeconds: 10 }));
        await s.markReady(1);
        await s.time("becoming available", () => s.get("deployments", "web")?.status.availableReplicas);
        await snapshot(s);
      },
    },
  ),
  ...group(
    { follow: ["replicaSets", "pods"], trace: ["replicaSets"] },
    {
      async "a ReplicaSet replaces deleted and failed pods"(s) {
        await s.create(workload("replicaSets", { replicas: 2 }));
        await s.remove("pods", (await s.activePods(2))[0].metadata.name);
        await s.snapshot();
        await s.markExited(1);
        await s.snapshot();
      },
      async "a ReplicaSet adopts and releases by label"(s) {
        await s.create(pod("stray"));
        await s.snapshot("pods");
        await s.create(workload("replicaSets", { replicas: 2 }));
        await s.snapshot();
        await s.patch("pods", "stray", { metadata: { labels: { app: "other" } } });
        await s.snapshot();
      },
      async "scaling down takes the cheapest pod"(s) {
        for (const [name, cost] of Object.entries({ a: "5", b: "-5", c: "0" })) {
          await s.create(
            pod(name, undefined, { annotations: { "controller.kubernetes.io/pod-deletion-cost": cost } }),
          );
        }
        await s.snapshot("pods");
        await s.create(workload("replicaSets", { replicas: 2 }));
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["replicationControllers", "pods"], trace: ["replicationControllers"] },
    {
      async "a ReplicationController keeps its count"(s) {
        const spec = { replicas: 2, selector: SELECTOR.matchLabels, template: template() };
        await s.create(object("replicationControllers", "web", { spec }));
        await s.markReady(1);
        await scale(s, "replicationControllers", 1);
        await s.snapshot();
      },
    },
  ),
];
