// The wiring that the planners' own tests cannot see: which change triggers which pass.
import { describe, expect, test } from "vitest";
import { NODE_GRACE_PERIOD } from "#protocol/settings/timings";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { conditionOf, deployment, isLive, isReady, nameOf, PAUSE, pod, service } from "../support/objects.ts";
import { eventIn, gone, none, podWhen, readyPods, waitFor } from "../support/wait.ts";

const cluster = useSimulatedCluster();

const container = { ...PAUSE, ports: [{ name: "http", containerPort: 8080 }] };
const web = (spec = {}) => deployment("web", { container, replicas: 2, ...spec });
const configMap = (name, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
});

const kubectlIn =
  (namespace) =>
  (...args) =>
    cluster.kubectl("-n", namespace, ...args);
const names = (objects) => objects.map(nameOf).sort();

/** Waits until the Service's slices hold exactly these ready addresses. */
const routesTo = (namespace, name, addresses) =>
  waitFor(`${name} to route to [${addresses}]`, async () => {
    const slices = await cluster.api.list("endpointSlices", namespace, `kubernetes.io/service-name=${name}`);
    const ready = slices
      .flatMap(({ endpoints }) => endpoints ?? [])
      .filter(({ conditions }) => conditions.ready);
    return String(ready.map((endpoint) => endpoint.addresses[0]).sort()) === String(addresses.toSorted());
  });
const addressesOf = (pods) => pods.map(({ status }) => status.podIP);

describe("ownership", () => {
  test("an orphaned ReplicaSet is adopted with its pods; foreground deletion takes them first", async () => {
    const kubectl = kubectlIn("cascade");
    await cluster.apply("cascade", web());
    const before = await readyPods(cluster, "cascade", 2);
    await kubectl("delete", "deployment", "web", "--cascade=orphan");
    const [orphan] = await cluster.api.list("replicaSets", "cascade");
    expect(orphan.metadata.ownerReferences).toBeUndefined();

    await cluster.apply("cascade", web());
    await kubectl("rollout", "status", "deployment/web");
    expect(names(await cluster.api.list("pods", "cascade"))).toEqual(names(before));

    await kubectl("delete", "deployment", "web", "--cascade=foreground");
    expect(await cluster.api.list("pods", "cascade")).toEqual([]);
  });

  test("a ReplicationController adopts and releases by label, and takes only its own pods with it", async () => {
    const kubectl = kubectlIn("claims");
    const spec = { replicas: 2, selector: { app: "web" }, template: web().spec.template };
    await cluster.apply("claims", pod("web", container), {
      apiVersion: "v1",
      kind: "ReplicationController",
      metadata: { name: "web" },
      spec,
    });
    expect(names(await readyPods(cluster, "claims", 2))).toContain("web");
    await kubectl("label", "pod", "web", "app=debug", "--overwrite");
    await readyPods(cluster, "claims", 3);
    await kubectl("delete", "replicationcontroller", "web");
    expect(names(await readyPods(cluster, "claims", 1))).toEqual(["web"]);
  });

  test("an object of any kind lives until its last owner goes", async () => {
    const kubectl = kubectlIn("owners");
    await cluster.apply("owners", configMap("a"), configMap("b"));
    const owners = await Promise.all(["a", "b"].map((name) => cluster.api.get("configMaps", name, "owners")));
    const ownerReferences = owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      apiVersion,
      kind,
      name,
      uid,
    }));
    await cluster.apply("owners", {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "shared", ownerReferences },
    });
    await kubectl("delete", "configmap", "a");
    await waitFor(
      "one owner to be left",
      async () =>
        (await cluster.api.get("secrets", "shared", "owners")).metadata.ownerReferences.length === 1,
    );
    await kubectl("delete", "configmap", "b");
    await gone(cluster, "secrets", "shared", "owners");
  });

  test("a namespace is emptied, and says what holds it up", async () => {
    await cluster.apply(
      "doomed",
      web(),
      service("web"),
      configMap("held", { finalizers: ["example.com/hold"] }),
    );
    await readyPods(cluster, "doomed", 2);
    await cluster.kubectl("delete", "namespace", "doomed", "--wait=false");
    await waitFor("the finalizer to be named", async () => {
      const namespace = await cluster.api.get("namespaces", "doomed");
      return conditionOf(namespace, "NamespaceFinalizersRemaining")?.message.includes("example.com/hold");
    });
    await none(cluster, "deployments", "doomed");
    await kubectlIn("doomed")("patch", "configmap", "held", "-p", '{"metadata":{"finalizers":null}}');
    await gone(cluster, "namespaces", "doomed");
    expect(await cluster.api.list("events", "doomed")).toEqual([]);
  });
});

test("Recreate replaces every pod, an undo returns to the first ReplicaSet, and the Service follows", async () => {
  const kubectl = kubectlIn("recreate");
  await cluster.apply("recreate", web({ strategy: { type: "Recreate" } }), service("web"));
  const [{ metadata: first }] = await readyPods(cluster, "recreate", 2);
  await kubectl("set", "env", "deployment/web", "VERSION=2");
  await kubectl("rollout", "status", "deployment/web");
  await kubectl("rollout", "undo", "deployment/web");
  await kubectl("rollout", "status", "deployment/web");
  const pods = await readyPods(cluster, "recreate", 2);
  expect(pods.map(({ metadata }) => metadata.labels)).toEqual([first.labels, first.labels]);
  expect((await kubectl("rollout", "history", "deployment/web")).match(/^\d+/gm)).toEqual(["2", "3"]);
  await routesTo("recreate", "web", addressesOf(pods));
});

test("a user's Endpoints are mirrored, and go with their Service", async () => {
  const subsets = [{ addresses: [{ ip: "192.0.2.1" }], ports: [{ port: 5432 }] }];
  await cluster.apply(
    "mirror",
    { apiVersion: "v1", kind: "Endpoints", metadata: { name: "db" }, subsets },
    service("db", { selector: undefined }),
  );
  await routesTo("mirror", "db", ["192.0.2.1"]);
  await kubectlIn("mirror")("delete", "service", "db");
  await none(cluster, "endpoints", "mirror");
  await none(cluster, "endpointSlices", "mirror");
});

describe("nodes", () => {
  const taintsOf = async (name) =>
    ((await cluster.api.get("nodes", name)).spec.taints ?? []).map(({ effect }) => effect).sort();

  test("a node that is back in time keeps its pod, which gets traffic again", async () => {
    const tolerations = [
      {
        key: "node.kubernetes.io/unreachable",
        operator: "Exists",
        effect: "NoExecute",
        tolerationSeconds: 86_400,
      },
    ];
    await cluster.apply("blip", pod("web", container, { nodeName: "node-2", tolerations }), service("web"));
    const before = await readyPods(cluster, "blip", 1);
    await routesTo("blip", "web", addressesOf(before));

    await cluster.fault("kill", "node-agent/node-2");
    await routesTo("blip", "web", []);
    await waitFor("both taints", async () => String(await taintsOf("node-2")) === "NoExecute,NoSchedule");
    await cluster.fault("start", "node-agent/node-2");
    await routesTo("blip", "web", addressesOf(before));
    await waitFor("the taints to go", async () => (await taintsOf("node-2")).length === 0);
    await eventIn(cluster, "blip", { text: "Cancelling deletion of Pod blip/web" });
  });

  test("a pod bound to a node that does not exist is removed", async () => {
    await cluster.apply("stranded", pod("web", container, { nodeName: "nowhere" }));
    await gone(cluster, "pods", "web", "stranded");
  });

  test("an API server that is down for longer than the grace period fails no node", async () => {
    const transitions = async () =>
      (await cluster.api.list("nodes")).map((node) => conditionOf(node, "Ready").lastTransitionTime);
    const renewals = async () =>
      (await cluster.api.list("leases", "kube-node-lease")).map(({ spec }) => Date.parse(spec.renewTime));
    await waitFor("ready nodes", async () => (await cluster.api.list("nodes")).every(isReady));
    const before = await transitions();
    await cluster.fault("kill", "api-server");
    await cluster.passSeconds((2 * NODE_GRACE_PERIOD.ms) / 1000);
    const overAtMs = cluster.nowMs;
    await cluster.fault("start", "api-server");
    await waitFor("heartbeats after the fault", async () =>
      (await renewals()).every((atMs) => atMs > overAtMs),
    );
    await cluster.apply("outage", web({ replicas: 1 }));
    await readyPods(cluster, "outage", 1);
    expect(await transitions()).toEqual(before);
  });

  test("an evicted pod stays on its dead node until that is out of service", async () => {
    await cluster.apply("dead", pod("web", container, { nodeName: "node-3" }));
    await readyPods(cluster, "dead", 1);
    await cluster.fault("kill", "node/node-3");
    const evicted = await podWhen(cluster, "dead", "web", (current) => !isLive(current));
    expect(conditionOf(evicted, "DisruptionTarget").reason).toBe("DeletionByTaintManager");
    await cluster.kubectl("taint", "node", "node-3", "node.kubernetes.io/out-of-service:NoExecute");
    await gone(cluster, "pods", "web", "dead");
  });
});
