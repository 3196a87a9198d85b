import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import {
  deployment,
  envOf,
  httpProbe,
  isReady,
  nameOf,
  pod,
  service,
  webContainer,
} from "../support/objects.ts";
import { eventIn, nodeReadyIs, readyPods, waitFor } from "../support/wait.ts";

const cluster = useCluster(
  {
    nodes: 1,
    metricsResolution: "2s",
    images: [{ match: "example.com/gone", missing: true }],
    pools: [
      {
        name: "burst",
        hollow: true,
        zones: ["far"],
        max: 3,
        taints: [{ key: "burst", effect: "NoSchedule" }],
      },
    ],
  },
  "--hollow-nodes",
  "8",
);
const HOLLOW = { nodeSelector: { "kubedrill.dev/hollow": "true" } };
const scripted = (variables, rest = {}) => webContainer({ env: envOf(variables), ...rest });
const containerOf = async (namespace, name) =>
  (await cluster.api.get("pods", name, namespace)).status.containerStatuses?.[0];
const pinnedPod = (name, nodeName) =>
  pod(name, webContainer(), { nodeName, tolerations: [{ operator: "Exists" }] });

describe.concurrent("beside a real node", () => {
  test("hollow nodes say that they are hollow, and share one process", async () => {
    const wide = await cluster.kubectl(
      "get",
      "nodes",
      "-o",
      "wide",
      "-l",
      "kubedrill.dev/hollow=true,!kubedrill.dev/pool",
    );
    expect(wide.match(/^hollow-\d +Ready +hollow .*kubedrill \(hollow\) .*hollow:\/\/1\.34/gm)).toHaveLength(
      8,
    );
    const { nodes, components } = await cluster.status();
    expect(nodes.slice(0, 2)).toMatchObject([
      { name: "node-1", hollow: false },
      { name: "hollow-1", hollow: true },
    ]);
    expect(components.map(({ name }) => name).filter((name) => name.includes("hollow"))).toEqual([
      "hollow-nodes",
    ]);
  });

  test("hollow pods get ready and are deleted, and never pass for programs", async () => {
    await cluster.apply("web", deployment("web", { replicas: 40, podSpec: HOLLOW }), service("web"));
    const pods = await readyPods(cluster, "web", 40);
    expect(new Set(pods.map(({ status }) => status.podIP)).size).toBe(40);
    const name = nameOf(pods[0]);
    for (const args of [
      ["logs", name],
      ["exec", name, "--", "true"],
    ]) {
      const { stderr } = await cluster.tryKubectl("-n", "web", ...args);
      expect(stderr).toMatch(/is on hollow node hollow-\d, which runs no program/);
    }
    await expect(cluster.load("web", "svc/web", { rate: 5, duration: "1s" })).rejects.toThrow(/are hollow/);
    for (const reason of ["Hollow", "Scheduled"]) await eventIn(cluster, "web", { name, reason });
    await cluster.kubectl("-n", "web", "delete", "deployment", "web");
    await readyPods(cluster, "web", 0);
  });

  test("load on a Service with both kinds of pod tells them apart", async () => {
    const member = (name, nodeName) => ({
      ...pinnedPod(name, nodeName),
      metadata: { name, labels: { app: "mix" } },
    });
    await cluster.apply("mix", member("real", "node-1"), member("hollow", "hollow-1"), service("mix"));
    await readyPods(cluster, "mix", 2);
    const result = await waitFor("both to be routed to", async () => {
      const each = await cluster.load("mix", "svc/mix", { rate: 30, duration: "1s" });
      return each.ok > 0 && each.failuresByCause.hollow > 0 && each;
    });
    expect(result.failuresByCause.hollow).toBe(result.requestsByPod.hollow);
  });

  test("scripts decide how containers end, and the agent reacts as on a real node", async () => {
    const once = { ...HOLLOW, restartPolicy: "Never" };
    await cluster.apply(
      "scripts",
      pod("exits", scripted({ KUBEDRILL_RUN_TIME: "200ms", KUBEDRILL_EXIT_CODE: 42 }), once),
      pod(
        "leaks",
        scripted({ KUBEDRILL_LEAK: "100Mi" }, { resources: { limits: { memory: "50Mi" } } }),
        once,
      ),
      pod("hangs", webContainer({ livenessProbe: httpProbe("/live", { failureThreshold: 1 }) }), HOLLOW),
      pod("gone", webContainer({ image: "example.com/gone:1" }), HOLLOW),
    );
    const ending = (name) =>
      waitFor(`${name} to end`, async () => (await containerOf("scripts", name))?.state.terminated);
    expect(await ending("exits")).toMatchObject({ exitCode: 42, reason: "Error" });
    expect(await ending("leaks")).toMatchObject({ exitCode: 137, reason: "OOMKilled" });
    await waitFor("the pull to fail", async () =>
      /ImagePull/.test((await containerOf("scripts", "gone"))?.state.waiting?.reason),
    );
    await waitFor("hangs to be ready", async () => (await containerOf("scripts", "hangs"))?.ready);
    await cluster.kubedrill("inject", "pod/hangs", "hang", "-n", "scripts");
    await waitFor(
      "liveness to restart it",
      async () => (await containerOf("scripts", "hangs")).restartCount === 1,
    );
  });

  test("scripted usage reaches the metrics API", async () => {
    const busy = pod("busy", scripted({ KUBEDRILL_MEMORY: "64Mi" }), HOLLOW);
    busy.metadata.annotations = { "kubedrill.dev/hollow-cpu": "250m" };
    await cluster.apply("usage", busy);
    await waitFor(
      "its usage",
      async () => /busy +25[01]m +64Mi/.test(await cluster.kubectl("top", "pods", "-n", "usage")),
      { intervalMs: 1000 },
    );
  });
});

/** What is written for a pod from its creation until it is ready. Nothing else may start a pod meanwhile. */
async function writesOfPodOn(nodeName) {
  const namespace = `writes-${nodeName}`;
  const tokenRequests = async () =>
    (await cluster.metric("apiserver_request_total")).find(({ labels }) => labels.subresource === "token")
      ?.value ?? 0;
  const tokensBefore = await tokenRequests();
  const versions = [];
  const stop = await cluster.api.follow("pods", namespace, (pods) => versions.push(...pods));
  const container = webContainer({ image: "writes:1" });
  await cluster.apply(namespace, pod("web", container, { nodeName }));
  await waitFor("the pod to be ready", () => versions.some(isReady));
  await eventIn(cluster, namespace, { name: "web", reason: "Started" });
  stop();
  return {
    tokens: (await tokenRequests()) - tokensBefore,
    statuses: versions.map(({ status }) => [status.phase, status.conditions?.map((each) => each.status)]),
    events: (await cluster.api.list("events", namespace)).map(({ reason }) =>
      reason.replace("Hollow", "StandIn"),
    ),
  };
}

test("a hollow pod makes every write that a real one makes", async () => {
  const real = await writesOfPodOn("node-1");
  expect(real).toMatchObject({ tokens: 1, events: ["Pulling", "Pulled", "StandIn", "Created", "Started"] });
  expect(await writesOfPodOn("hollow-6")).toEqual(real);
});

test("each fault affects only its nodes, and only a kill ends their containers", async () => {
  await cluster.apply(
    "faults",
    ...[1, 2, 3, 4, 5].map((number) => pinnedPod(`on-${number}`, `hollow-${number}`)),
    pinnedPod("on-7", "hollow-7"),
  );
  await readyPods(cluster, "faults", 6);
  const { nodes } = await cluster.status();
  expect(nodes.filter(({ zone }) => zone === "zone-c").map(({ name }) => name)).toEqual([
    "hollow-2",
    "hollow-5",
    "hollow-8",
  ]);
  const faults = [
    ["kill", "start", "zone/zone-c"],
    ["pause", "resume", "node/hollow-1"],
    ["partition", "heal", "node/hollow-3"],
    ["kill", "start", "node-agent/hollow-4"],
  ];
  await Promise.all(faults.map(([fault, , target]) => cluster.kubedrill(fault, target)));
  await cluster.kubedrill("speed", 10);
  expect(await cluster.kubedrill("status")).toMatch(
    /node-agent\/hollow-3 +\d+ +running, partitioned, hollow/,
  );
  await cluster.apply("faults", pinnedPod("late-1", "hollow-1"), pinnedPod("late-3", "hollow-3"));
  for (const number of [1, 2, 3, 4, 5, 8]) await nodeReadyIs(cluster, `hollow-${number}`, "Unknown");
  for (const name of ["late-1", "late-3"])
    expect((await cluster.api.get("pods", name, "faults")).status.phase).toBe("Pending");
  expect(isReady(await cluster.api.get("pods", "on-7", "faults"))).toBe(true);

  await Promise.all(faults.map(([, remedy, target]) => cluster.kubedrill(remedy, target)));
  for (const number of [1, 2, 3, 4, 5, 8]) await nodeReadyIs(cluster, `hollow-${number}`, "True");
  const pods = await readyPods(cluster, "faults", 8);
  expect(pods.filter(({ status }) => status.containerStatuses[0].restartCount > 0).map(nameOf)).toEqual([
    "on-2",
    "on-5",
  ]);
});

test("hollow nodes come back when their process dies", async () => {
  process.kill((await cluster.component("hollow-nodes")).pid, "SIGKILL");
  await waitFor("its containers to start anew", async () => {
    const { restartCount, ready } = await containerOf("faults", "on-7");
    return restartCount === 1 && ready;
  });
});

test("hollow nodes are added and removed, by hand and by the autoscaler", async () => {
  expect(await cluster.kubedrill("node", "add", "--hollow")).toMatch(/Hollow node hollow-9 is ready/);
  await cluster.kubedrill("node", "remove", "hollow-9");
  const podSpec = {
    nodeSelector: { "kubedrill.dev/pool": "burst" },
    tolerations: [{ key: "burst", operator: "Exists" }],
  };
  const container = webContainer({ resources: { requests: { cpu: "1500m" } } });
  await cluster.apply("burst", deployment("burst", { replicas: 2, container, podSpec }));
  const pods = await readyPods(cluster, "burst", 2);
  expect(pods.map(({ spec }) => spec.nodeName).sort()).toEqual(["burst-1", "burst-2"]);
  expect(pods[0].status.containerStatuses[0].containerID).toMatch(/^kubedrill:\/\/hollow-/);
});
