import { describe, expect, onTestFinished, test } from "vitest";
import { nsenterFlags } from "#host/nsenter";
import { provideTool } from "#toolbox/provide";
import { apiClient, pathOf } from "../support/api.ts";
import { TestCluster, useCluster } from "../support/cluster.ts";
import { execScript } from "../support/exec.ts";
import { member, nameOf, scriptedContainer } from "../support/objects.ts";
import { run } from "../support/programs.ts";
import { gone, readyPods } from "../support/wait.ts";
import { callFromHost, clientPod, outcomesFrom, serverPod, serviceOf } from "./callers.ts";

const PATIENTLY = { timeout: 60_000, interval: 300 };
const BURST = { rate: "100", duration: "600ms" };
const podsIn = (outcomes) => outcomes.map((outcome) => outcome.replace(/ [\d.]+$/, ""));

describe("with kernel rules", () => {
  const cluster = useCluster({ nodes: 2, hollowNodes: 1 });
  const reached = (namespace, from, ...target) =>
    outcomesFrom(cluster, namespace, from, ...target).then(podsIn);
  const clusterIpOf = async (namespace) =>
    (await cluster.api.get("services", "web", namespace)).spec.clusterIP;

  test("a node that is cut off keeps stale rules, and a node that joins gets all of them", async () => {
    const NS = "stale";
    await cluster.apply(
      NS,
      serviceOf("old", "web"),
      serverPod("old", "old", "node-2"),
      serverPod("new", "new", "node-2"),
      clientPod("client", "node-1"),
    );
    await readyPods(cluster, NS, 3);
    const ip = await clusterIpOf(NS);
    await expect.poll(() => reached(NS, "old", ip), PATIENTLY).toEqual(["old"]);
    // `exec` cannot reach a node that is cut off, so the calls are made in the node's own network namespace.
    const { pid } = await cluster.component("node-agent/node-2");
    const enter = [
      ...nsenterFlags(pid, ["user", "net"]),
      "--preserve-credentials",
      await provideTool("busybox"),
    ];
    const fromNode = async () =>
      podsIn([
        (await run("nsenter", [...enter, "wget", "-Y", "off", "-qO-", `${ip}/cgi-bin/who`])).split(" ")[0],
      ]);

    await cluster.kubedrill("partition", "node/node-2");
    await cluster.apply(NS, serviceOf("new", "web"));
    const routed = async () =>
      Object.keys((await cluster.load(NS, "svc/web", BURST, "--timeout", "200ms")).requestsByPod);
    await expect.poll(routed, PATIENTLY).toEqual(["new"]);
    expect(await fromNode()).toEqual(["old"]);
    await cluster.kubedrill("heal", "node/node-2");
    await expect.poll(fromNode, PATIENTLY).toEqual(["new"]);

    await cluster.kubedrill("node", "add", "late");
    await cluster.apply(NS, clientPod("newcomer", "late"));
    await readyPods(cluster, NS, 4);
    expect(await reached(NS, "newcomer", ip)).toEqual(["new"]);
  });

  test("load follows a change that is made while the proxy restarts, and affinity outlasts the restart", async () => {
    const NS = "restart";
    const pods = ["a", "b", "c", "d"].map((name) => serverPod("web", name, "node-1"));
    await cluster.apply(
      NS,
      serviceOf("web", "web", { sessionAffinity: "ClientIP" }),
      serviceOf("none", "moved"),
      ...pods,
    );
    await readyPods(cluster, NS, 4);
    await expect
      .poll(async () => (await cluster.load(NS, "svc/web:80/ready", BURST)).failed, PATIENTLY)
      .toBe(0);
    const ip = await clusterIpOf(NS);
    const choices = () => Promise.all(pods.map((pod) => reached(NS, nameOf(pod), ip, 80, 3)));
    const before = await choices();

    await cluster.kubedrill("kill", "proxy");
    const load = cluster.load(NS, "svc/moved:80/ready", { rate: "20", duration: "15s" });
    await cluster.apply(NS, serviceOf("web", "moved"));
    await cluster.kubedrill("start", "proxy");
    await expect.poll(() => reached(NS, "a", "moved"), PATIENTLY).not.toEqual(["refused"]);
    expect(await choices()).toEqual(before);
    const { ok, failuresByCause } = await load;
    expect(ok).toBeGreaterThan(0);
    expect(Object.keys(failuresByCause).filter((cause) => cause !== "no-endpoint")).toEqual([]);
  });

  test("a reset reaches the client, and so does the end of a hostPort", async () => {
    const NS = "reset";
    const mapped = serverPod("mapped", "mapped", "node-1", {
      ports: [{ containerPort: 8080, hostPort: 7080 }],
    });
    // A program that exits with bytes unread resets its connection.
    const rude = member(
      "web",
      "rude",
      {
        name: "app",
        image: "busybox",
        command: ["busybox", "nc", "-ll", "-p", "8080", "-e", "sleep", "1"],
        ports: [{ name: "http", containerPort: 8080 }],
      },
      { nodeName: "node-1" },
    );
    await cluster.apply(NS, serviceOf("web", "web"), rude, mapped, clientPod("client", "node-2"));
    await readyPods(cluster, NS, 3);
    const fetchIt = () => execScript(cluster.kubeconfig, NS, "client", "busybox wget -qO- web");
    await expect.poll(fetchIt, PATIENTLY).toContain("Connection reset by peer");
    expect((await cluster.load(NS, "svc/web", BURST)).failuresByCause).toEqual({ reset: 60 });

    expect(await reached(NS, "client", "10.200.0.11", 7080)).toEqual(["mapped"]);
    await cluster.api.send(pathOf("pods", NS, "mapped"), { method: "DELETE" });
    await gone(cluster, "pods", "mapped", NS);
    expect(await reached(NS, "client", "10.200.0.11", 7080)).toEqual(["refused"]);
  });

  test("a hollow pod takes its share of the connections, and answers none", async () => {
    const NS = "hollow";
    const hollow = member(
      "web",
      "hollow",
      scriptedContainer({}, { ports: [{ name: "http", containerPort: 8080 }] }),
      { nodeName: "hollow-1" },
    );
    await cluster.apply(NS, serviceOf("web", "web"), hollow, serverPod("web", "real", "node-1"));
    await readyPods(cluster, NS, 2);
    const load = () => cluster.load(NS, "svc/web:80/ready", BURST);
    await expect
      .poll(async () => Object.keys((await load()).requestsByPod).sort(), PATIENTLY)
      .toEqual(["hollow", "real"]);
    const { failuresByCause, requestsByPod } = await load();
    expect(failuresByCause).toEqual({ hollow: requestsByPod.hollow });
    const seen = new Set();
    await expect
      .poll(
        async () => [...(await reached(NS, "real", "web")).reduce((all, each) => all.add(each), seen)].sort(),
        PATIENTLY,
      )
      .toEqual(["real", "refused"]);
  });
});

test("where nftables does not work, the proxy carries Services, and the user is told", async () => {
  const NS = "fallback";
  const cluster = new TestCluster();
  cluster.env.KUBEDRILL_NFT = "/bin/false";
  onTestFinished(() => cluster.dispose());
  const { stderr } = await cluster.tryKubedrill("up", "--nodes", "1", "--isolation", "namespaces");
  expect(stderr).toContain("Services go through a proxy process");
  cluster.api = apiClient(cluster.kubeconfig);
  expect((await cluster.status()).kernelRules).toBe(false);

  const local = serviceOf("web", "web", { type: "NodePort", externalTrafficPolicy: "Local" });
  const applied = await cluster.tryKubectl("apply", "--dry-run=server", "-f", "-", {
    input: JSON.stringify(local),
  });
  expect(applied.stderr).toContain("kubedrill ignores externalTrafficPolicy");
  const hostPort = { ports: [{ name: "http", containerPort: 8080, hostPort: 7080 }] };
  await cluster.apply(NS, local, serverPod("web", "one", "node-1", hostPort), clientPod("client", "node-1"));
  await readyPods(cluster, NS, 2);
  await expect.poll(() => outcomesFrom(cluster, NS, "client", "web"), PATIENTLY).toEqual(["one 10.200.0.1"]);
  expect(podsIn(await outcomesFrom(cluster, NS, "client", "10.200.0.11", 7080))).toEqual(["one"]);
  expect(await callFromHost({ host: "127.0.0.1", port: await cluster.hostPortOf(`${NS}/web:80`) })).toBe(
    "one 10.200.0.1",
  );
  expect((await cluster.load(NS, "svc/web:80/ready", BURST)).requestsByPod).toEqual({ one: 60 });
});
