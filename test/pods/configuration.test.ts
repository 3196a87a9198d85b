import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { IDLE, pod, service, shellContainer } from "../support/objects.ts";
import { Space, until } from "../support/space.ts";

const cluster = useCluster({ nodes: 1 });

const metadata = { name: "settings" };
const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
const secret = (stringData) => ({ apiVersion: "v1", kind: "Secret", metadata, stringData });
const field = (fieldPath) => ({ fieldRef: { fieldPath } });

describe.concurrent("a container's configuration", () => {
  test("variables come from every source, and later ones win", async () => {
    const space = await Space.of(
      cluster,
      configMap({ COLOUR: "red", SIZE: "small" }),
      secret({ KEY: "s3cret" }),
      service("db-main"),
    );
    const lines = await space.run("show", 'echo "$0"; pwd; env', {
      args: ["$(SIZE) $$(SIZE) $(UNSET)"],
      workingDir: "/srv/app",
      resources: { limits: { cpu: "1500m", memory: "64Mi" } },
      envFrom: [{ configMapRef: metadata }, { prefix: "DB_", secretRef: metadata }],
      env: [
        { name: "SIZE", value: "large" },
        { name: "BOTH", value: "$(SIZE) and $(COLOUR); `id` $HOME" },
        { name: "KEY", valueFrom: { secretKeyRef: { ...metadata, key: "KEY" } } },
        { name: "ABSENT", valueFrom: { configMapKeyRef: { ...metadata, key: "none", optional: true } } },
        { name: "IP", valueFrom: field("status.podIP") },
        { name: "NODE", valueFrom: field("spec.nodeName") },
        { name: "CPUS", valueFrom: { resourceFieldRef: { resource: "limits.cpu" } } },
        { name: "MIB", valueFrom: { resourceFieldRef: { resource: "limits.memory", divisor: "1Mi" } } },
      ],
    });
    expect(lines.slice(0, 2)).toEqual(["large $(SIZE) $(UNSET)", "/srv/app"]);
    const { clusterIP } = (await space.get("services", "db-main")).spec;
    const variables = Object.fromEntries(lines.slice(2).map((line) => line.split("=")));
    expect(variables).toMatchObject({
      BOTH: "large and red; `id` $HOME",
      KEY: "s3cret",
      DB_KEY: "s3cret",
      IP: (await space.get("pods", "show")).status.podIP,
      NODE: "node-1",
      CPUS: "2",
      MIB: "64",
      HOSTNAME: "show",
      DB_MAIN_SERVICE_HOST: clusterIP,
      DB_MAIN_PORT: `tcp://${clusterIP}:80`,
      KUBERNETES_SERVICE_PORT: "443",
    });
    // The second is in the cluster's own environment.
    for (const name of ["ABSENT", "KUBEDRILL_HOME"]) expect(variables).not.toHaveProperty(name);
  });

  test("mounted files follow their sources when the pod is edited, except through a subPath", async () => {
    const labels = { downwardAPI: { items: [{ path: "tier", ...field("metadata.labels['tier']") }] } };
    const volumes = [
      { name: "config", configMap: metadata },
      { name: "secret", secret: { secretName: metadata.name } },
      { name: "labels", ...labels },
      { name: "all", projected: { sources: [{ configMap: metadata }, labels] } },
    ];
    const volumeMounts = [
      ...volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
      { name: "config", mountPath: "/etc/colour", subPath: "colour" },
    ];
    const show =
      "for f in /config/colour /secret/key /labels/tier /all/* /etc/colour; do printf '%s,' `cat $f`; done";
    const script = `while :; do ${show}; echo; sleep 0.5; done`;
    const reader = pod("reader", shellContainer(script, { volumeMounts }), { volumes });
    const space = await Space.of(cluster, configMap({ colour: "red" }), secret({ key: "one" }), reader);
    await space.logWith("reader", "red,one,,red,,red,\n");

    await space.apply(configMap({ colour: "blue" }), secret({ key: "two" }));
    await space.kubectl("label", "pod", "reader", "tier=front");
    await space.logWith("reader", "blue,two,front,blue,front,red,\n");
    await space.remove("reader");
  });

  test("a pod waits for its volume's ConfigMap, and then runs a script from it", async () => {
    const volumes = [{ name: "bin", configMap: { ...metadata, defaultMode: 0o555 } }];
    const container = shellContainer("/scripts/start", {
      volumeMounts: [{ name: "bin", mountPath: "/scripts" }],
    });
    const space = await Space.of(cluster, pod("waits", container, { volumes }));
    expect((await space.event("waits", "FailedMount")).message).toContain('configmap "settings" not found');
    await space.apply(configMap({ start: `#!/bin/sh\necho started; ${IDLE}` }));
    await space.logWith("waits", "started");
  });

  test("containers share an emptyDir, which a read-only root leaves writable", async () => {
    const volumeMounts = [{ name: "shared", mountPath: "/shared" }];
    const writer = shellContainer("echo hello >/shared/note", { name: "writer", volumeMounts });
    const script = `${until("[ -s /shared/note ]")}; cat /shared/note; touch /shared/new /tmp/new`;
    const reader = shellContainer(script, {
      volumeMounts,
      securityContext: { readOnlyRootFilesystem: true },
    });
    const space = new Space(cluster);
    expect(
      await space.run(
        "pair",
        "",
        {},
        { containers: [reader, writer], volumes: [{ name: "shared", emptyDir: {} }] },
      ),
    ).toEqual(["hello", "touch: /tmp/new: Read-only file system"]);
  });
});
