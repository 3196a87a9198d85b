import { existsSync, readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { isSuspended } from "#host/process-identity";
import { ISOLATIONS, TestCluster } from "../support/cluster.ts";
import { deployment, nameOf } from "../support/objects.ts";
import { processTree, survivorsOf } from "../support/processes.ts";
import { readyPods, waitFor } from "../support/wait.ts";

function newCluster() {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  return cluster;
}

const pidsOf = async (cluster) =>
  Object.fromEntries(
    (await cluster.status()).components.flatMap(({ name, pid }) => (pid ? [[name, pid]] : [])),
  );

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  test("a second up changes nothing, and down leaves nothing", async () => {
    const cluster = newCluster();
    const first = await cluster.kubedrill("up", "--sample", "--isolation", isolation);
    expect(first).toContain(`export KUBECONFIG=${cluster.kubeconfig}\n`);
    expect(first.split("Three things to try:\n")[1].trim().split("\n")).toHaveLength(3);
    expect(await cluster.kubedrill("kubeconfig")).toBe(`${cluster.kubeconfig}\n`);
    expect(statSync(cluster.kubeconfig).mode & 0o077).toBe(0);
    expect(await cluster.kubedrill("kubectl", "get", "deploy", "-n", "demo")).toMatch(/web +3\/3/);

    const pids = await pidsOf(cluster);
    expect(await cluster.kubedrill("up", "--sample")).toContain("already up");
    const other = await cluster.tryKubedrill("up", "--nodes", "4");
    expect(other).toMatchObject({ code: 2, stderr: expect.stringContaining("other settings") });
    expect(other.stderr).toContain("`kubedrill down --keep`");

    process.kill(pids.supervisor, "SIGSTOP");
    await waitFor("the supervisor to stop", () => isSuspended({ pid: pids.supervisor }));
    for (const args of [["status"], ["up"], ["kubectl", "get", "pods"]]) {
      const stderr = expect.stringContaining(`resume it with \`kill -CONT ${pids.supervisor}\``);
      expect(await cluster.tryKubedrill(...args)).toMatchObject({ code: 2, stderr });
    }
    process.kill(pids.supervisor, "SIGCONT");
    expect(await pidsOf(cluster)).toEqual(pids);

    await cluster.load("demo", "svc/web", { rate: 10, duration: "100ms" });
    const logged = (await cluster.kubedrill("logs", "load", "-o", "json")).trim().split("\n");
    expect(logged.map((line) => JSON.parse(line).msg)).toEqual(["ready"]);

    const processes = processTree(pids.supervisor);
    expect(processes.map(({ pid }) => pid)).toEqual(expect.arrayContaining(Object.values(pids)));
    expect(await cluster.kubedrill("down")).toBe(
      "Cluster default is down. Its objects, node disks, settings and logs are erased.\n",
    );
    await waitFor("every process to end", () => survivorsOf(processes).length === 0);
    expect(readdirSync(cluster.home)).toEqual([]);
    expect(await cluster.kubedrill("down")).toContain("was not running");
  });

  test("kill -9 of the supervisor leaves no process, and the next up has every object", async () => {
    const cluster = newCluster();
    await cluster.up({ isolation, nodes: 1, speed: 10 });
    await cluster.apply("kept", deployment("web", { replicas: 2 }));
    const before = await readyPods(cluster, "kept", 2);

    const pids = await pidsOf(cluster);
    const processes = processTree(pids.supervisor);
    // A stopped process cannot notice anything, and must go all the same.
    for (const name of ["proxy", "container-runtime/node-1"]) process.kill(pids[name], "SIGSTOP");
    process.kill(pids.supervisor, "SIGKILL");
    await waitFor("every process to end", () => survivorsOf(processes).length === 0);
    expect((await cluster.tryKubedrill("status")).stderr).toContain("is not running");

    await cluster.up({ isolation, nodes: 1, speed: 10 });
    const after = await waitFor("the pods to run again", async () => {
      const pods = await readyPods(cluster, "kept", 2);
      return pods.every((pod) => pod.status.containerStatuses[0].restartCount === 1) && pods;
    });
    expect(after.map(nameOf)).toEqual(before.map(nameOf));

    // The cluster ends with its folder too.
    const second = processTree((await pidsOf(cluster)).supervisor);
    renameSync(dirname(cluster.kubeconfig), join(cluster.home, "moved"));
    await waitFor("every process to end", () => survivorsOf(second).length === 0);
  });
});

test("down --keep keeps the objects, the settings and the addresses", async () => {
  const cluster = newCluster();
  await cluster.up({ nodes: [{ name: "solo", cpu: "1500m", memory: "1Gi", labels: { disk: "ssd" } }] });
  await cluster.kubectl("create", "configmap", "note", "--from-literal=text=hello");
  const { urls } = await cluster.status();
  await cluster.kubedrill("down", "--keep");
  expect(existsSync(cluster.kubeconfig)).toBe(false);
  expect(await cluster.kubedrill("down")).toContain(
    "are kept. To erase them, run `kubedrill down --erase --name default`",
  );

  expect(await cluster.kubedrill("up")).toContain("up again, with 1 node,");
  expect((await cluster.status()).urls).toEqual(urls);
  expect(await cluster.kubectl("get", "configmap", "note", "-o", "jsonpath={.data.text}")).toBe("hello");
  const capacity = "jsonpath={.items[*].status.capacity['cpu','memory']}";
  expect(await cluster.kubectl("get", "nodes", "-l", "disk=ssd", "-o", capacity)).toBe("1500m 1Gi");

  await cluster.kubedrill("down", "--keep");
  expect(await cluster.kubedrill("down", "--erase", "--name", "default")).toContain("are erased");
  expect(existsSync(dirname(cluster.kubeconfig))).toBe(false);
});

test("two ups at once make one cluster", async () => {
  const cluster = newCluster();
  const outputs = await Promise.all([1, 2].map(() => cluster.kubedrill("up", "--nodes", "1")));
  expect(outputs.map((output) => output.includes("already up")).sort()).toEqual([false, true]);
});

test("a component that cannot start is named, and only the logs are left", async () => {
  const cluster = newCluster();
  const broken = join(cluster.home, "broken");
  writeFileSync(broken, "#!/bin/sh\necho 'nats-server: out of luck' >&2\nexit 3\n", { mode: 0o755 });
  cluster.env.KUBEDRILL_NATS_SERVER = broken;

  expect(await cluster.tryKubedrill("up")).toMatchObject({
    code: 2,
    stderr:
      "kubedrill: nats could not start: exit code 3 (nats-server: out of luck)\nRead its logs with `kubedrill logs`.\n",
  });
  expect(readdirSync(join(cluster.home, "default"))).toEqual(["logs"]);
  expect(await cluster.kubedrill("logs")).toContain("out of luck");
  await cluster.kubedrill("down");
  expect(readdirSync(cluster.home)).toEqual(["broken"]);
});
