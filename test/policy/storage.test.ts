import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { claim, conditionOf, isReady, onNode, pod, shellContainer } from "../support/objects.ts";
import { eventIn, gone, podWhen, waitFor } from "../support/wait.ts";

const SETTINGS = { nodes: 2, speed: 30 };
const cluster = useCluster(SETTINGS);
const ZONE = "topology.kubernetes.io/zone";

const storageClass = (name, more) => ({
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name },
  provisioner: "folder.kubedrill.dev",
  ...more,
});
const claimed = (claimName, more) => ({ persistentVolumeClaim: { claimName, ...more } });
const APPEND_HOSTNAME = "echo $HOSTNAME >> /data/names; echo $(cat /data/names)";

/** A pod that appends its name to a file on the volume, prints the file, and idles. */
const user = (name, source, spec = {}, script = APPEND_HOSTNAME) =>
  pod(
    name,
    shellContainer(`${script}; exec sleep 600`, { volumeMounts: [{ name: "data", mountPath: "/data" }] }),
    {
      volumes: [{ name: "data", ...source }],
      ...spec,
    },
  );

async function outputOf(namespace, name) {
  await podWhen(cluster, namespace, name, isReady);
  return waitFor(`${name} to print`, async () => {
    const { status, body } = await cluster.api.send(`/api/v1/namespaces/${namespace}/pods/${name}/log`);
    return status === 200 && body.trim();
  });
}
const eventSays = (namespace, name, reason, text) => eventIn(cluster, namespace, { name, reason, text });
const volumeOf = async (namespace, name) =>
  cluster.api.get(
    "persistentVolumes",
    (await cluster.api.get("persistentVolumeClaims", name, namespace)).spec.volumeName,
  );
const folderOf = ({ spec }) => join(cluster.home, "default", "volumes", spec.csi.volumeHandle);
const remove = (namespace, ...what) => cluster.kubectl("delete", "-n", namespace, ...what);

describe.concurrent("claims and volumes", () => {
  test("the default class follows the first pod, ties later ones to its zone, and erases with the claim", async () => {
    await cluster.apply("life", claim("data"));
    await eventSays("life", "data", "WaitForFirstConsumer", "waiting for first consumer");
    await cluster.apply("life", user("first", claimed("data"), onNode("node-2")));
    expect(await outputOf("life", "first")).toBe("first");
    const volume = await volumeOf("life", "data");
    const zone = (await cluster.api.get("nodes", "node-2")).metadata.labels[ZONE];
    expect(volume.spec.nodeAffinity.required.nodeSelectorTerms).toEqual([
      { matchExpressions: [{ key: ZONE, operator: "In", values: [zone] }] },
    ]);

    await remove("life", "pod/first");
    await cluster.apply(
      "life",
      user("second", claimed("data")),
      user("far", claimed("data"), onNode("node-1")),
    );
    expect(await outputOf("life", "second")).toBe("first second");
    await eventSays(
      "life",
      "far",
      "FailedScheduling",
      "1 node(s) didn't match PersistentVolume's node affinity",
    );

    await remove("life", "pvc/data", "--wait=false");
    await eventSays("life", "far", "FailedScheduling", 'persistentvolumeclaim "data" is being deleted');
    expect(readdirSync(folderOf(volume))).toEqual(["names"]);
    await remove("life", "pod/second");
    await gone(cluster, "persistentVolumes", volume.metadata.name);
    expect(existsSync(folderOf(volume))).toBe(false);
  });

  test("a ReadWriteOnce volume is on one node at a time, and Retain keeps its data", async () => {
    const anywhere = storageClass("anywhere", {
      parameters: { topology: "cluster" },
      reclaimPolicy: "Retain",
    });
    await cluster.apply(
      "once",
      anywhere,
      claim("data", { storageClassName: "anywhere" }),
      user("old", claimed("data"), onNode("node-1")),
    );
    await outputOf("once", "old");
    await cluster.apply("once", user("new", claimed("data"), onNode("node-2")));
    await eventSays("once", "new", "FailedAttachVolume", "Volume is already used by pod(s) old");
    expect((await cluster.api.get("pods", "new", "once")).status.phase).toBe("Pending");
    await remove("once", "pod/old");
    expect(await outputOf("once", "new")).toBe("old new");

    const volume = await volumeOf("once", "data");
    await remove("once", "pod/new", "pvc/data");
    await waitFor(
      "its release",
      async () =>
        (await cluster.api.get("persistentVolumes", volume.metadata.name)).status.phase === "Released",
    );
    await cluster.kubectl("delete", "pv", volume.metadata.name);
    expect(readdirSync(folderOf(volume))).toEqual(["names"]);
  });

  test("ReadWriteMany is shared across zones, read-only where asked; ReadWriteOncePod is not shared", async () => {
    await cluster.apply(
      "modes",
      claim("many", { accessModes: ["ReadWriteMany"] }),
      claim("one", { accessModes: ["ReadWriteOncePod"] }),
      user("writer", claimed("many"), onNode("node-1")),
      user("holder", claimed("one")),
    );
    await Promise.all([outputOf("modes", "writer"), outputOf("modes", "holder")]);
    const script = "touch /data/x 2>/dev/null || cat /data/names";
    await cluster.apply(
      "modes",
      user("reader", claimed("many", { readOnly: true }), onNode("node-2"), script),
      user("rival", claimed("one")),
    );
    expect(await outputOf("modes", "reader")).toBe("writer");
    await eventSays("modes", "rival", "FailedScheduling", "ReadWriteOncePod access mode already in-use");
    await remove("modes", "pod/holder");
    expect(await outputOf("modes", "rival")).toBe("holder rival");
  });

  test("pods that wait for local volumes get one each, and land where it is", async () => {
    const local = (node) => ({
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: `disk-of-${node}` },
      spec: {
        storageClassName: "local",
        accessModes: ["ReadWriteOnce"],
        capacity: { storage: "2Gi" },
        local: { path: "/mnt/disk" },
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] },
            ],
          },
        },
      },
    });
    const names = ["a", "b", "c"];
    await cluster.apply(
      "static",
      storageClass("local", {
        provisioner: "kubernetes.io/no-provisioner",
        volumeBindingMode: "WaitForFirstConsumer",
      }),
      local("node-1"),
      local("node-2"),
      ...names.flatMap((name) => [claim(name, { storageClassName: "local" }), user(name, claimed(name))]),
    );
    const pods = await waitFor("two to run and one to be refused", async () => {
      const all = await cluster.api.list("pods", "static");
      const refused = all.some((each) =>
        conditionOf(each, "PodScheduled")?.message?.includes(
          "2 node(s) didn't find available persistent volumes to bind",
        ),
      );
      return refused && all.filter(isReady).length === 2 && all.filter(isReady);
    });
    for (const { metadata, spec } of pods) {
      expect((await volumeOf("static", metadata.name)).metadata.name).toBe(`disk-of-${spec.nodeName}`);
      expect(await outputOf("static", metadata.name)).toBe(metadata.name);
    }
  });

  test("an ephemeral volume comes and goes with its pod", async () => {
    await cluster.apply(
      "brief",
      user("app", { ephemeral: { volumeClaimTemplate: { spec: claim("").spec } } }),
    );
    expect(await outputOf("brief", "app")).toBe("app");
    const volume = await volumeOf("brief", "app-data");
    await remove("brief", "pod/app", "--cascade=foreground");
    await gone(cluster, "persistentVolumes", volume.metadata.name);
  });

  test("a hostPath is a folder of its node, not of the host", async () => {
    const path = join(cluster.home, "cluster-owner");
    writeFileSync(path, "");
    const source = { hostPath: { path } };
    await cluster.apply(
      "host",
      user("a", source, onNode("node-1")),
      user("b", source, onNode("node-2")),
      user("strict", { hostPath: { path: cluster.kubeconfig, type: "File" } }),
    );
    expect(await Promise.all([outputOf("host", "a"), outputOf("host", "b")])).toEqual(["a", "b"]);
    await cluster.apply("host", user("c", source, onNode("node-1")));
    expect(await outputOf("host", "c")).toBe("a c");
    await eventSays(
      "host",
      "strict",
      "FailedMount",
      `hostPath type check failed: ${cluster.kubeconfig} is not a file`,
    );
  });
});

test("a StatefulSet's data follows its pod off a dead node, once that is out of service", async () => {
  const { metadata, spec } = user("db", {});
  await cluster.apply("failover", storageClass("roaming", { parameters: { topology: "cluster" } }), {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata,
    spec: {
      selector: { matchLabels: metadata.labels },
      template: { metadata, spec: { ...spec, volumes: undefined } },
      volumeClaimTemplates: [claim("data", { storageClassName: "roaming" })],
    },
  });
  expect(await outputOf("failover", "db-0")).toBe("db-0");
  const { nodeName } = (await cluster.api.get("pods", "db-0", "failover")).spec;

  await cluster.kubedrill("kill", `node/${nodeName}`);
  await cluster.kubectl(
    "taint",
    "node",
    nodeName,
    "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute",
  );
  await waitFor(
    "its run on the other node",
    async () => (await outputOf("failover", "db-0")) === "db-0 db-0",
  );
  expect((await cluster.api.get("pods", "db-0", "failover")).spec.nodeName).not.toBe(nodeName);
});

test("data outlasts down --keep, and goes with down", async () => {
  await cluster.kubectl("delete", "pods", "--all", "--all-namespaces", "--wait=false");
  await cluster.apply("kept", claim("data"), user("app", claimed("data")));
  expect(await outputOf("kept", "app")).toBe("app");
  const folder = folderOf(await volumeOf("kept", "data"));

  await cluster.kubedrill("down", "--keep");
  await cluster.up(SETTINGS);
  await waitFor("its second run", async () => (await outputOf("kept", "app")) === "app app");
  expect(await cluster.kubedrill("down")).toMatch(/Its objects, \d+ volumes?, .* are erased/);
  expect(existsSync(folder)).toBe(false);
});
