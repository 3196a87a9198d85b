import { expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { deployment, envOf, pod, shellContainer, webContainer } from "../support/objects.ts";
import { SPARINGLY, waitFor } from "../support/wait.ts";

const cluster = useCluster({}, "--nodes", 1, "--speed", 15);

test("the imperative commands drive a Deployment from creation to deletion", async () => {
  const kubectl = (line) => cluster.kubectl("-n", "shop", ...line.split(" "));
  await kubectl("create namespace shop");
  await kubectl("create deployment web --image=kubedrill/app:1 --port=8080");
  await kubectl("expose deployment web --port=80 --target-port=8080");
  await kubectl("scale deployment web --current-replicas=1 --replicas=2");
  await kubectl("set image deployment/web app=kubedrill/app:2");
  expect(await kubectl("rollout status deployment/web --timeout=60s")).toContain("successfully rolled out");
  await kubectl("wait deployment/web --for=condition=Available --timeout=60s");

  expect(await kubectl("get all -o wide")).toMatch(
    /deployment.apps\/web +2\/2 +2 +2 .* kubedrill\/app:2 +app=web/,
  );
  expect(await kubectl("describe deployment web")).toContain("Scaled up replica set");
  expect(await kubectl("describe node node-1")).toMatch(/shop +web-/);
  await waitFor(
    "pod metrics",
    async () => /web-\S+ +\d+m +\d+Mi/.test(await kubectl("top pods -l app=web")),
    SPARINGLY,
  );
  expect(await kubectl("top nodes")).toMatch(/node-1 +\d+m +\d+% +\d+Mi/);

  await kubectl("delete deployment web --cascade=foreground --timeout=60s");
  expect(await kubectl("get replicasets,pods -o name")).toBe("");
});

test("apply changes only what changed, and refuses a mistyped field", async () => {
  const web = (variables) =>
    deployment("web", { replicas: 0, container: webContainer({ env: envOf(variables) }) });
  const apply = (object) =>
    cluster.tryKubectl("apply", "-n", "applied", "-f", "-", { input: JSON.stringify(object) });
  await cluster.kubectl("create", "namespace", "applied");
  expect((await apply(web({ A: 1, B: 2 }))).stdout).toBe("deployment.apps/web created\n");
  expect(await apply(web({ A: 1, B: 2 }))).toEqual({
    code: 0,
    stdout: "deployment.apps/web unchanged\n",
    stderr: "",
  });

  expect((await apply({ apiVersion: "v1", kind: "List", items: [web({ C: 3, A: 1 })] })).stderr).toBe("");
  const { spec } = await cluster.api.get("deployments", "web", "applied");
  expect(spec.template.spec.containers[0].env).toEqual(envOf({ C: 3, A: 1 }));

  const { stderr } = await apply(pod("typo", webContainer({ readinessProbe: { httpget: { port: 80 } } })));
  expect(stderr).toContain(
    'strict decoding error: unknown field "spec.containers[0].readinessProbe.httpget"',
  );
});

test("kubectl checks a List against OpenAPI v2, and takes what the server would", async () => {
  const spec = {
    type: "object",
    required: ["size"],
    properties: {
      size: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }] },
      count: { type: "integer", default: 1 },
      note: { type: "string", nullable: true },
      free: {
        type: "object",
        "x-kubernetes-preserve-unknown-fields": true,
        properties: { a: { type: "string" } },
      },
    },
  };
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "crates.example.com" },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { plural: "crates", kind: "Crate" },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
        },
      ],
    },
  };
  const crate = (spec) => ({ apiVersion: "example.com/v1", kind: "Crate", metadata: { name: "one" }, spec });
  const apply = (...items) =>
    cluster.tryKubectl("apply", "-f", "-", {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });
  const accepted = { code: 0, stderr: "" };

  const container = webContainer({ resources: { limits: { cpu: 1 } } });
  expect(await apply(definition, deployment("listed", { replicas: 0, container }))).toMatchObject(accepted);
  expect(await apply(crate({ size: 3, note: null, free: { other: 1 } }))).toMatchObject(accepted);
  const mistyped = deployment("listed", { replicas: 0, container: webContainer({ imagee: "x" }) });
  const { stderr } = await apply(mistyped, crate({ count: 2 }));
  expect(stderr).toContain('unknown field "imagee" in io.k8s.api.core.v1.Container');
  expect(stderr).toContain('missing required field "size"');

  const { definitions } = JSON.parse((await cluster.api.send("/openapi/v2")).body);
  expect(definitions["io.k8s.api.core.v1.PodSpec"].required).toEqual(["containers"]);
});

test("logs shows what a container wrote", async () => {
  await cluster.apply("logs", pod("talker", shellContainer("echo one; echo two; sleep 600")));
  await cluster.kubectl("wait", "-n", "logs", "pod/talker", "--for=condition=Ready", "--timeout=60s");
  await waitFor(
    "the last line",
    async () => (await cluster.kubectl("logs", "-n", "logs", "talker", "--tail=1")) === "two\n",
  );
});

test("explain and auth can-i answer", async () => {
  expect(await cluster.kubectl("explain", "deployment.spec.strategy")).toContain(
    "enum: Recreate, RollingUpdate",
  );
  expect(await cluster.kubectl("auth", "can-i", "delete", "pods")).toBe("yes\n");
});

test("componentstatuses tells a dead scheduler from the rest", async () => {
  const statuses = () => cluster.kubectl("get", "componentstatuses");
  await waitFor("health", async () => (await statuses()).match(/ Healthy/g)?.length === 3, SPARINGLY);
  await cluster.kubedrill("kill", "scheduler");
  await waitFor("the Lease to lapse", async () => /scheduler +Unhealthy/.test(await statuses()), {
    intervalMs: 1000,
  });
  expect(await statuses()).toMatch(/etcd-0 +Healthy/);
  await cluster.kubedrill("start", "scheduler");
});
