import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { LONG_TEST_ISOLATIONS, useCluster } from "../support/cluster.ts";
import { conditionOf, deployment, isLive, isReady, nameOf, onNode, service } from "../support/objects.ts";
import { readyPods, routedTo, SPARINGLY, waitFor } from "../support/wait.ts";

const SPEED = 30;

/** The inodes of the sockets that a process holds open. */
function socketInodesOf(pid) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return /^socket:\[(\d+)\]$/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [];
    } catch (error) {
      // The descriptor was closed after it was listed.
      if (error.code === "ENOENT") return [];
      throw error;
    }
  });
}

/** A process's TCP sockets, as `{ local, peer, inode }`. */
function socketsOf(pid) {
  const inodes = socketInodesOf(pid);
  const rows = readFileSync(`/proc/${pid}/net/tcp`, "latin1").trim().split("\n");
  return rows
    .map((row) => row.trim().split(/ +/))
    .map((fields) => ({ local: fields[1], peer: fields[2], inode: fields[9] }))
    .filter(({ inode }) => inodes.includes(inode));
}

/** The inodes of the server's ends of its connections from a client. */
function connectionsFrom(client, server) {
  const clientEnds = socketsOf(client.pid);
  return socketsOf(server.pid)
    .filter(({ local, peer }) => clientEnds.some((end) => end.local === peer && end.peer === local))
    .map(({ inode }) => inode);
}

describe.each(LONG_TEST_ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, speed: SPEED });

  test("a killed node goes NotReady, loses its pods after their toleration, and comes back", async () => {
    await cluster.apply("node-loss", deployment("web"), service("web"));
    const onKilledNode = (await readyPods(cluster, "node-loss", 3)).find(
      (pod) => pod.spec.nodeName === "node-2",
    );
    const apiServer = await cluster.component("api-server");
    const connections = connectionsFrom(await cluster.component("node-agent/node-2"), apiServer);
    expect(connections).not.toEqual([]);

    await cluster.kubedrill("kill", "node/node-2");
    const taint = await waitFor("the NoExecute taint", async () =>
      (await cluster.api.get("nodes", "node-2")).spec.taints?.find(({ effect }) => effect === "NoExecute"),
    );
    expect(taint.key).toBe("node.kubernetes.io/unreachable");
    expect(await cluster.kubectl("get", "node", "node-2")).toContain("NotReady");

    const survivors = await waitFor("three ready pods on other nodes", async () => {
      const ready = (await cluster.api.list("pods", "node-loss")).filter(isReady);
      return ready.length === 3 && ready.every((pod) => pod.spec.nodeName !== "node-2") && ready;
    });
    const evicted = await cluster.api.get("pods", nameOf(onKilledNode), "node-loss");
    expect(isLive(evicted)).toBe(false);
    const evictedAt = conditionOf(evicted, "DisruptionTarget").lastTransitionTime;
    // Both stamps are cut to whole seconds.
    expect(Date.parse(evictedAt) - Date.parse(taint.timeAdded)).toBeGreaterThanOrEqual(
      300_000 / SPEED - 1000,
    );
    await routedTo(cluster, "node-loss", survivors);
    const result = await cluster.load("node-loss", "svc/web", { rate: 50, duration: "1s" });
    expect(result).toMatchObject({ ok: 50, failed: 0 });

    await cluster.kubedrill("start", "node/node-2");
    await cluster.kubectl("wait", "node/node-2", "--for=condition=Ready", "--timeout=60s");
    expect((await readyPods(cluster, "node-loss", 3)).map(nameOf)).toEqual(survivors.map(nameOf));
    await waitFor(
      "the taints to go",
      async () => !(await cluster.api.get("nodes", "node-2")).spec.taints?.length,
    );
    await waitFor(
      "the API server to close the dead node's connections",
      () => !socketInodesOf(apiServer.pid).some((inode) => connections.includes(inode)),
    );
    await cluster.kubectl("delete", "namespace", "node-loss");
  });

  test.concurrent.each(["controllers", "scheduler", "hpa"])("the standby of %s takes over", async (group) => {
    const first = await cluster.leaderOf(group);
    await cluster.kubedrill("kill", `${group}/leader`);
    expect(await waitFor("a new leader", () => cluster.leaderOf(group), SPARINGLY)).not.toBe(first);

    await cluster.apply(`after-${group}`, deployment("web", { replicas: 1 }));
    await readyPods(cluster, `after-${group}`, 1);
    await cluster.kubedrill("start", group);
    expect(await cluster.component(first)).toMatchObject({ state: "running", leader: false });
  });

  test("without controllers nothing is repaired and status goes stale; with them the gap closes", async () => {
    const staleSeconds = async () => {
      const samples = await cluster.metric("kubedrill_stale_status_seconds");
      return Math.max(
        0,
        ...samples.filter(({ labels }) => labels.namespace === "outage").map(({ value }) => value),
      );
    };
    await cluster.apply("outage", deployment("web"));
    const [victim] = await readyPods(cluster, "outage", 3);
    await cluster.kubectl("rollout", "status", "-n", "outage", "deploy/web");
    await waitFor("status to be fresh", async () => (await staleSeconds()) === 0);
    const everSeen = new Set();
    const stop = await cluster.api.follow("pods", "outage", (pods) =>
      pods.forEach((pod) => everSeen.add(nameOf(pod))),
    );

    await cluster.kubedrill("kill", "controllers");
    await cluster.kubectl("delete", "pod", "-n", "outage", nameOf(victim));
    await waitFor("staleness to climb", async () => (await staleSeconds()) > 3, { intervalMs: 500 });
    expect(await cluster.api.list("pods", "outage")).toHaveLength(2);
    expect((await cluster.api.get("deployments", "web", "outage")).status.readyReplicas).toBe(3);

    await cluster.kubedrill("start", "controllers");
    await readyPods(cluster, "outage", 3);
    await waitFor("the gap to close", async () => (await staleSeconds()) === 0);
    stop();
    expect(everSeen.size).toBe(4);
    const lags = await cluster.metric("kubedrill_reconcile_lag_seconds_count");
    expect(lags.find(({ labels }) => labels.controller === "replicaset").value).toBeGreaterThan(0);
  });

  test.each(["etcd-store", "api-server", "nats", "proxy", "node-agent/node-1"])(
    "pods outlive %s, and the cluster works again once it is back",
    async (target) => {
      const namespace = `without-${target.replace("/", "-")}`;
      const podSpec = onNode("node-1");
      await cluster.apply(namespace, deployment("web", { replicas: 1, podSpec }), service("web"));
      const [before] = await readyPods(cluster, namespace, 1);

      await cluster.kubedrill("kill", target);
      expect(await cluster.component(target)).toMatchObject({ state: "killed", pid: null });
      await cluster.kubedrill("start", target);

      await waitFor("a write to land", () =>
        cluster.kubectl("scale", "-n", namespace, "deploy/web", "--replicas=2"),
      );
      const after = (await readyPods(cluster, namespace, 2)).find((pod) => nameOf(pod) === nameOf(before));
      expect(after.status.containerStatuses[0].containerID).toBe(
        before.status.containerStatuses[0].containerID,
      );
      await waitFor("the Service to reach both", async () => {
        const { requestsByPod } = await cluster.load(namespace, "svc/web", { rate: 100, duration: "300ms" });
        return Object.keys(requestsByPod).length === 2;
      });
      await cluster.kubectl("delete", "namespace", namespace, "--wait=false");
    },
  );
});
