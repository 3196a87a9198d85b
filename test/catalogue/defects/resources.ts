import { edit, FEW_WORKERS, limitRange, setEnv, UNDER_QUOTA, WEB } from "../apps.ts";
import { defect } from "../variant.ts";

const NEEDS_MEMORY = edit(WEB, ({ container }) => setEnv(container, { KUBEDRILL_MEMORY: "64Mi" }));

export const resources = [
  defect("memory-limit-low", "Every container is OOM-killed as it starts.", {
    from: NEEDS_MEMORY,
    plant: ({ container }) => (container.resources.limits.memory = "56Mi"),
    advice: /limits\.memory/,
    atStart: true,
  }),
  defect("memory-in-millibytes", "No program fits in 256m, which is a quarter of a byte.", {
    plant: ({ container }) =>
      (container.resources = { requests: { cpu: "10m" }, limits: { memory: "256m" } }),
    advice: /limits\.memory/,
    atStart: true,
  }),
  defect("memory-default-low", "Containers state no limit, and are OOM-killed at the namespace's default.", {
    from: edit(NEEDS_MEMORY, ({ app }) => (app.limits = limitRange({ default: { memory: "56Mi" } }))),
    plant: ({ container }) => delete container.resources.limits,
    advice: /limits\.memory|LimitRange/,
    atStart: true,
  }),
  defect("memory-limit-low-for-spike", "Containers are OOM-killed once each holds 15 requests.", {
    from: edit(WEB, ({ container }) => {
      setEnv(container, { KUBEDRILL_LATENCY: "500ms", KUBEDRILL_MEMORY_PER_REQUEST: "6Mi" });
    }),
    plant: ({ container }) => (container.resources.limits.memory = "95Mi"),
    advice: /limits\.memory/,
  }),
  defect("memory-leak", "Every container grows until it is OOM-killed, whatever its limit.", {
    from: edit(WEB, ({ container }) => (container.resources.limits.memory = "96Mi")),
    plant: ({ container }) => setEnv(container, { KUBEDRILL_LEAK: "10Mi" }),
    advice: /memory|leak/,
  }),
  defect("cpu-request-in-cores", "No node has the 100 cores that were meant as 100m.", {
    plant: ({ container }) => (container.resources.requests.cpu = "100"),
    advice: /requests\.cpu/,
    atStart: true,
  }),
  defect(
    "cpu-limit-low-for-spike",
    "A spike needs 150m of each pod, and requests queue behind a 100m limit.",
    {
      from: edit(WEB, ({ container }) => setEnv(container, { KUBEDRILL_CPU_PER_REQUEST: "5ms" })),
      plant: ({ container }) => (container.resources.limits.cpu = "100m"),
      advice: /limits\.cpu/,
    },
  ),
  defect("too-few-pods-for-spike", "Two pods serve 46 requests a second, and a spike brings 60.", {
    from: FEW_WORKERS,
    plant: ({ spec }) => (spec.replicas = 2),
    advice: /replicas/,
  }),
  defect("quota-needs-limit", "Every pod is refused, as the quota counts a CPU limit that nothing sets.", {
    from: UNDER_QUOTA,
    plant: ({ app }) => delete app.limits,
    advice: /limits\.cpu|quota/i,
    atStart: true,
  }),
  defect("quota-below-replicas", "The second pod is refused, as the quota has memory for one.", {
    from: UNDER_QUOTA,
    plant: ({ quota }) => (quota.spec.hard["requests.memory"] = "48Mi"),
    advice: /quota/i,
    atStart: true,
  }),
  defect("limit-above-range", "Every pod is refused, as its limit is above the LimitRange's maximum.", {
    from: UNDER_QUOTA,
    plant: ({ container }) => (container.resources.limits.memory = "1Gi"),
    advice: /LimitRange|limits\.memory|maximum memory/,
    atStart: true,
  }),
];
