import { group } from "../harness/run-scenario.ts";
import { budget, object, pod, unscheduled, requesting, service, workload } from "./objects.ts";

const resourcesOf = { pick: ({ spec, metadata }) => [spec.containers[0].resources, metadata.annotations] };
const asking = (name, requests, limits) => pod(name, unscheduled(requesting(requests, limits)));

async function quota(s, hard, more) {
  await s.create(object("resourceQuotas", "limit", { spec: { hard, ...more } }));
  await s.until(() => s.get("resourceQuotas", "limit")?.status.used);
  await s.snapshot("resourceQuotas");
}

async function limitRange(s, limit) {
  await s.create(object("limitRanges", "range", { spec: { limits: [limit] } }), {
    pick: (body) => body.spec,
  });
  await s.snapshot("limitRanges");
}

/** Builds a scenario with three pods, `ready` of them ready, that tries two evictions. The second is of a ready pod. */
const evicts =
  (spec, ready, victimIsReady = true) =>
  async (s) => {
    await s.create(workload("replicaSets", { replicas: 3 }));
    await s.markReady(3);
    if (ready < 3) await s.markReady(3 - ready, undefined, "False");
    await s.create(budget(spec));
    await s.snapshot("podDisruptionBudgets");
    for (let count = 0; count < 2; count++) {
      const status = victimIsReady || count > 0 ? "True" : "False";
      const [victim] = await s.activePods(1, (each) => each.status.conditions?.[0].status === status);
      await s.evict(victim.metadata.name);
      await s.snapshot("podDisruptionBudgets");
    }
  };

export default [
  ...group(
    { follow: ["podDisruptionBudgets", "pods"], trace: [] },
    {
      "minAvailable allows one eviction, then none": evicts({ minAvailable: 2 }, 3),
      "maxUnavailable as a percentage rounds up": evicts({ maxUnavailable: "34%" }, 3),
      "maxUnavailable of zero allows nothing": evicts({ maxUnavailable: 0 }, 3),
      "an unready pod goes while the budget holds": evicts({ minAvailable: 2 }, 2, false),
      "an unready pod stays while the budget is broken": evicts({ minAvailable: 2 }, 1, false),
      "AlwaysAllow lets an unready pod go": evicts(
        { minAvailable: 2, unhealthyPodEvictionPolicy: "AlwaysAllow" },
        1,
        false,
      ),
      async "two budgets on a pod refuse its eviction"(s) {
        await s.create(pod("a"));
        await s.markReady(1);
        for (const name of ["one", "two"]) await s.create(budget({ minAvailable: 0 }, name));
        await s.snapshot("podDisruptionBudgets");
        await s.evict("a");
      },
      async "a pending pod is evicted whatever the budget"(s) {
        await s.create(pod("a"));
        await s.create(budget({ minAvailable: 1 }));
        await s.snapshot("podDisruptionBudgets");
        await s.evict("a");
        await s.evict("absent");
      },
    },
  ),
  ...group(
    { follow: ["resourceQuotas", "pods"], trace: [] },
    {
      async "a quota counts pods, and frees those that end"(s) {
        await quota(s, { pods: "1" });
        await s.create(pod("a"));
        await s.snapshot("resourceQuotas");
        await s.create(pod("b"));
        await s.markExited(0);
        await s.snapshot("resourceQuotas");
        await s.create(pod("b"));
      },
      async "a compute quota needs requests, and adds them up"(s) {
        await quota(s, { "requests.cpu": "1", "limits.memory": "1Gi" });
        await s.create(pod("bare"));
        await s.create(asking("a", { cpu: "600m" }, { memory: "600Mi" }));
        await s.snapshot("resourceQuotas");
        await s.create(asking("b", { cpu: "600m" }, { memory: "600Mi" }));
      },
      async "a scope picks the pods that count"(s) {
        await quota(s, { pods: "0" }, { scopes: ["BestEffort"] });
        await s.create(pod("a"));
        await s.create(asking("b", { cpu: "1m" }));
      },
      async "a quota counts other objects"(s) {
        await quota(s, { "services.nodeports": "0", "count/deployments.apps": "0", services: "1" });
        await s.create(service({ type: "NodePort" }));
        await s.create(workload("deployments"));
        await s.create(service());
        await s.snapshot("resourceQuotas");
      },
    },
  ),
  ...group(
    { follow: ["resourceQuotas", "replicaSets", "deployments"], trace: ["deployments"] },
    {
      async "a quota shows as a ReplicaFailure"(s) {
        await quota(s, { pods: "1" });
        await s.create(workload("deployments", { replicas: 2 }));
        await s.untilCondition("deployments", "web", "ReplicaFailure");
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["limitRanges"], trace: [] },
    {
      async "a LimitRange fills in defaults"(s) {
        await limitRange(s, { type: "Container", max: { cpu: "1" }, defaultRequest: { memory: "10Mi" } });
        await s.create(pod("a"), resourcesOf);
        await s.create(asking("b", { cpu: "2" }));
      },
      async "a LimitRange bounds containers"(s) {
        await limitRange(s, { type: "Container", min: { cpu: "100m" }, maxLimitRequestRatio: { cpu: "2" } });
        await s.create(asking("a", { cpu: "50m" }, { cpu: "60m" }));
        await s.create(asking("b", { cpu: "100m" }, { cpu: "300m" }));
      },
      async "a LimitRange bounds whole pods"(s) {
        await limitRange(s, { type: "Pod", max: { memory: "1Gi" } });
        await s.create(pod("a"));
        await s.create(asking("b", undefined, { memory: "2Gi" }));
      },
    },
  ),
];
