import { expect, test } from "vitest";
import { simulator, WEB } from "./simulate.ts";

const simulate = simulator();

const NODE_LOSS = {
  steps: [{ kill: "node-of/deploy/web" }, { wait: { ready: "deploy/web", fastForward: true } }],
  expect: [{ timeToRecover: { atLeast: "340s", atMost: "360s" } }],
};

test("a seed gives the same record on a stalling host, and another seed gives other timings", async () => {
  const quiet = await simulate(NODE_LOSS);
  const stall = setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3), 1);
  const busy = await simulate(NODE_LOSS).finally(() => clearInterval(stall));
  const other = await simulate(NODE_LOSS, { seed: 2 });
  expect(JSON.stringify(busy)).toBe(JSON.stringify(quiet));
  expect([quiet.verdict, other.verdict, other.driver]).toEqual([
    "pass",
    "pass",
    { name: "simulated", seed: 2 },
  ]);
  expect(other.checks[0].toMs - other.fromMs).not.toBe(quiet.checks[0].toMs - quiet.fromMs);
  // Nothing is fast-forwarded, so nothing is uncertain.
  expect([quiet.timeline.speeds, quiet.timeline.host, quiet.checks[0].doubt]).toEqual([[], [], undefined]);
});

/** When each pod and node changed, in a form that leaves out the names that were drawn by chance. */
const changesOf = ({ timeline: { pods, nodes } }) =>
  [...nodes, ...pods].map(({ states }) => states.map(({ atMs, state }) => `${state} ${atMs}`));

test.each([
  [1, "131.3s"],
  [2, "134.9s"],
  [3, "138.05s"],
])(
  "with seed %i, failures after %s are noticed just when they are if nothing is skipped",
  async (seed, idle) => {
    const drill = {
      steps: [
        { wait: idle },
        { kill: "node/node-1" },
        { kill: "scheduler/leader" },
        { inject: { target: "deploy/web", fault: "unready", count: 1 } },
        { scale: { target: "deploy/web", replicas: 3 } },
        { wait: "60s" },
      ],
      cluster: { nodes: [{ taints: [{ key: "empty", effect: "NoSchedule" }] }, {}] },
      expect: [{ nodes: { equals: 1 } }],
    };
    const [skipped, whole] = [
      await simulate(drill, { seed }),
      await simulate(drill, { seed, skipsNothing: true }),
    ];
    expect(changesOf(skipped)).toEqual(changesOf(whole));

    const { steps, nodes, pods } = skipped.timeline;
    const secondsUntil = ({ atMs }) => (atMs - steps[1].atMs) / 1000;
    const within = (least, most) => expect.toSatisfy((seconds) => seconds >= least && seconds <= most);
    expect({
      nodeMissed: secondsUntil(nodes.find(({ name }) => name === "node-1").states.at(-1)),
      podScheduled: secondsUntil(pods.at(-1).states.find(({ state }) => state !== "pending")),
      probeFailed: secondsUntil(
        pods.flatMap(({ states }) => states).find(({ state }) => state === "unready"),
      ),
    }).toEqual({ nodeMissed: within(40, 55), podScheduled: within(13, 19), probeFailed: within(20, 31) });
  },
);

test("an HPA shows the same reading, and a wait sees it as soon, as if nothing were skipped", async () => {
  const cpu = { name: "cpu", target: { type: "Utilization", averageUtilization: 50 } };
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const spec = {
    scaleTargetRef,
    minReplicas: 2,
    maxReplicas: 2,
    metrics: [{ type: "Resource", resource: cpu }],
  };
  const hpa = {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web" },
    spec,
  };
  const reading = (atLeast) => ({
    field: { of: "hpa/web", path: "status.currentMetrics[0].resource.current.averageUtilization", atLeast },
  });
  const drill = {
    manifests: [...WEB, hpa],
    cluster: { nodes: 1, images: [{ match: "example.com/web*", standIn: { cpuPerRequest: "20ms" } }] },
    steps: [
      { load: { target: "svc/web", shape: "ramp", rate: 1, peak: 10, duration: "5m", background: true } },
      { wait: "3m" },
      { expect: [reading(25)] },
      { wait: reading(35) },
      { stopLoad: "all" },
    ],
    expect: [{ restarts: 0 }],
  };
  const seenBy = ({ verdict, checks }) => ({
    verdict,
    seen: checks.map(({ observed, toMs }) => [observed, Math.round(toMs / 5000)]),
  });
  expect(seenBy(await simulate(drill))).toEqual({
    ...seenBy(await simulate(drill, { skipsNothing: true })),
    verdict: "pass",
  });
});

test("an interruption ends a long run at once, with what was recorded so far", async () => {
  const interrupt = new AbortController();
  const onStep = () => setImmediate(() => interrupt.abort());
  const record = await simulate(
    { steps: [{ wait: "30d" }], expect: [{ restarts: 0 }] },
    { signal: interrupt.signal, onStep },
  );
  expect([record.verdict, record.error]).toEqual(["error", "the run was interrupted"]);
  expect(record.toMs - record.fromMs).toBeLessThan(86_400_000);
});

test("a real Prometheus is refused, as no seed could repeat its answers", async () => {
  const cluster = { prometheus: { url: "http://127.0.0.1:9", queries: { depth: "up" } } };
  await expect(simulate({ ...NODE_LOSS, cluster })).rejects.toThrow(
    "a simulated run cannot query a real server",
  );
});

test.each([
  [{ kill: "node-of/deploy/web" }, 40_000],
  [{ partition: { target: "svc/web", for: "30s" } }, 30_000],
])("a load meets a fault that is the last step: %j", async (fault, leastMs) => {
  const { verdict, toMs, timeline } = await simulate({
    steps: [{ load: { target: "svc/web", rate: 5 } }, { wait: "30s" }, fault],
    expect: [{ errorRate: "5%" }],
  });
  expect(verdict).toBe("fail");
  expect(toMs - timeline.steps.at(-1).atMs).toBeGreaterThan(leastMs);
});
