import { expect, test } from "vitest";
import { withoutReadinessDelays } from "./readiness-delay.ts";

const manifest = (kind, spec) => ({ resource: { kind }, object: { kind, metadata: {}, spec } });
const PROBE = { tcpSocket: { port: 80 }, initialDelaySeconds: 20 };
const REAL = { image: "real" };

function web({ container, pod, ...spec } = {}) {
  const containers = [{ image: "web", readinessProbe: PROBE, livenessProbe: PROBE, ...container }];
  return manifest("Deployment", {
    ...spec,
    template: { metadata: { labels: { app: "web" } }, spec: { containers, ...pod } },
  });
}

const adapt = (manifests) => withoutReadinessDelays(manifests, (image) => image !== "real");
const containerOf = ({ object }) => object.spec.template.spec.containers[0];
const budget = (spec, app = "web") =>
  manifest("PodDisruptionBudget", { selector: { matchLabels: { app } }, ...spec });
const BUDGET = budget({ maxUnavailable: 1 });
const delayed = (initialDelaySeconds) => ({ container: { readinessProbe: { initialDelaySeconds } } });
const losing = (maxUnavailable) => ({ replicas: 3, strategy: { rollingUpdate: { maxUnavailable } } });

test("only the readiness probe loses its delay, and only in a copy", () => {
  const written = web();
  const { readinessProbe, livenessProbe } = JSON.parse(JSON.stringify(containerOf(adapt([written])[0])));
  expect([readinessProbe, livenessProbe]).toEqual([{ tcpSocket: { port: 80 } }, PROBE]);
  expect(containerOf(written).readinessProbe.initialDelaySeconds).toBe(20);
});

test.each([
  ["goes beside a real init container", [web({ pod: { initContainers: [REAL] } })], false],
  ["goes if a rollout keeps a pod", [web(losing(1)), BUDGET], false],
  ["goes if a budget wants a pod", [web({ replicas: 3 }), budget({ minAvailable: "10%" })], false],
  ["stays if a drain may evict several pods at once", [web({ replicas: 3 })], true],
  ["stays if its budget lets them all go", [web({ replicas: 3 }), budget({ maxUnavailable: "90%" })], true],
  ["stays if the budget is another's", [web({ replicas: 3 }), budget({ maxUnavailable: 1 }, "db")], true],
  ["stays if it is over a minute", [web(delayed(61))], true],
  ["stays near the progress deadline", [web({ progressDeadlineSeconds: 30 })], true],
  ["stays under a quota", [web(), manifest("ResourceQuota", {})], true],
  ["stays in a DaemonSet", [{ ...web(), resource: { kind: "DaemonSet" } }], true],
  ["stays in a StatefulSet", [{ ...web(), resource: { kind: "StatefulSet" } }], true],
  ["stays if a rollout may keep none", [web(losing("100%")), BUDGET], true],
  [
    "stays if an HPA may leave only one pod",
    [web(losing(1)), BUDGET, manifest("HorizontalPodAutoscaler", {})],
    true,
  ],
  ["stays for a real program", [web({ container: REAL })], true],
  [
    "stays beside a real sidecar",
    [web({ pod: { initContainers: [{ ...REAL, restartPolicy: "Always" }] } })],
    true,
  ],
  ["stays beside a real Job", [web(), manifest("Job", { template: { spec: { containers: [REAL] } } })], true],
  [
    "stays beside any profile",
    [web(), web({ container: { env: [{ name: "KUBEDRILL_LIVENESS_NEEDS" }] } })],
    true,
  ],
  [
    "stays if the API server would refuse it",
    [web({ container: { readinessProbe: { initialDelaySeconds: -1 } } })],
    true,
  ],
  [
    "stays in a manifest with no pods",
    [manifest("Deployment", { template: { spec: { containers: "none" } } })],
    true,
  ],
])("the delay %s", (_, manifests, stays) => {
  expect(adapt(manifests)[0] === manifests[0]).toBe(stays);
});
