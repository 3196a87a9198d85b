import { describe, expect, onTestFinished, test } from "vitest";
import { LONG_TEST_ISOLATIONS, useCluster } from "../support/cluster.ts";
import {
  conditionOf,
  deployment,
  envOf,
  httpProbe,
  nameOf,
  onNode,
  pod,
  service,
  webContainer,
} from "../support/objects.ts";
import { nodeReadyIs, readyPods, routedTo, SPARINGLY, waitFor } from "../support/wait.ts";

describe.each(LONG_TEST_ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, speed: 10 });

  const restartsOf = async (namespace, name) =>
    (await cluster.api.get("pods", name, namespace)).status.containerStatuses[0].restartCount;
  const failuresOf = async (namespace) =>
    (await cluster.load(namespace, "svc/web", { rate: 10, duration: "200ms" }, "--timeout", "1s"))
      .failuresByCause;

  test.concurrent("a partitioned node drops packets, and goes on probing its pods", async ({ expect }) => {
    const container = webContainer({
      startupProbe: httpProbe("/alive", { failureThreshold: 60 }),
      livenessProbe: httpProbe("/alive", { failureThreshold: 2 }),
    });
    const unready = { publishNotReadyAddresses: true };
    await cluster.apply("cut", pod("web", container, onNode("node-2")), service("web", unready));
    await routedTo(cluster, "cut", await readyPods(cluster, "cut", 1));

    await cluster.kubedrill("partition", "zone/zone-b");
    expect(await failuresOf("cut")).toEqual({ timeout: 2 });
    expect(await cluster.kubedrill("status")).toMatch(/node-agent\/node-2 .*running, partitioned/);
    await cluster.kubedrill("inject", "pod/web", "hang", "-n", "cut");
    await waitFor("the agent to restart the hung container", async () =>
      (await cluster.metric("kubedrill_container_exits_total")).some(
        ({ labels }) => labels.component === "container-runtime/node-2",
      ),
    );
    await nodeReadyIs(cluster, "node-2", "Unknown");
    expect(await restartsOf("cut", "web")).toBe(0);

    await cluster.kubedrill("heal", "node/node-2");
    await nodeReadyIs(cluster, "node-2", "True");
    await readyPods(cluster, "cut", 1);
    await waitFor("the restart to be reported", async () => (await restartsOf("cut", "web")) === 1);
    expect(await failuresOf("cut")).toEqual({});
  });

  test.concurrent(
    "a paused node wakes by itself when its time is up, with its pods as they were",
    async ({ expect }) => {
      await cluster.apply("frozen", pod("web", webContainer(), onNode("node-3")), service("web"));
      await readyPods(cluster, "frozen", 1);

      await cluster.kubedrill("pause", "node/node-3", "--for", "12s");
      await nodeReadyIs(cluster, "node-3", "Unknown");
      await nodeReadyIs(cluster, "node-3", "True");
      await readyPods(cluster, "frozen", 1);
      expect(await restartsOf("frozen", "web")).toBe(0);
      const { faults } = await cluster.status();
      expect(faults.filter(({ target }) => target === "node/node-3").map(({ verb }) => verb)).toEqual([
        "pause",
        "resume",
      ]);
    },
  );

  test.concurrent("a hung pod stays hung under a CPU limit, until it is cleared", async ({ expect }) => {
    const container = webContainer({
      env: envOf({ KUBEDRILL_BURN: true }),
      resources: { limits: { cpu: "100m" } },
      readinessProbe: httpProbe("/ready", { timeoutSeconds: 2, failureThreshold: 2 }),
    });
    await cluster.apply("hung", pod("web", container, onNode("node-1")));
    await readyPods(cluster, "hung", 1);

    await cluster.kubedrill("inject", "pod/web", "hang", "-n", "hung");
    await cluster.kubectl("wait", "-n", "hung", "pod/web", "--for=condition=Ready=false");
    await cluster.kubedrill("inject", "pod/web", "clear", "-n", "hung");
    await readyPods(cluster, "hung", 1);
    expect(await restartsOf("hung", "web")).toBe(0);
    await cluster.kubectl("delete", "namespace", "hung");
  });

  test.concurrent("faults go into as many of a Deployment's pods as asked", async ({ expect }) => {
    await cluster.apply("some", deployment("web", { replicas: 2, podSpec: onNode("node-1") }));
    const [first, second] = (await readyPods(cluster, "some", 2)).map(nameOf);

    expect(await cluster.kubedrill("inject", "deploy/web", "unready", "--count", 1, "-n", "some")).toContain(
      first,
    );
    await cluster.kubectl("wait", "-n", "some", `pod/${first}`, "--for=condition=Ready=false");
    await cluster.kubedrill("inject", `pod/${second}`, "crash", "-n", "some");
    await waitFor("the crash to be counted", async () => (await restartsOf("some", second)) === 1);
    expect(await restartsOf("some", first)).toBe(0);
  });

  test("a delayed API server holds a user's requests until it is healed, but not kubedrill's own", async () => {
    const create = (name, ...flags) => cluster.tryKubectl("create", "namespace", name, ...flags);
    await cluster.kubedrill("delay", "api-server", "60s");
    let isAnswered = false;
    const patient = create("patient").finally(() => (isAnswered = true));
    expect((await create("impatient", "--request-timeout=300ms")).code).toBe(1);
    expect(await cluster.kubedrill("why", "node/node-1")).toContain("The api-server is delayed");
    expect(isAnswered).toBe(false);

    await cluster.kubedrill("heal", "api-server");
    expect((await patient).code).toBe(0);
    expect(await cluster.api.get("namespaces", "impatient")).toBeUndefined();
  });
});

describe("the control plane", () => {
  const cluster = useCluster({ nodes: 1, speed: 10 });

  test("a frozen leader is replaced, repeats none of the work, and comes back as a standby", async () => {
    await cluster.apply("takeover", deployment("web", { replicas: 1 }));
    await readyPods(cluster, "takeover", 1);
    const frozen = await cluster.leaderOf("controllers");
    await cluster.kubedrill("pause", "controllers/leader");

    // The frozen leader may act on this change when it wakes, before it sees the pods that the standby made.
    await cluster.kubectl("scale", "-n", "takeover", "deploy/web", "--replicas=3");
    await readyPods(cluster, "takeover", 3);
    expect(await cluster.leaderOf("controllers")).not.toBe(frozen);
    const everSeen = new Set();
    const stop = await cluster.api.follow("pods", "takeover", (pods) =>
      pods.forEach((one) => everSeen.add(nameOf(one))),
    );

    await cluster.kubedrill("resume", "controllers/leader");
    const isBack = ({ restarts, state, leader }) => restarts === 1 && state === "running" && !leader;
    await waitFor(
      "it to come back as a standby",
      async () => isBack(await cluster.component(frozen)),
      SPARINGLY,
    );
    stop();
    expect(everSeen.size).toBe(3);
  });

  // After a standby has done the work, it is a race whether the old leader tries any write. So this test
  // takes the Lease itself, at speed 1, where a leader works on for 2 s before it learns of that.
  test("a frozen leader that wakes after losing its Lease has its writes refused", async () => {
    const setHolder = (holderIdentity) => {
      const patch = JSON.stringify({ spec: { holderIdentity } });
      return cluster.kubectl("patch", "-n", "kube-system", "lease/kube-controller-manager", "-p", patch);
    };
    const createsAnswered = async (code) => {
      const samples = await cluster.metric("apiserver_request_total");
      const isCreate = ({ labels }) => labels.resource === "replicasets" && labels.verb === "POST";
      return samples.filter(isCreate).find(({ labels }) => labels.code === code)?.value ?? 0;
    };
    const replicaSets = () => cluster.api.list("replicaSets", "fence");
    await cluster.apply("fence");
    const refusedBefore = await createsAnswered("409");
    await cluster.kubedrill("speed", 1);
    onTestFinished(() => cluster.kubedrill("speed", 10));

    await cluster.kubedrill("pause", "controllers/leader");
    await Promise.all([
      setHolder("someone-else"),
      cluster.apply("fence", deployment("web", { replicas: 1 })),
    ]);
    await cluster.kubedrill("resume", "controllers/leader");
    await waitFor(
      "the old leader to try to create a ReplicaSet",
      async () => (await createsAnswered("409")) > refusedBefore || (await replicaSets()).length > 0,
    );
    expect(await replicaSets()).toEqual([]);

    await setHolder("");
    await readyPods(cluster, "fence", 1);
    expect(await replicaSets()).toHaveLength(1);
  });

  test("a rollout converges while most of the feed is lost and calls are slow", async () => {
    await cluster.kubedrill("drop", "nats", "70%");
    await cluster.kubedrill("delay", "scheduler", "1100ms");
    await cluster.apply("lossy", deployment("web"));
    for (const ready of await readyPods(cluster, "lossy", 3)) {
      const boundAt = conditionOf(ready, "PodScheduled").lastTransitionTime;
      expect(Date.parse(boundAt)).toBeGreaterThan(Date.parse(ready.metadata.creationTimestamp));
    }
    expect(await cluster.kubedrill("status")).toMatch(/scheduler\/1 .*delay 1.1s, drop 70%/);
    expect(await cluster.kubedrill("heal", "nats")).toContain("Healed");
    expect(await cluster.kubedrill("heal", "scheduler")).toContain("nothing to heal");
  });

  test("a fault's timer does not undo a later fault", async () => {
    await cluster.kubedrill("kill", "proxy", "--for", "4s");
    await cluster.kubedrill("start", "proxy");
    await cluster.kubedrill("kill", "proxy");
    await cluster.kubedrill("pause", "hpa", "--for", "4s");
    await waitFor(
      "the later timer",
      async () => !(await cluster.kubedrill("status")).includes("paused"),
      SPARINGLY,
    );
    expect(await cluster.kubedrill("status")).toMatch(/proxy +- +killed/);
  });

  test.each([
    [["partition", "api-server"], "only a node, a zone, pods or dns can be partitioned"],
    [["delay", "etcd-store", "1s"], "makes no API calls"],
    [["drop", "nats", "0.3"], "a percentage"],
    [["inject", "svc/web", "hang"], "must be pod/NAME"],
    [["inject", "deploy/none", "hang"], '"none" not found'],
    [["inject", "deploy/web", "slow", "soon"], "slow takes a duration"],
  ])("%j names its mistake", async (args, message) => {
    expect(await cluster.tryKubedrill(...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});
