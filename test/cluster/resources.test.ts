import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, isReady, pod, shellContainer, webContainer } from "../support/objects.ts";
import { podWhen, SPARINGLY, waitFor } from "../support/wait.ts";

const REST = "while :; do sleep 1; done";
/** dd keeps its one block while it waits to write it. */
const holding = (mebibytes) => `dd if=/dev/zero bs=${mebibytes}M count=1 iflag=fullblock | sleep 1000`;
const writing = (path, mebibytes) => `dd if=/dev/urandom of=${path} bs=1M count=${mebibytes}; ${REST}`;
const scratch = (emptyDir = {}) => ({ volumes: [{ name: "scratch", emptyDir }] });
const MOUNTED = { volumeMounts: [{ name: "scratch", mountPath: "/scratch" }] };

describe.concurrent("resources", () => {
  const cluster = useCluster({
    speed: 20,
    nodes: [
      { name: "roomy", hugePages: { "2Mi": "8Mi" } },
      { name: "small", memory: "128Mi", evictionHard: { "memory.available": "64Mi" } },
      { name: "cramped", disk: "20Mi", inodes: 1000, evictionPressureTransitionPeriod: "2m" },
    ],
  });

  const failed = (namespace, name) =>
    podWhen(cluster, namespace, name, ({ status }) => status.phase === "Failed");
  const tainted = (node, pressure, wanted = true) =>
    waitFor(`${node}'s ${pressure} taint to be ${wanted}`, async () => {
      const { taints = [] } = (await cluster.api.get("nodes", node)).spec;
      return taints.some(({ key }) => key === `node.kubernetes.io/${pressure}`) === wanted;
    });

  test("kubectl resizes CPU with no restart and memory with one, unless it cannot fit", async () => {
    const size = (cpu, memory) => ({ requests: { cpu, memory }, limits: { cpu, memory } });
    const container = shellContainer(`trap exit TERM; ${REST}`, {
      resources: size("200m", "64Mi"),
      resizePolicy: [{ resourceName: "memory", restartPolicy: "RestartContainer" }],
    });
    await cluster.apply("resize", pod("app", container, { nodeName: "roomy" }));
    await podWhen(cluster, "resize", "app", isReady);
    const resize = (resources) => {
      const patch = JSON.stringify({ spec: { containers: [{ name: "app", resources }] } });
      return cluster.kubectl("patch", "pod", "app", "-n", "resize", "--subresource=resize", "-p", patch);
    };
    const restartsFor = async (cpu, memory) => {
      await resize(size(cpu, memory));
      const { status } = await podWhen(cluster, "resize", "app", (found) => {
        const limits = found.status.containerStatuses[0].resources?.limits;
        return limits?.cpu === cpu && limits.memory === memory && isReady(found);
      });
      return status.containerStatuses[0].restartCount;
    };
    expect([await restartsFor("300m", "64Mi"), await restartsFor("300m", "96Mi")]).toEqual([0, 1]);

    await resize(size("64", "96Mi"));
    const pending = await podWhen(cluster, "resize", "app", (found) =>
      conditionOf(found, "PodResizePending"),
    );
    expect(conditionOf(pending, "PodResizePending").reason).toBe("Infeasible");
    await expect(resize({ requests: { cpu: "100m" } })).rejects.toThrow("Pod QOS Class may not change");
  });

  test("one container's request makes a pod Burstable, and its stand-ins leave each other's ports alone", async () => {
    const containers = [
      { name: "cache", image: "example.com/cache:1", resources: { requests: { memory: "32Mi" } } },
      { name: "agent", image: "example.com/agent:1" },
      webContainer(),
    ];
    await cluster.apply("qos", pod("app", undefined, { containers, nodeName: "roomy" }));
    for (const { name } of containers) {
      const logs = () => cluster.kubectl("logs", "-n", "qos", "app", "-c", name);
      await waitFor(`${name} to listen`, async () => (await logs()).includes("listening on"), SPARINGLY);
    }
    const { status } = await podWhen(cluster, "qos", "app", isReady);
    expect(status.qosClass).toBe("Burstable");
    expect(status.containerStatuses.map(({ restartCount }) => restartCount)).toEqual([0, 0, 0]);
  });

  test("huge pages are scheduled, and come out of the node's memory", async () => {
    const asking = (name) =>
      pod(name, shellContainer(REST, { resources: { limits: { memory: "16Mi", "hugepages-2Mi": "6Mi" } } }));
    await cluster.apply("pages", asking("first"));
    expect((await podWhen(cluster, "pages", "first", isReady)).spec.nodeName).toBe("roomy");
    await cluster.apply("pages", asking("second"));
    await podWhen(cluster, "pages", "second", (found) =>
      conditionOf(found, "PodScheduled")?.message?.includes("Insufficient hugepages-2Mi"),
    );
    const path = "jsonpath={.status.allocatable.memory}";
    expect(await cluster.kubectl("get", "node", "roomy", "-o", path)).toBe("3988Mi");
  });

  test("containers that together pass their pod's memory limit lose the larger", async () => {
    const containers = [shellContainer(holding(16)), shellContainer(holding(30), { name: "large" })];
    const spec = { containers, resources: { limits: { memory: "40Mi" } }, nodeName: "roomy" };
    await cluster.apply("shared", pod("app", undefined, spec));
    const { status } = await podWhen(cluster, "shared", "app", (found) =>
      found.status.containerStatuses?.some(({ lastState }) => lastState.terminated),
    );
    const killed = status.containerStatuses.filter(({ lastState }) => lastState.terminated);
    expect(killed).toMatchObject([{ name: "large", lastState: { terminated: { reason: "OOMKilled" } } }]);
  });

  test("a pod that stores more than its limit is evicted", async () => {
    const resources = { limits: { "ephemeral-storage": "1Mi" } };
    await cluster.apply(
      "storage",
      pod("root", shellContainer(writing("/tmp/data", 2), { resources }), { nodeName: "roomy" }),
      pod("volume", shellContainer(writing("/scratch/data", 2), MOUNTED), {
        nodeName: "roomy",
        ...scratch({ sizeLimit: "1Mi" }),
      }),
      pod("modest", shellContainer(REST, { resources }), { nodeName: "roomy" }),
    );
    expect((await failed("storage", "root")).status.message).toContain("total limit of containers 1Mi");
    expect((await failed("storage", "volume")).status.message).toContain('EmptyDir volume "scratch"');
    await podWhen(cluster, "storage", "modest", isReady);
  });

  test("a node low on memory evicts the pod over its request, not the larger one within it", async () => {
    const resources = { requests: { memory: "50Mi" } };
    await cluster.apply(
      "memory",
      pod("honest", shellContainer(holding(40), { resources }), { nodeName: "small" }),
      pod("greedy", shellContainer(holding(30)), { nodeName: "small" }),
    );
    expect((await failed("memory", "greedy")).status).toMatchObject({
      reason: "Evicted",
      message: expect.stringContaining("low on resource: memory. Threshold quantity: 64Mi"),
    });
    await tainted("small", "memory-pressure");
    await podWhen(cluster, "memory", "honest", isReady);
  });

  test("a node low on disk or inodes evicts the pod that fills it, and recovers", async () => {
    const on = { nodeName: "cramped", ...scratch() };
    await cluster.apply(
      "disk",
      pod("quiet", shellContainer(REST), on),
      pod("bytes", shellContainer(writing("/scratch/data", 18), MOUNTED), on),
    );
    await tainted("cramped", "disk-pressure");
    expect((await failed("disk", "bytes")).status.message).toContain("low on resource: ephemeral-storage");
    await tainted("cramped", "disk-pressure", false);

    await cluster.apply(
      "disk",
      pod("files", shellContainer(`cd /scratch; touch $(seq 960); ${REST}`, MOUNTED), on),
    );
    expect((await failed("disk", "files")).status.message).toContain("low on resource: inodes");
    await podWhen(cluster, "disk", "quiet", isReady);
  });
});
