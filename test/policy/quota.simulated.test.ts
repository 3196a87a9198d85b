import { describe, expect, test } from "vitest";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { conditionOf, deployment, pod, service, PAUSE } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";

const cluster = useSimulatedCluster({ nodes: 1 });

const quota = (hard, more = {}) => ({
  apiVersion: "v1",
  kind: "ResourceQuota",
  metadata: { name: "team" },
  spec: { hard, ...more },
});
/** Quotas count pods that do not run, too. */
const GATED = { schedulingGates: [{ name: "example.com/hold" }] };
const asking = (name, resources, spec) => pod(name, { ...PAUSE, resources }, { ...GATED, ...spec });

async function post(namespace, plural, object, query = "") {
  const path = `/api/v1/namespaces/${namespace}/${plural}${query}`;
  const { status, body } = await cluster.api.send(path, { method: "POST", body: JSON.stringify(object) });
  return status === 201 ? "created" : JSON.parse(body).message;
}
const usageBecomes = (namespace, used) =>
  waitFor(`a usage of ${JSON.stringify(used)}`, async () => {
    expect((await cluster.api.get("resourceQuotas", "team", namespace)).status.used).toEqual(used);
    return true;
  });

describe("ResourceQuota", () => {
  test("admits exactly its worth of simultaneous creations, and what a deletion frees", async () => {
    await cluster.apply("race", quota({ "requests.cpu": "1", "requests.memory": "4Gi" }));
    const small = (name) => asking(name, { requests: { cpu: "100m", memory: "128Mi" } });
    expect(await post("race", "pods", small("dry"), "?dryRun=All")).toBe("created");
    const answers = await Promise.all(
      Array.from({ length: 40 }, (_, i) => post("race", "pods", small(`p${i}`))),
    );
    expect(answers.filter((answer) => answer === "created")).toHaveLength(10);
    await usageBecomes("race", { "requests.cpu": "1", "requests.memory": "1280Mi" });
    expect(await post("race", "pods", small("late"))).toBe(
      'pods "late" is forbidden: exceeded quota: team, requested: requests.cpu=100m, used: requests.cpu=1, limited: requests.cpu=1',
    );
    await cluster.kubectl("delete", "pod", `p${answers.indexOf("created")}`, "-n", "race");
    expect(await post("race", "pods", small("late"))).toBe("created");
  });

  test("wants requests stated, which a LimitRange's defaults do", async () => {
    await cluster.apply("stated", quota({ "requests.cpu": "1", "limits.cpu": "1" }));
    expect(await post("stated", "pods", asking("a"))).toBe(
      'pods "a" is forbidden: failed quota: team: must specify limits.cpu for: app; requests.cpu for: app',
    );
    const limits = [
      { type: "Container", default: { cpu: "200m" }, defaultRequest: { cpu: "50m" }, max: { cpu: "500m" } },
    ];
    await cluster.apply("stated", {
      apiVersion: "v1",
      kind: "LimitRange",
      metadata: { name: "l" },
      spec: { limits },
    });
    expect(await post("stated", "pods", asking("a"))).toBe("created");
    expect(await post("stated", "pods", asking("b", { limits: { cpu: "600m" } }))).toBe(
      'pods "b" is forbidden: maximum cpu usage per Container is 500m, but limit is 600m',
    );
    await usageBecomes("stated", { "requests.cpu": "50m", "limits.cpu": "200m" });
  });

  test("with a scope, holds only the pods of that priority class", async () => {
    await cluster.kubectl("create", "priorityclass", "gold", "--value=10");
    const matchExpressions = [{ scopeName: "PriorityClass", operator: "In", values: ["gold"] }];
    await cluster.apply("scoped", quota({ pods: "1" }, { scopeSelector: { matchExpressions } }));
    const ranked = (name, priorityClassName) =>
      post("scoped", "pods", asking(name, {}, { priorityClassName }));
    expect([await ranked("a", "gold"), await ranked("b"), await ranked("c")]).toEqual(
      Array(3).fill("created"),
    );
    expect(await ranked("d", "gold")).toContain("exceeded quota: team, requested: pods=1, used: pods=1");
    expect(await ranked("e", "tin")).toBe('pods "e" is forbidden: no PriorityClass with name tin was found');
    expect((await cluster.api.get("pods", "a", "scoped")).spec.priority).toBe(10);
  });

  test("counts other kinds, refuses an update that grows, and shows on a Deployment", async () => {
    const hard = { pods: "2", "count/deployments.apps": "1", "services.nodeports": "0" };
    await cluster.apply("kinds", quota(hard), service("web"), deployment("web", { podSpec: GATED }));
    await expect(cluster.apply("kinds", deployment("other"))).rejects.toThrow(
      "used: count/deployments.apps=1",
    );
    await expect(cluster.apply("kinds", service("web", { type: "NodePort" }))).rejects.toThrow(
      "requested: services.nodeports=1",
    );
    const failure = await waitFor("ReplicaFailure", async () =>
      conditionOf(await cluster.api.get("deployments", "web", "kinds"), "ReplicaFailure"),
    );
    expect(failure.message).toContain(
      "exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2",
    );
    await usageBecomes("kinds", hard);
  });
});
