// The real kube-controller-manager in the place of kubedrill's, with a service account for each of its controllers.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { pathOf } from "../support/api.ts";
import { useCluster } from "../support/cluster.ts";
import { claim, onNode } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { gone, objectWhen } from "../support/wait.ts";

const program = await provideTool("kube-controller-manager");
const cluster = useCluster({ nodes: [{ zone: "a" }, { zone: "a" }] });

test("a claim is provisioned, follows its pods, grows, and is erased", async () => {
  await cluster.kubedrill("kill", "controllers");
  await cluster.kubedrill("kill", "hpa");
  const flags = [
    "--secure-port=0",
    "--use-service-account-credentials",
    "--flex-volume-plugin-dir",
    cluster.home,
  ];
  const manager = spawn(program, ["--kubeconfig", cluster.kubeconfig, ...flags], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  manager.stderr.on("data", (chunk) => (log += chunk));
  onTestFinished(({ task }) => {
    manager.kill("SIGKILL");
    if (task.result?.state === "fail") console.error(log.replaceAll(/^I.*\n/gm, "").slice(-4000));
  });

  const space = await Space.of(cluster, claim("data"));
  const runOn = (node, script) =>
    space.run(
      node,
      script,
      { volumeMounts: [{ name: "v", mountPath: "/v" }] },
      {
        ...onNode(node),
        volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }],
      },
    );
  await objectWhen(cluster, "serviceAccounts", "default", space.name, () => true);
  await runOn("node-1", "echo kept > /v/file");
  expect(await runOn("node-2", "cat /v/file")).toEqual(["kept"]);

  const { volumeName } = (await space.get("persistentVolumeClaims", "data")).spec;
  await space.apply(claim("data", { resources: { requests: { storage: "9Gi" } } }));
  await objectWhen(
    cluster,
    "persistentVolumeClaims",
    "data",
    space.name,
    ({ status }) => status.capacity.storage === "9Gi",
  );

  const folder = join(cluster.home, "default", "volumes", volumeName);
  expect(existsSync(folder)).toBe(true);
  await cluster.api.send(pathOf("namespaces", "", space.name), { method: "DELETE" });
  await gone(cluster, "persistentVolumes", volumeName);
  expect(existsSync(folder)).toBe(false);
  expect(log).not.toMatch(/is forbidden: User/);
});
