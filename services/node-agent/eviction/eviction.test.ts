import { describe, expect, test } from "vitest";
import { priorityClasses } from "#kube/resources";
import { container, TestNode } from "../agent.fixtures.ts";

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const app = (resources, fields) => ({ containers: [container("app", { resources, ...fields })] });
const asking = (memory, spec) => ({ ...app({ requests: { memory } }), ...spec });

const CRITICAL = { priorityClassName: "system-cluster-critical" };

const uidOf = (node, name = "web") => node.podNamed(name).metadata.uid;
const evicted = (node) =>
  node.allEvents.flatMap((e) => (e.reason === "Evicted" ? [e.involvedObject.name] : []));

/** Starts a node with pods, each given by name as its spec and the MiB that it uses. */
async function nodeWith(all, settings) {
  const node = await TestNode.start(settings);
  await node.create(priorityClasses, { metadata: { name: "low" }, value: -1 });
  await node.create(priorityClasses, { metadata: { name: "high" }, value: 10 });
  for (const [name, [spec, mebibytes]] of Object.entries(all)) {
    await node.add(spec, name);
    node.runtime.memory[uidOf(node, name)] = mebibytes * MIB;
  }
  return node;
}

describe("memory", () => {
  test("a hard threshold evicts one pod at once, and the condition lasts five minutes more", async () => {
    const ignoringSigterm = app(undefined, { image: "ignores-sigterm" });
    const node = await nodeWith({ web: [ignoringSigterm, 1000], kept: [asking("3Gi"), 3050] });
    await node.wait(13);
    const message =
      "The node was low on resource: memory. Threshold quantity: 100Mi, available: 46Mi. " +
      "Container app was using 1000Mi, request is 0, has larger consumption of memory. ";
    expect(node.pod.status).toMatchObject({ phase: "Failed", reason: "Evicted", message });
    expect(node.condition("DisruptionTarget")).toMatchObject({ reason: "TerminationByKubelet", message });
    expect(node.runtime.timesOf("exit app")).toEqual([12]);
    expect(evicted(node)).toEqual(["web"]);

    await node.wait(290);
    expect(node.nodeCondition("MemoryPressure")).toMatchObject({
      status: "True",
      reason: "KubeletHasInsufficientMemory",
    });
    await node.wait(20);
    expect(node.nodeCondition("MemoryPressure").status).toBe("False");
    expect(node.allEvents.map(({ message }) => message)).toEqual(
      expect.arrayContaining([
        "Attempting to reclaim memory",
        "Node node-1 status is now: NodeHasInsufficientMemory",
        "Node node-1 status is now: NodeHasSufficientMemory",
      ]),
    );
  });

  test("pods go by excess over requests, priority, and then how much; critical ones never", async () => {
    const all = {
      within: [asking("500Mi", { priorityClassName: "low" }), 400],
      important: [{ priorityClassName: "high" }, 900],
      slightly: [asking("500Mi"), 510],
      far: [asking("10Mi"), 100],
      critical: [CRITICAL, 1500],
    };
    const node = await nodeWith(all, {
      evictionSoft: { "memory.available": "99%" },
      evictionSoftGracePeriod: { "memory.available": "0s" },
    });
    await node.wait(30);
    expect(evicted(node)).toEqual(["far", "slightly", "important", "within"]);
  });

  test("a minimum reclaim goes on past the threshold", async () => {
    const all = { a: [{}, 300], b: [{}, 200], c: [{}, 100], big: [asking("3500Mi"), 3450] };
    const node = await nodeWith(all, { evictionMinimumReclaim: { "memory.available": "400Mi" } });
    await node.wait(30);
    expect(evicted(node)).toEqual(["a", "b"]);
  });

  test("a soft threshold waits out its grace period unbroken, and then allows some grace", async () => {
    const node = await nodeWith(
      { web: [app(undefined, { image: "ignores-sigterm" }), 3500] },
      {
        evictionSoft: { "memory.available": "1Gi" },
        evictionSoftGracePeriod: { "memory.available": "30s" },
        evictionMaxPodGracePeriod: 7,
      },
    );
    await node.wait(35);
    expect(node.nodeCondition("MemoryPressure").status).toBe("True");
    node.runtime.memory[uidOf(node)] = 0;
    await node.wait(10);
    node.runtime.memory[uidOf(node)] = 3500 * MIB;
    await node.wait(50);
    expect([node.runtime.timesOf("term app"), node.runtime.timesOf("exit app")]).toEqual([[80], [87]]);
  });

  test("under pressure, only BestEffort pods that do not tolerate it are rejected", async () => {
    const node = await nodeWith({ critical: [CRITICAL, 4050] });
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
  ])("running low evicts its biggest user, and rejects all pods: $usage", async ({ usage, message }) => {
    const node = await nodeWith({ quiet: [{}, 1], web: [{}, 1] });
    node.runtime.files = [{ podUid: uidOf(node), container: "app", ...usage }];
    await node.wait(30);
    // Its container exits with 0 on SIGTERM, so only the condition tells of the eviction.
    expect([node.pod.status.phase, node.pod.status.reason]).toEqual(["Succeeded", undefined]);
    expect(node.condition("DisruptionTarget").message).toBe(message);
    expect(evicted(node)).toEqual(["web"]);
    await node.add(asking("1Mi"), "late");
    expect(node.podNamed("late").status.message).toContain("The node had condition: [DiskPressure]. ");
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
    expect(node.pod.status.phase).toBe("Succeeded");
    expect(node.events).toContain(`Evicted: ${message}`);
    expect([node.condition("DisruptionTarget"), node.nodeCondition("DiskPressure").status]).toEqual([
      undefined,
      "False",
    ]);
  });

  test("what ended containers left in a memory volume counts as the pod's memory, and not as storage", async () => {
    const volumes = [{ name: "cache", emptyDir: { medium: "Memory" } }];
    const node = await TestNode.running({ containers: [limited("app", "1Mi")], volumes });
    node.runtime.leftInMemory = [{ podUid: uidOf(node), bytes: 4050 * MIB }];
    await node.wait(10);
    expect(node.condition("DisruptionTarget").message).toContain("low on resource: memory");
  });
});
