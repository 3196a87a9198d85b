import { describe, expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { events, nodes, pods } from "#kube/resources";
import { container, TestNode } from "../agent.fixtures.ts";

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const app = (resources, fields) => ({ containers: [container("app", { resources, ...fields })] });
const asking = (memory, spec) => ({ ...app({ requests: { memory } }), ...spec });

const podOf = ({ api }, name) => api.cacheOf(pods).get(`default/${name}`);
const uidOf = (node, name = "web") => podOf(node, name).metadata.uid;
const pressureOf = ({ api }, type) => findCondition(api.cacheOf(nodes).get("node-1").status.conditions, type);
const eventsOf = ({ api }) => api.cacheOf(events).list();
const evicted = (node) =>
  eventsOf(node).flatMap((e) => (e.reason === "Evicted" ? [e.involvedObject.name] : []));

/** `all` is by name: the pod's spec, and the MiB that it uses. */
async function nodeWith(all, eviction) {
  const node = await new TestNode({ resources: { eviction } }).start();
  for (const [name, [spec, mebibytes]] of Object.entries(all)) {
    await node.add(spec, name);
    node.runtime.memory[uidOf(node, name)] = mebibytes * MIB;
  }
  return node;
}

describe("memory", () => {
  test("a hard threshold evicts one pod at once, and the condition lasts five minutes more", async () => {
    const stubborn = app(undefined, { image: "stubborn" });
    const node = await nodeWith({ web: [stubborn, 1000], kept: [asking("3Gi"), 3050] });
    await node.wait(13);
    const message =
      "The node was low on resource: memory. Threshold quantity: 100Mi, available: 46Mi. " +
      "Container app was using 1000Mi, request is 0, has larger consumption of memory. ";
    expect(node.pod.status).toMatchObject({ phase: "Failed", reason: "Evicted", message });
    expect(node.condition("DisruptionTarget")).toMatchObject({ reason: "TerminationByKubelet", message });
    expect(node.runtime.timesOf("exit app")).toEqual([12]);
    expect(evicted(node)).toEqual(["web"]);

    await node.wait(290);
    expect(pressureOf(node, "MemoryPressure")).toMatchObject({
      status: "True",
      reason: "KubeletHasInsufficientMemory",
    });
    await node.wait(20);
    expect(pressureOf(node, "MemoryPressure").status).toBe("False");
    expect(eventsOf(node).map(({ message }) => message)).toEqual(
      expect.arrayContaining([
        "Attempting to reclaim memory",
        "Node node-1 status is now: NodeHasInsufficientMemory",
        "Node node-1 status is now: NodeHasSufficientMemory",
      ]),
    );
  });

  test("pods go by excess over requests, priority, and then how much; critical ones never", async () => {
    const all = {
      within: [asking("500Mi", { priority: -1 }), 400],
      important: [{ priority: 10 }, 900],
      slightly: [asking("500Mi"), 510],
      far: [asking("10Mi"), 100],
      critical: [{ priority: 2e9 }, 1500],
    };
    const node = await nodeWith(all, { soft: { "memory.available": { share: 0.99 } } });
    await node.wait(30);
    expect(evicted(node)).toEqual(["far", "slightly", "important", "within"]);
  });

  test("a minimum reclaim goes on past the threshold", async () => {
    const all = { a: [{}, 300], b: [{}, 200], c: [{}, 100], big: [asking("3500Mi"), 3450] };
    const node = await nodeWith(all, { minimumReclaim: { "memory.available": { amount: 400 * MIB } } });
    await node.wait(30);
    expect(evicted(node)).toEqual(["a", "b"]);
  });

  test("a soft threshold waits out its grace period unbroken, and then allows some grace", async () => {
    const node = await nodeWith(
      { web: [app(undefined, { image: "stubborn" }), 3500] },
      {
        soft: { "memory.available": { amount: GIB } },
        softGraceMs: { "memory.available": 30_000 },
        maxPodGraceSeconds: 7,
      },
    );
    await node.wait(35);
    expect(pressureOf(node, "MemoryPressure").status).toBe("True");
    node.runtime.memory[uidOf(node)] = 0;
    await node.wait(10);
    node.runtime.memory[uidOf(node)] = 3500 * MIB;
    await node.wait(50);
    expect([node.runtime.timesOf("term app"), node.runtime.timesOf("exit app")]).toEqual([[80], [87]]);
  });

  test("under pressure, only BestEffort pods that do not tolerate it are turned away", async () => {
    const node = await nodeWith({ critical: [{ priority: 2e9 }, 4050] });
    await node.wait(10);
    await node.add({}, "web");
    await node.add(asking("1Mi"), "burstable");
    await node.add({ tolerations: [{ operator: "Exists" }] }, "tolerant");
    expect(node.pod.status).toMatchObject({
      reason: "Evicted",
      message: "Pod was rejected: The node had condition: [MemoryPressure]. ",
    });
    expect(evicted(node)).toEqual(["web"]);
  });
});

describe("the disk", () => {
  test.each([
    {
      usage: { bytes: 86 * GIB },
      message:
        "The node was low on resource: ephemeral-storage. Threshold quantity: 15Gi, available: 14Gi. " +
        "Container app was using 86Gi, request is 0, has larger consumption of ephemeral-storage. ",
    },
    {
      usage: { inodes: 6_500_000 },
      message: "The node was low on resource: inodes. Threshold quantity: 320Ki, available: 53600. ",
    },
  ])("running low evicts its biggest user, and turns all pods away: $usage", async ({ usage, message }) => {
    const node = await nodeWith({ quiet: [{}, 1], web: [{}, 1] });
    node.runtime.files = [{ podUid: uidOf(node), container: "app", ...usage }];
    await node.wait(30);
    expect(node.pod.status).toMatchObject({ phase: "Failed", message });
    expect(evicted(node)).toEqual(["web"]);
    await node.add(asking("1Mi"), "late");
    expect(podOf(node, "late").status.message).toContain("The node had condition: [DiskPressure]. ");
  });

  const limited = (name, limit) => container(name, { resources: { limits: { "ephemeral-storage": limit } } });
  test.each([
    {
      spec: { volumes: [{ name: "cache", emptyDir: { sizeLimit: "1Mi" } }] },
      owner: { volume: "cache" },
      message: 'Usage of EmptyDir volume "cache" exceeds the limit "1Mi". ',
    },
    {
      spec: { containers: [limited("app", "1Mi")], volumes: [{ name: "cache", emptyDir: {} }] },
      owner: { volume: "cache" },
      message: "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ",
    },
    {
      spec: { containers: [limited("app", "1Mi"), limited("other", "1Gi")] },
      owner: { container: "app" },
      message: 'Container app exceeded its local ephemeral storage limit "1Mi". ',
    },
  ])("$message", async ({ spec, owner, message }) => {
    const node = await TestNode.running(spec);
    node.runtime.files = [{ podUid: uidOf(node), ...owner, bytes: MIB }];
    await node.wait(10);
    expect(node.pod.status.phase).toBe("Running");
    node.runtime.files[0].bytes++;
    await node.wait(10);
    expect(node.pod.status).toMatchObject({ phase: "Failed", reason: "Evicted", message });
    expect([node.condition("DisruptionTarget"), pressureOf(node, "DiskPressure").status]).toEqual([
      undefined,
      "False",
    ]);
  });

  test("an emptyDir in memory counts as memory, and not as storage", async () => {
    const volumes = [{ name: "cache", emptyDir: { medium: "Memory" } }];
    const node = await TestNode.running({ containers: [limited("app", "1Mi")], volumes });
    node.runtime.files = [{ podUid: uidOf(node), volume: "cache", bytes: 4050 * MIB }];
    await node.wait(10);
    expect(node.pod.status.message).toContain("low on resource: memory");
  });
});
