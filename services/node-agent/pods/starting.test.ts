import { describe, expect, test } from "vitest";
import { isPodReady } from "#kube/pods";
import { configMaps, services } from "#kube/resources";
import { LOOPBACK_PORTS_ANNOTATION } from "#pod-network/loopback-ports";
import { container, exiting, named, probe, runningContainer, TestNode } from "../agent.fixtures.ts";
import { READY_DELAY_MS } from "../runtime/traits.ts";

const MISSING = "docker.io/library/missing:latest";
const NOT_FOUND =
  `rpc error: code = NotFound desc = failed to pull and unpack image "${MISSING}": ` +
  `failed to resolve reference "${MISSING}": ${MISSING}: not found`;
const settings = (data) => ({ metadata: named("settings"), data });

test("a pod goes from ContainerCreating to Ready, and then nothing is written", async () => {
  const node = await runningContainer({});
  expect(node.seen[1].status.containerStatuses[0].state).toEqual({
    waiting: { reason: "ContainerCreating" },
  });
  expect(node.pod.status).toMatchObject({ phase: "Running", hostIP: "10.200.0.11", qosClass: "BestEffort" });
  expect(node.pod.status.podIP).toMatch(/^10\.244\.1\./);
  expect(node.pod.status.conditions.map(({ type, status }) => `${type} ${status}`)).toEqual(
    ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(
      (t) => `${t} True`,
    ),
  );
  expect(node.events.map((event) => event.split(":")[0])).toEqual([
    "Pulling",
    "Pulled",
    "StandIn",
    "Created",
    "Started",
  ]);
  await node.wait(60);
  expect(await node.statusWrites()).toBe(2);
});

describe("a container that cannot start says why", () => {
  const fromConfigMap = [{ name: "A", valueFrom: { configMapKeyRef: { name: "settings", key: "a" } } }];

  test.each([
    [{ image: "missing" }, "ErrImagePull", `Failed: Failed to pull image "missing": ${NOT_FOUND}`],
    [{ image: "missing", imagePullPolicy: "Never" }, "ErrImageNeverPull", "Failed: Error: ErrImageNeverPull"],
    [{ image: "a:b:c" }, "InvalidImageName", "Failed: Error: InvalidImageName"],
    [{ image: "refused" }, "CreateContainerError", "Failed: Error: pass --allow-host-commands"],
    [{ env: fromConfigMap }, "CreateContainerConfigError", 'Failed: Error: configmap "settings" not found'],
  ])("%j", async (fields, reason, event) => {
    const node = await runningContainer(fields);
    expect(node.pod.status.phase).toBe("Pending");
    expect(node.app.state.waiting.reason).toBe(reason);
    expect(node.events).toContain(event);
  });

  test("and starts as soon as its ConfigMap is there", async () => {
    const node = await runningContainer({ env: fromConfigMap });
    await node.create(configMaps, settings({ a: "1" }));
    expect(node.runtime.running("app").spec.env).toContainEqual({ name: "A", value: "1" });
  });

  test("and backs its pulls off until its image is changed", async () => {
    const node = await runningContainer({ image: "missing" });
    await node.wait(100);
    expect(node.runtime.timesOf("pull missing")).toEqual([0, 10, 30, 70]);
    expect(node.app.state.waiting).toEqual({
      reason: "ImagePullBackOff",
      message: `Back-off pulling image "missing": ErrImagePull: ${NOT_FOUND}`,
    });
    await node.change({ spec: { containers: [container("app")] } });
    expect(node.app.ready).toBe(true);
  });
});

describe("volumes", () => {
  const filesOf = (node) => node.runtime.volumes.get(`${node.pod.metadata.uid}/v`);
  const mounting = (source) =>
    runningContainer(
      { volumeMounts: [{ name: "v", mountPath: "/v" }] },
      { volumes: [{ name: "v", ...source }] },
    );

  test("hold the pod until their source exists, follow it, and outlast it", async () => {
    const node = await mounting({ configMap: { name: "settings" } });
    expect(node.events).toEqual([
      'FailedMount: MountVolume.SetUp failed for volume "v" : configmap "settings" not found',
    ]);
    expect(node.pod.status.podIP).toBeUndefined();
    await node.create(configMaps, settings({ a: "1" }));
    expect(filesOf(node)).toEqual({ a: "1" });
    await node.cluster.run(node.api.patch(configMaps, named("settings"), { data: { a: "2" } }));
    await node.wait(90);
    expect(filesOf(node)).toEqual({ a: "2" });
    await node.cluster.run(node.api.delete(configMaps, named("settings")));
    node.runtime.exit("app", 1);
    await node.wait(1);
    expect(node.app).toMatchObject({ ready: true, restartCount: 1 });
    expect(filesOf(node)).toEqual({ a: "2" });
  });

  test("of the downward API follow the pod's labels", async () => {
    const node = await mounting({
      downwardAPI: { items: [{ path: "l", fieldRef: { fieldPath: "metadata.labels" } }] },
    });
    await node.change({ metadata: { labels: { b: "2", a: "1" } } });
    expect(filesOf(node)).toEqual({ l: 'a="1"\nb="2"' });
  });
});

describe("init containers", () => {
  test("run in order, and a sidecar holds the next until it has started", async () => {
    const node = await TestNode.running({
      initContainers: [
        container("first", exiting(0, 3)),
        container("sidecar", { restartPolicy: "Always", startupProbe: probe({ periodSeconds: 2 }) }),
        container("last", exiting(0, 1)),
      ],
    });
    await node.wait(4);
    expect(node.condition("Initialized").message).toBe("containers with incomplete status: [sidecar last]");
    expect(node.app.state.waiting.reason).toBe("PodInitializing");
    await node.wait(4);
    node.runtime.exit("sidecar", 0);
    await node.wait(0);
    expect(node.runtime.history.filter((line) => line.includes("start"))).toEqual([
      ...["0 start first", "3 start sidecar", "5 start last", "6 start app"],
      "8 start sidecar",
    ]);
    expect(node.condition("Initialized").status).toBe("True");
    expect(node.condition("Ready").message).toBe("containers with unready status: [sidecar]");
  });

  test.each([
    ["Always", "Pending", [0, 0, 10, 30]],
    ["Never", "Failed", [0]],
  ])("that fail under %s leave the pod %s", async (restartPolicy, phase, starts) => {
    const node = await TestNode.running({
      restartPolicy,
      initContainers: [container("init", exiting(1))],
    });
    await node.wait(31);
    expect(node.pod.status.phase).toBe(phase);
    expect(node.runtime.timesOf("start init")).toEqual(starts);
    expect(node.app.state.waiting.reason).toBe("PodInitializing");
  });
});

describe("postStart", () => {
  test("holds back its container's status and the containers after it", async () => {
    const lifecycle = { postStart: { sleep: { seconds: 5 } } };
    const node = await TestNode.running({ containers: [container("app", { lifecycle }), container("next")] });
    await node.wait(4);
    expect(node.app.state.waiting.reason).toBe("ContainerCreating");
    await node.wait(1);
    expect(node.runtime.timesOf("start next")).toEqual([5]);
  });

  test("that fails gets its container killed", async () => {
    const node = await runningContainer({ lifecycle: { postStart: { exec: { command: ["false"] } } } });
    expect(node.events).toEqual(
      expect.arrayContaining(["FailedPostStartHook: PostStartHook failed", "Killing: FailedPostStartHook"]),
    );
    expect(node.seen.map(({ status }) => status.containerStatuses?.[0].state.waiting?.reason)).toContain(
      "PostStartHookError",
    );
    expect(node.seen.some(isPodReady)).toBe(false);
  });
});

describe("readiness", () => {
  test.each([
    ["0.01", false],
    ["0.03", true],
  ])("of a command that fails after %s s is seen: %s", async (seconds, seen) => {
    const node = await TestNode.start({ readyDelayMs: READY_DELAY_MS });
    await node.add({ containers: [container("app", exiting(1, seconds))] });
    await node.wait(1);
    expect(node.seen.some(isPodReady)).toBe(seen);
  });

  test("of a command that is seen to listen is reported without that wait", async () => {
    const node = await TestNode.start({ readyDelayMs: READY_DELAY_MS });
    node.runtime.areListening = true;
    await node.add({ containers: [container("app", exiting(1, "0.01"))] });
    expect(node.runtime.running("app").spec.listeningWatchMs).toBe(READY_DELAY_MS);
    await node.wait(1);
    expect(node.seen.some(isPodReady)).toBe(true);
  });

  test("waits for the pod's readiness gates, whose conditions it keeps", async () => {
    const node = await runningContainer({}, { readinessGates: [{ conditionType: "example.com/lb" }] });
    expect(node.condition("Ready")).toMatchObject({ status: "False", reason: "ReadinessGatesNotReady" });
    await node.change({ status: { conditions: [{ type: "example.com/lb", status: "True" }] } }, "status");
    expect([node.condition("Ready").status, node.condition("example.com/lb").status]).toEqual([
      "True",
      "True",
    ]);
  });

  test("is put back after someone else took it away", async () => {
    const node = await runningContainer({});
    await node.change({ status: { conditions: [{ type: "Ready", status: "False" }] } }, "status");
    expect(isPodReady(node.pod)).toBe(true);
  });
});

describe("without namespaces", () => {
  test("the loopback ports are published before the pod is Ready, along with a change of status", async () => {
    const node = await TestNode.start({ isolation: "none" });
    node.runtime.loopbackPorts = { 80: 20080 };
    await node.add({});
    expect(node.seen.find(isPodReady).metadata.annotations).toEqual({
      [LOOPBACK_PORTS_ANNOTATION]: "80:20080",
    });
    const first = node.seen.findIndex(({ metadata }) => metadata.annotations);
    expect(node.seen[first].status).not.toEqual(node.seen[first - 1].status);
  });

  test("a container is told a Service's loopback port", async () => {
    const node = await TestNode.start({ isolation: "none" });
    const { metadata } = await node.create(services, {
      metadata: named("db"),
      spec: { selector: { app: "db" }, ports: [{ port: 5432 }] },
    });
    const [, port] = /^5432:(\d+)$/.exec(metadata.annotations[LOOPBACK_PORTS_ANNOTATION]);
    await node.add({});
    expect(node.runtime.running("app").spec.env).toContainEqual({
      name: "DB_PORT",
      value: `tcp://127.0.0.1:${port}`,
    });
  });
});

describe("admission", () => {
  const asking = (requests) => ({ containers: [container("app", { resources: { requests } })] });
  const onHostPort = { containers: [container("app", { ports: [{ containerPort: 80, hostPort: 80 }] })] };

  test.each([
    [
      asking({ cpu: "1500m" }),
      "OutOfcpu",
      "Node didn't have enough resource: cpu, requested: 1500, used: 1500, capacity: 2000",
    ],
    [
      asking({ memory: "3Gi" }),
      "OutOfmemory",
      "Node didn't have enough resource: memory, requested: 3221225472",
    ],
    [onHostPort, "NodePorts", "Predicate NodePorts failed"],
    [{ nodeSelector: { disk: "tape" } }, "NodeAffinity", "Predicate NodeAffinity failed"],
  ])("refuses a second pod with %j", async (spec, reason, message) => {
    const node = await TestNode.start();
    await node.add(spec, "first");
    await node.add(spec);
    expect(node.pod.status).toMatchObject({ phase: "Failed", reason });
    expect(node.pod.status.message).toContain(`Pod was rejected: ${message}`);
    await node.delete();
    expect(node.pod).toBeUndefined();
  });

  test("frees the resources of a pod that left the API, though it is still shutting down", async () => {
    const node = await TestNode.start();
    await node.add(
      { containers: [container("old", { image: "ignores-sigterm", resources: { requests: { cpu: "2" } } })] },
      "first",
    );
    await node.delete(0, "first");
    await node.add(asking({ cpu: "2" }));
    expect(node.pod.status.phase).toBe("Running");
  });
});
