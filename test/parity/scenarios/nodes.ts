// The node here is only a Node object whose status the scenario writes, so it can stop reporting on any cluster.
import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { object, pod, running, workload } from "./objects.ts";

const NODES = { follow: ["pods"], alone: true };
const node = (s) => s.client.sendOrThrow("GET", s.path("nodes", s.namespace));
const taints = ({ spec }) => (spec.taints ?? []).map(({ key, effect }) => `${key}:${effect}`).sort();
const tolerating = (key, tolerationSeconds) => ({
  tolerations: [{ key, operator: "Exists", effect: "NoExecute", tolerationSeconds }],
});
const on = (s, spec) => running({}, { nodeName: s.namespace, ...spec });
const isDeleting = (s, name) => s.get("pods", name)?.metadata.deletionTimestamp;

function statusWith(conditions) {
  const lastHeartbeatTime = new Date().toISOString();
  return {
    conditions: Object.entries(conditions).map(([type, status]) => ({ type, status, lastHeartbeatTime })),
  };
}

async function join(s) {
  await s.create(object("nodes", s.namespace, { status: statusWith({ Ready: "True" }) }));
  s.cleanUpWith("DELETE", `${s.path("pods")}?gracePeriodSeconds=0`);
  await s.until(async () => taints(await node(s)).length === 0);
}

export default [
  ...group(NODES, {
    async "conditions and cordons become taints"(s) {
      await join(s);
      const status = statusWith({ Ready: "True", MemoryPressure: "True", DiskPressure: "True" });
      await s.patch("nodes", `${s.namespace}/status`, { status });
      await s.patch("nodes", s.namespace, { spec: { unschedulable: true } });
      await s.until(async () => taints(await node(s)).length === 3);
      await s.read("nodes", s.namespace, taints);
    },
    async "a NoExecute taint evicts what does not tolerate it"(s) {
      await join(s);
      await s.create(pod("plain", on(s)));
      await s.create(pod("tolerant", on(s, tolerating("drill"))));
      await s.patch("nodes", s.namespace, { spec: { taints: [{ key: "drill", effect: "NoExecute" }] } });
      await s.until(() => isDeleting(s, "plain"));
      await s.snapshot();
    },
  }),
  ...group(
    { ...NODES, timers: "cluster" },
    {
      async "a silent node's pods turn unready, and are evicted"(s) {
        await join(s);
        await s.create(pod("app", on(s, tolerating("node.kubernetes.io/unreachable", 15))));
        await s.markReady(1);
        await s.patch("nodes", `${s.namespace}/status`, {
          status: statusWith({ Ready: "True", PIDPressure: "False" }),
        });
        await s.time(
          "turning unready",
          () => conditionOf(s.get("pods", "app"), "Ready")?.status === "False",
          5,
        );
        await s.time("the toleration", () => isDeleting(s, "app"), 5);
        await s.read("nodes", s.namespace, (body) => [taints(body), conditionOf(body, "Ready").message]);
        await s.snapshot();
      },
    },
  ),
  ...group(
    { follow: ["statefulSets", "pods"], trace: [], alone: true },
    {
      async "a StatefulSet waits for a pod that no kubelet removes"(s) {
        await join(s);
        await s.create(workload("statefulSets", { serviceName: "web" }, on(s)));
        await s.markReady(1);
        await s.remove("pods", "web-0");
        await s.snapshot();
        await s.remove("pods", "web-0", { gracePeriodSeconds: 0 });
        await s.snapshot();
        await s.remove("statefulSets", "web");
      },
    },
  ),
];
