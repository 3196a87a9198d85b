// Admission together with the other components. test/parity compares its rules with Kubernetes'.
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { beforeEach, expect, test } from "vitest";
import { realSeconds } from "#base/time";
import { celEngine } from "../../services/api-server/cel/engine.ts";
import { definition, version } from "../support/definitions.ts";
import { conditionOf, deployment, PAUSE, service } from "../support/objects.ts";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { eventIn, gone, objectWhen, readyPods } from "../support/wait.ts";

/** What the API server has asked of its webhook, and how long that takes to allow it. */
let webhook;
let celLoads;
beforeEach(() => {
  webhook = { requests: [], delaySeconds: 0 };
  celLoads = 0;
});

const answerInMemory = (clock) => () => {
  const outgoing = new PassThrough();
  void text(outgoing).then(async (body) => {
    const { request, ...type } = JSON.parse(body);
    webhook.requests.push(request);
    await clock.sleep(realSeconds(webhook.delaySeconds));
    const answer = Buffer.from(JSON.stringify({ ...type, response: { uid: request.uid, allowed: true } }));
    outgoing.emit("response", Object.assign(Readable.from([answer]), { statusCode: 200 }));
  });
  return outgoing;
};

const withTestDeps = (start) => (deps, process) => {
  function loadCel() {
    celLoads++;
    return celEngine;
  }
  return start({ ...deps, sendHttps: answerInMemory(deps.clock), loadCel }, process);
};

const cluster = useSimulatedCluster(
  { nodes: 1, hostPorts: [9443] },
  { override: { "api-server": withTestDeps } },
);

const kubectlApply = (...items) =>
  cluster.tryKubectl("apply", "--validate=false", "-f", "-", {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  });

const webhookOn = (resources, clientConfig = { url: "https://localhost:9443/" }) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  metadata: { name: "check" },
  webhooks: [
    {
      name: "check.example.com",
      clientConfig,
      rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources }],
      timeoutSeconds: 30,
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    },
  ],
});

const web = deployment("web", { container: PAUSE, replicas: 1 });

test("webhooks see components as Kubernetes' users, and need no CEL", async () => {
  await kubectlApply(webhookOn(["pods/*"]), definition("example.com"), web);
  await readyPods(cluster, "default", 1);
  const seen = webhook.requests.map(
    ({ subResource = "", userInfo }) => `${subResource} by ${userInfo.username} in ${userInfo.groups[0]}`,
  );
  expect([...new Set(seen)]).toEqual([
    " by system:kube-controller-manager in system:authenticated",
    "binding by system:kube-scheduler in system:authenticated",
    "status by system:node:node-1 in system:nodes",
  ]);
  expect(celLoads).toBe(0);
});

test("a controller waits for a webhook that is slower than its own patience with a silent server", async () => {
  webhook.delaySeconds = 25;
  await kubectlApply(webhookOn(["pods/binding"]), web);
  await cluster.passSeconds(30);
  await readyPods(cluster, "default", 1);
  expect(webhook.requests).toHaveLength(1);
});

test("a chart whose webhooks and API are served by a stand-in installs, with warnings", async () => {
  const chartService = { namespace: "default", name: "chart" };
  const widgets = definition("example.com", [version("v1"), version("v2", { storage: false })]);
  widgets.spec.conversion = {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig: { service: chartService } },
  };
  const metrics = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1beta1.metrics.k8s.io" },
    spec: {
      group: "metrics.k8s.io",
      version: "v1beta1",
      service: chartService,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  };
  const chart = [
    deployment("chart"),
    service("chart", { ports: [{ port: 443, targetPort: 8080 }] }),
    widgets,
    metrics,
  ];
  expect((await kubectlApply(...chart, webhookOn(["pods", "widgets"], { service: chartService }))).code).toBe(
    0,
  );

  const widget = JSON.stringify({
    apiVersion: "example.com/v2",
    kind: "Widget",
    metadata: { name: "a" },
    spec: { size: 1 },
  });
  const { status, headers } = await cluster.api.send("/apis/example.com/v2/namespaces/default/widgets", {
    method: "POST",
    body: widget,
  });
  expect(status).toBe(201);
  expect(headers.warning).toMatch(
    /skips the webhook .*check.example.com.*skips the conversion webhook of widgets.example.com/,
  );
  for (const name of ["check", widgets.metadata.name, metrics.metadata.name]) {
    await eventIn(cluster, "default", { name, reason: "BackendSkipped" });
  }
  await objectWhen(
    cluster,
    "apiServices",
    metrics.metadata.name,
    "",
    (each) => conditionOf(each, "Available")?.status === "True",
  );
  expect((await cluster.api.send("/apis/metrics.k8s.io/v1beta1/nodes")).status).toBe(200);
  await cluster.kubectl("create", "namespace", "other");
  await cluster.kubectl("delete", "namespace", "other", "--wait=false");
  await gone(cluster, "namespaces", "other");
  expect(webhook.requests).toEqual([]);
});

test("a webhook that blocks every write can be removed, even after the API server has restarted", async () => {
  await kubectlApply(webhookOn(["*/*"], { service: { namespace: "default", name: "missing" } }));
  expect((await kubectlApply(web)).stderr).toContain('service "missing" not found');
  await cluster.fault("kill", "api-server");
  await cluster.fault("start", "api-server");
  await cluster.kubectl("delete", "validatingwebhookconfiguration", "check");
  expect((await kubectlApply(web)).code).toBe(0);
  await readyPods(cluster, "default", 1);
});

test("a PUT creates an Event in either of its groups", async () => {
  const event = {
    metadata: { name: "a" },
    regarding: { namespace: "default" },
    type: "Normal",
    reason: "Tried",
    action: "Try",
  };
  const body = JSON.stringify({
    ...event,
    eventTime: "2026-01-01T00:00:00.000000Z",
    reportingController: "example.com/test",
    reportingInstance: "a",
  });
  expect(
    (await cluster.api.send("/apis/events.k8s.io/v1/namespaces/default/events/a", { method: "PUT", body }))
      .status,
  ).toBe(201);
  expect((await cluster.api.get("events", "a", "default")).reason).toBe("Tried");
});
