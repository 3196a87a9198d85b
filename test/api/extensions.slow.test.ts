// Webhooks and aggregated APIs over real TLS connections.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { drillWorkspace } from "../drills/workspace.ts";
import { ISOLATIONS, TestCluster, useCluster } from "../support/cluster.ts";
import { conditionOf, deployment, PAUSE, service } from "../support/objects.ts";
import { PROJECT } from "../support/programs.ts";
import { gone, objectWhen, readyPods, waitFor } from "../support/wait.ts";
import { serveWebhooks } from "../support/webhook-server.ts";

const host = await serveWebhooks();
afterAll(host.stop);

const libraryFile = (path) => readFileSync(join(PROJECT, "drills", path), "utf8");
const { certificate } = parse(libraryFile("webhook-blocks-recovery.drill.yaml")).variables;

const webhookFor = (clientConfig, more) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "MutatingWebhookConfiguration",
  metadata: { name: "labeller" },
  webhooks: [
    {
      name: "labeller.example.com",
      clientConfig,
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
      ...more,
    },
  ],
});

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, nodes: 1, speed: 10, hostPorts: [host.port] });
  const apply = (...items) =>
    cluster.kubectl("apply", "-f", "-", { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });

  /** Hands a group version to the test's own server. */
  async function register(group, version, resources, handle) {
    const root = `/apis/${group}/${version}`;
    host.handlers.set(root, (call) => (call.request.url === root ? { body: { resources } } : handle(call)));
    const name = `${version}.${group}`;
    await apply(
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "host" },
        spec: { type: "ExternalName", externalName: "localhost" },
      },
      {
        apiVersion: "apiregistration.k8s.io/v1",
        kind: "APIService",
        metadata: { name },
        spec: {
          group,
          version,
          service: { namespace: "default", name: "host", port: host.port },
          insecureSkipTLSVerify: true,
          groupPriorityMinimum: 100,
          versionPriority: 100,
        },
      },
    );
    await objectWhen(
      cluster,
      "apiServices",
      name,
      "",
      (each) => conditionOf(each, "Available")?.reason === "Passed",
    );
    return () => cluster.kubectl("delete", "apiservice", name);
  }

  test("a pod's webhook is called through its Service, and `why` names it once it blocks itself", async () => {
    const [server, ...others] = parseAllDocuments(
      libraryFile("apps/labeller.yaml").replace("${certificate}", certificate),
    ).map((each) => each.toJS());
    if (isolation === "none") {
      // Volumes have no effect there.
      for (const [name, data] of Object.entries(others[1].data))
        writeFileSync(join(cluster.home, name), Buffer.from(data, "base64"));
      const [container] = server.spec.template.spec.containers;
      container.args = container.args.map((arg) => arg.replace("/tls/", `${cluster.home}/`));
    }
    await cluster.kubectl("create", "namespace", "policy");
    await apply(server, ...others);
    await readyPods(cluster, "policy", 1);
    await apply(
      webhookFor({
        service: { namespace: "policy", name: "labeller", path: "/add-label" },
        caBundle: certificate,
      }),
    );
    const labelled = () =>
      cluster.kubectl(
        "run",
        "a",
        "--image",
        PAUSE.image,
        "--dry-run=server",
        "-o",
        "jsonpath={.metadata.labels.added-label}",
      );
    expect(await waitFor("the webhook to be routed", labelled)).toBe("yes");

    await cluster.kubectl("-n", "policy", "scale", "deploy/labeller", "--replicas=0");
    await waitFor("the webhook to go", async () => (await cluster.api.list("pods", "policy")).length === 0);
    await cluster.kubectl("-n", "policy", "scale", "deploy/labeller", "--replicas=1");
    await objectWhen(cluster, "deployments", "labeller", "policy", (each) =>
      conditionOf(each, "ReplicaFailure"),
    );
    expect(await cluster.kubedrill("why", "deploy/labeller", "-n", "policy")).toContain(
      "Webhook labeller.example.com blocks the pods that serve it",
    );
    await expect(labelled()).rejects.toThrow("failed calling webhook");
    await waitFor("why to warn", async () =>
      (await cluster.kubedrill("why", "svc/kubernetes")).includes(
        "blocked CREATE of pods in namespace default",
      ),
    );
    await cluster.kubectl("delete", "mutatingwebhookconfiguration", "labeller");
  });

  test("an autoscaler reads the adapters that take over, and the built-in ones return after them", async () => {
    const web = deployment("web", {
      container: { ...PAUSE, resources: { requests: { cpu: "10m" } } },
      replicas: 1,
    });
    const names = async () =>
      (await cluster.api.list("pods", "default", "app=web")).map(({ metadata }) => metadata.name);
    const usage = {
      timestamp: "2100-01-01T00:00:00Z",
      window: "1s",
      containers: [{ name: "app", usage: { memory: "7Mi" } }],
    };
    const removals = [
      await register(
        "metrics.k8s.io",
        "v1beta1",
        [{ name: "pods", kind: "PodMetrics", namespaced: true, verbs: ["list"] }],
        async () => ({
          body: {
            items: (await names()).map((name) => ({ metadata: { namespace: "default", name }, ...usage })),
          },
        }),
      ),
      await register("custom.metrics.k8s.io", "v1beta1", [{ name: "pods/jobs" }], async () => ({
        body: { items: (await names()).map((name) => ({ describedObject: { name }, value: "30" })) },
      })),
    ];
    const metrics = [
      {
        type: "Resource",
        resource: { name: "memory", target: { type: "AverageValue", averageValue: "1Gi" } },
      },
      {
        type: "Pods",
        pods: { metric: { name: "jobs" }, target: { type: "AverageValue", averageValue: "10" } },
      },
    ];
    const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
    await apply(web, {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web" },
      spec: { scaleTargetRef, maxReplicas: 2, metrics },
    });
    const { status } = await objectWhen(
      cluster,
      "horizontalPodAutoscalers",
      "web",
      "default",
      (each) => each.status.desiredReplicas === 2,
    );
    expect(
      status.currentMetrics.map(({ resource, pods }) => (resource ?? pods).current.averageValue),
    ).toEqual([expect.stringMatching(/^(7Mi|7340032)$/), "30"]);
    expect((await cluster.api.send("/apis/custom.metrics.k8s.io/v1beta2")).status).toBe(404);

    for (const remove of removals) await remove();
    expect((await cluster.api.send("/apis/custom.metrics.k8s.io/v1beta2")).status).toBe(200);
    await waitFor("the built-in metrics", () => cluster.kubectl("top", "nodes"));
  });

  test("an aggregated API learns who calls, streams, upgrades, and is emptied with a namespace", async () => {
    const items = new Map([["a", { metadata: { namespace: "doomed", name: "a" } }]]);
    const resources = [
      {
        name: "widgets",
        singularName: "widget",
        kind: "Widget",
        namespaced: true,
        verbs: ["list", "watch", "delete"],
      },
    ];
    const remove = await register(
      "example.com",
      "v1",
      resources,
      ({ request: { method, url, headers, socket }, response }) => {
        if (url.endsWith("watch=true")) return void response.write("first\n");
        if (method === "DELETE") items.delete(url.split("/").at(-1));
        return {
          body: { headers, client: socket.getPeerX509Certificate().fingerprint, items: [...items.values()] },
        };
      },
    );
    const widgets = "/apis/example.com/v1/namespaces/doomed/widgets";
    expect(await cluster.kubectl("api-resources", "--api-group", "example.com")).toContain("Widget");

    const { headers, client } = JSON.parse(
      (await cluster.api.send(widgets, { headers: { "x-remote-user": "other", "x-remote-extra-a": "b" } }))
        .body,
    );
    const { data } = await cluster.api.get("configMaps", "extension-apiserver-authentication", "kube-system");
    expect(client).toBe(new X509Certificate(data["requestheader-client-ca-file"]).fingerprint);
    expect([headers["x-remote-user"], headers["x-remote-extra-a"], headers.authorization]).toEqual([
      "kubedrill-admin",
      undefined,
      undefined,
    ]);
    expect((await cluster.api.send(widgets, { headers: { "impersonate-user": "nobody" } })).status).toBe(403);

    const watch = await cluster.api.open(`${widgets}?watch=true`);
    expect(String(await once(watch, "data"))).toBe("first\n");
    watch.on("error", () => {}).destroy();

    host.server.once("upgrade", (_request, socket) =>
      socket.end("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello"),
    );
    const { clusters, users } = parse(readFileSync(cluster.kubeconfig, "utf8"));
    const [{ cluster: server }, { user }] = [clusters[0], users[0]];
    const upgrade = request(`${server.server}${widgets}/a/console`, {
      ca: Buffer.from(server["certificate-authority-data"], "base64"),
      headers: { authorization: `Bearer ${user.token}`, connection: "Upgrade", upgrade: "echo" },
    });
    const [, socket, head] = await once(upgrade.end(), "upgrade");
    expect(`${head}${await text(socket)}`).toBe("hello");

    await cluster.kubectl("create", "namespace", "doomed");
    await cluster.kubectl("delete", "namespace", "doomed", "--wait=false");
    await gone(cluster, "namespaces", "doomed");
    expect(items.size).toBe(0);
    await remove();
  });
});

test("a kept cluster starts although a webhook blocks every write", async () => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  await cluster.up({ nodes: 1 });
  const rules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"] }];
  const input = JSON.stringify(webhookFor({ service: { namespace: "default", name: "missing" } }, { rules }));
  await cluster.kubectl("apply", "-f", "-", { input });
  const nextSecondMs = Math.ceil(Date.now() / 1000) * 1000;
  await cluster.kubedrill("down", "--keep");
  await waitFor("a later timestamp than the webhook's", () => Date.now() > nextSecondMs);
  await cluster.up({ nodes: 1 });

  await expect(cluster.kubectl("label", "node", "node-1", "a=b")).rejects.toThrow("failed calling webhook");
  await cluster.kubectl("delete", "mutatingwebhookconfiguration", "labeller");
  await cluster.kubectl("label", "node", "node-1", "a=b");
});

test("a drill's verdict names a webhook that was skipped for a controller's write", async () => {
  const manifests = [
    deployment("chart", { replicas: 1 }),
    service("chart", { ports: [{ port: 443, targetPort: 8080 }] }),
    webhookFor({ service: { namespace: "default", name: "chart" } }),
  ];
  const steps = [{ scale: { target: "deploy/chart", replicas: 2 } }, { wait: { ready: "deploy/chart" } }];
  const { code, stdout } = await drillWorkspace({ cluster: { nodes: 1 }, manifests, steps }).run();
  expect(code, stdout).toBe(0);
  expect(stdout).toContain('kubedrill skips the webhook "labeller.example.com"');
});
