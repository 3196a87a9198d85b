import { expect, test } from "vitest";
import { withoutReadinessDelays } from "./readiness-delay.ts";

const manifest = (kind, spec) => ({ resource: { kind }, object: { kind, spec } });
const PROBE = { tcpSocket: { port: 80 }, initialDelaySeconds: 20 };
const REAL = { image: "real" };

function web({ container, pod, ...spec } = {}) {
  const containers = [{ image: "web", readinessProbe: PROBE, livenessProbe: PROBE, ...container }];
  return manifest("Deployment", { ...spec, template: { spec: { containers, ...pod } } });
}

const adapt = (manifests) => withoutReadinessDelays(manifests, (image) => image !== "real");
const containerOf = ({ object }) => object.spec.template.spec.containers[0];
const losing = (maxUnavailable) => ({ replicas: 3, strategy: { rollingUpdate: { maxUnavailable } } });

test("only the readiness probe loses its delay, and only in a copy", () => {
  const written = web();
  const { readinessProbe, livenessProbe } = JSON.parse(JSON.stringify(containerOf(adapt([written])[0])));
  expect([readinessProbe, livenessProbe]).toEqual([{ tcpSocket: { port: 80 } }, PROBE]);
  expect(containerOf(written).readinessProbe.initialDelaySeconds).toBe(20);
});

test.each([
  ["goes beside a real init container", [web({ pod: { initContainers: [REAL] } })], false],
  ["goes if a rollout keeps a pod", [web(losing(1))], false],
  ["stays if a rollout may keep none", [web(losing("100%"))], true],
  ["stays if an HPA may leave only one pod", [web(losing(1)), manifest("HorizontalPodAutoscaler", {})], true],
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
