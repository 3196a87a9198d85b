import { expect, test } from "vitest";
import { configMaps, serviceAccounts } from "#kube/resources";
import { samplesNamed } from "#telemetry/exposition";
import { container, exiting, named, probe, TestNode } from "../agent.fixtures.ts";

test("a hollow Node says that it is hollow, and so does its pod, which has no metrics", async () => {
  const node = await TestNode.running(
    { containers: [container("app", { livenessProbe: probe() })] },
    { hollow: true },
  );
  await node.wait(30);
  expect(node.object.status.nodeInfo).toMatchObject({
    osImage: "kubedrill (hollow)",
    containerRuntimeVersion: expect.stringMatching(/^hollow:\/\//),
  });
  expect(node.events).toContain(
    'Hollow: Image "app" is not run: the node is hollow, and a script takes its place',
  );
  expect(await node.agentComponent.metrics.metrics()).not.toMatch(/kubelet_node_name|prober_probe_total/);
});

/** What the API server was sent during a pod's whole life on a node. */
async function writesFor(spec, settings) {
  const node = await TestNode.start({ ...settings, readyDelayMs: 25 });
  await node.create(serviceAccounts, { metadata: named("app") });
  await node.create(configMaps, { metadata: named("kube-root-ca.crt"), data: { "ca.crt": "CA" } });
  await node.add({ serviceAccountName: "app", ...spec });
  await node.wait(20);
  await node.delete();
  await node.wait(5);
  const page = await node.cluster.component("api-server").metrics.metrics();
  return {
    requests: Object.fromEntries(
      samplesNamed(page, "apiserver_request_total")
        .filter(({ labels }) => ["pods", "events", "serviceaccounts"].includes(labels.resource))
        .map(({ labels, value }) => [`${labels.verb} ${labels.resource}/${labels.subresource}`, value]),
    ),
    versions: node.seen.map(({ status }) => [status.phase, status.conditions?.map((each) => each.status)]),
    events: node.allEvents.map(({ reason, count }) => [reason.replace("Hollow", "StandIn"), count]),
  };
}

test.each([
  ["a plain pod", {}],
  [
    "a pod with a probe",
    { containers: [container("app", { readinessProbe: probe(), ports: [{ containerPort: 80 }] })] },
  ],
  ["a pod with an init container", { initContainers: [container("init")] }],
  ["a pod that crashes", { containers: [container("app", exiting(1, 2))] }],
])("%s makes the same writes on a hollow node as on a real one", async (_name, spec) => {
  const real = await writesFor(spec, {});
  expect(real.requests["POST serviceaccounts/token"]).toBe(1);
  expect(await writesFor(spec, { hollow: true })).toEqual(real);
});
