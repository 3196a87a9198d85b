import { expect, test } from "vitest";
import { serviceAccounts } from "#kube/resources";
import { container, named, TestNode } from "../agent.fixtures.ts";

const spec = (serviceAccountName = "default") => ({
  serviceAccountName,
  containers: [container("app", { volumeMounts: [{ name: "v", mountPath: "/v" }] })],
  volumes: [
    {
      name: "v",
      projected: {
        sources: [{ serviceAccountToken: { path: "token", audience: "vault", expirationSeconds: 600 } }],
      },
    },
  ],
});

function claimsIn(node) {
  const { token } = node.runtime.volumes.get(`${node.pod.metadata.uid}/v`);
  return token && JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());
}

test("a token is bound to its pod, and renewed at four fifths of its life", async () => {
  const node = await TestNode.running(spec());
  const first = claimsIn(node);
  expect(first).toMatchObject({
    aud: ["vault"],
    exp: first.iat + 600,
    "kubernetes.io": { pod: { name: "web", uid: node.pod.metadata.uid }, node: { name: "node-1" } },
  });
  await node.wait(475);
  expect(claimsIn(node)).toEqual(first);
  await node.wait(100);
  expect(claimsIn(node).iat).toBe(first.iat + 480);
});

test("a pod keeps its token while the API server is down, and gets a new one afterwards", async () => {
  const node = await TestNode.running(spec());
  const first = claimsIn(node);
  await node.wait(470);
  node.cluster.component("api-server").kill();
  await node.wait(40);
  expect(claimsIn(node)).toEqual(first);
  await node.cluster.run(node.cluster.component("api-server").start());
  await node.wait(155);
  expect(claimsIn(node).iat).toBeGreaterThan(first.iat + 500);
});

test("a pod whose account has gone waits for it", async () => {
  const node = await TestNode.start();
  const account = { metadata: named("app"), automountServiceAccountToken: false };
  await node.create(serviceAccounts, account);
  node.agentComponent.kill();
  await node.add(spec("app"));
  await node.cluster.run(node.api.delete(serviceAccounts, named("app")));
  await node.startAgent();
  await node.wait(5);
  expect(node.events).toEqual([
    'FailedMount: MountVolume.SetUp failed for volume "v" : failed to fetch token: serviceaccounts "app" not found',
  ]);
  await node.create(serviceAccounts, account);
  await node.wait(20);
  expect(node.pod.status.phase).toBe("Running");
});
