import { expect, test } from "vitest";
import { storedObject } from "#kube/objects.fixtures";
import { deployments, horizontalPodAutoscalers } from "#kube/resources";
import { concernsIn, withConcern } from "./findings.ts";

const blindHpa = (name, target) =>
  storedObject(horizontalPodAutoscalers, name, {
    spec: { scaleTargetRef: { kind: "Deployment", name: target }, maxReplicas: 3 },
    status: {
      conditions: [
        { type: "AbleToScale", status: "True" },
        { type: "ScalingActive", status: "False", message: "missing request for cpu" },
      ],
    },
  });

test("an autoscaler's trouble is shown on its workload, also an operator's, or by itself if it has none", () => {
  const web = storedObject(deployments, "web", {
    metadata: { ownerReferences: [{ kind: "Website", name: "web", controller: true }] },
    spec: { replicas: 0, selector: {}, template: { spec: { containers: [] } } },
    status: { observedGeneration: 1 },
  });
  const snapshot = {
    nowMs: 0,
    components: [],
    deployments: [web],
    autoscalers: [blindHpa("a", "web"), blindHpa("b", "gone")],
  };
  const concerns = concernsIn(snapshot, [{ kind: "Deployment", namespace: "default", name: "web" }]);
  expect([...concerns.keys()].sort()).toEqual([
    "Deployment/default/web",
    "HorizontalPodAutoscaler/default/b",
  ]);
  expect(concerns.get("Deployment/default/web").summary).toContain("has no cpu request");
});

test.each([
  [{ tone: "good", text: "ready" }, "warn", { tone: "warn", text: "found", cause: "ready" }],
  [{ tone: "warn", text: "short" }, "bad", { tone: "bad", text: "short", cause: "found" }],
  [{ tone: "bad", text: "hung" }, "warn", { tone: "bad", text: "hung" }],
])("%j with a %s finding is %j", (health, tone, wanted) => {
  expect(withConcern(health, { tone, summary: "found" })).toEqual(wanted);
});
