// Workloads whose behaviour shows only with real programs: DNS, files, exit codes and a full disk.
import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, IDLE, isLive, isReady, nameOf, service, shellContainer } from "../support/objects.ts";
import { Space, until } from "../support/space.ts";
import { gone, none, readyPods, waitFor } from "../support/wait.ts";
import { listed, statesDuring, statusIs, workload } from "./workload.ts";

const cluster = useCluster({ speed: 10, nodes: [{ name: "tight", disk: "20Mi" }, { name: "spare" }] });
const spaceOf = (...objects) => Space.of(cluster, ...objects);
const ready = (space, count) => readyPods(cluster, space.name, count);

describe.concurrent("on healthy nodes", () => {
  test("a StatefulSet starts in order, and its pods find each other by name", async () => {
    const find = `${until("getent hosts db-0.peers")}; ${IDLE}`;
    const container = shellContainer(`if [ $HOSTNAME = db-0 ]; then ${IDLE}; else ${find}; fi`);
    const space = await spaceOf(service("peers", { clusterIP: "None", selector: { app: "db" }, ports: [] }));
    const states = await statesDuring(space, async () => {
      await space.apply(workload("StatefulSet", "db", { container, replicas: 3, serviceName: "peers" }));
      await ready(space, 3);
    });
    expect(states.filter((pods) => !pods.slice(0, -1).every(isReady))).toEqual([]);
    const { status } = await space.get("pods", "db-0");
    expect(await space.logWith("db-2", status.podIP)).toContain(`db-0.peers.${space.name}.svc.cluster.local`);
  });

  test("a StatefulSet gives a replaced pod its data, and deletes claims as its policy says", async () => {
    const script = `echo x >>/data/starts; echo "start $(wc -l </data/starts) of $HOSTNAME"; ${IDLE}`;
    const container = shellContainer(script, { volumeMounts: [{ name: "data", mountPath: "/data" }] });
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
    const space = await spaceOf(
      workload("StatefulSet", "db", {
        container,
        replicas: 2,
        podManagementPolicy: "Parallel",
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
        persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete", whenDeleted: "Delete" },
      }),
    );
    await space.logWith("db-0", "start 1 of db-0");
    await space.kubectl("delete", "pod/db-0", "--wait=false");
    await space.logWith("db-0", "start 2 of db-0");

    await space.kubectl("scale", "sts/db", "--replicas=1");
    await gone(cluster, "persistentVolumeClaims", "data-db-1", space.name);
    expect((await listed(space, "persistentVolumeClaims")).filter(isLive).map(nameOf)).toEqual(["data-db-0"]);
    await space.kubectl("delete", "sts/db");
    await none(cluster, "persistentVolumeClaims", space.name);
  });

  test("a Job gives each pod its index, and retries only the one that fails", async () => {
    const spec = { completionMode: "Indexed", completions: 3, parallelism: 2, backoffLimitPerIndex: 1 };
    const containers = [shellContainer("[ $JOB_COMPLETION_INDEX != 1 ]")];
    const template = { spec: { restartPolicy: "Never", containers } };
    const space = await spaceOf({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "work" },
      spec: { ...spec, template },
    });
    const { status } = await statusIs(space, "jobs", "work", (each) =>
      conditionOf({ status: each }, "Failed"),
    );
    expect(status).toMatchObject({ succeeded: 2, failed: 2, completedIndexes: "0,2", failedIndexes: "1" });
    await space.event("work", "FailedIndexes");
  });

  test("a Deployment's container that exits is restarted in the same pod", async () => {
    const space = await spaceOf(
      workload("Deployment", "web", { replicas: 1, container: shellContainer(IDLE) }),
    );
    const name = nameOf((await ready(space, 1))[0]);
    await cluster.kubedrill("inject", `pod/${name}`, "crash", "-n", space.name);
    const { lastState } = await space.container(
      name,
      ({ restartCount, ready: up }) => restartCount === 1 && up,
    );
    expect(lastState.terminated.exitCode).toBe(137);
    expect((await ready(space, 1)).map(nameOf)).toEqual([name]);
  });
});

test("a node short of disk evicts a pod despite its budget, and the replacement goes elsewhere", async () => {
  const container = shellContainer(IDLE, { volumeMounts: [{ name: "cache", mountPath: "/cache" }] });
  const podSpec = { volumes: [{ name: "cache", emptyDir: {} }] };
  await cluster.kubectl("cordon", "spare");
  const space = await Space.of(cluster, workload("Deployment", "web", { container, podSpec }));
  await space.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1");
  const name = nameOf((await readyPods(cluster, space.name, 1))[0]);
  const budget = await statusIs(
    space,
    "podDisruptionBudgets",
    "web",
    ({ currentHealthy }) => currentHealthy === 1,
  );
  expect(budget.status.disruptionsAllowed).toBe(0);
  await cluster.kubectl("uncordon", "spare");

  // The eviction may end the command before it returns.
  await cluster.tryKubectl(
    "exec",
    "-n",
    space.name,
    name,
    "--",
    "dd",
    "if=/dev/urandom",
    "of=/cache/data",
    "bs=1M",
    "count=19",
  );
  expect((await space.finished(name)).status.conditions).toContainEqual(
    expect.objectContaining({
      type: "DisruptionTarget",
      message: expect.stringContaining("low on resource"),
    }),
  );
  const successor = await waitFor("a replacement", async () => (await listed(space, "pods")).find(isReady));
  expect(successor.spec.nodeName).toBe("spare");
});
