import { describe, expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, aTimeline, speeds, WEB } from "#record/timeline.fixtures";
import { whyUnmeetable } from "./unmeetable-waits.ts";
import { checkOf, evaluate, judge as judgeIn, verdictOf } from "./judge.ts";
import { allowedSpeed } from "./fast-forward.ts";

const MINUTE = { fromMs: 0, toMs: 60_000 };

function judge(expectation, timeline, more = {}) {
  const input = { timeline, window: MINUTE, subject: WEB, ...more };
  return checkOf(judgeIn({ of: "deploy/web", ...expectation }, input), input);
}
const outcomeOf = (...args) => judge(...args).outcome;

describe("requests", () => {
  const timeline = aTimeline({ loads: [aRecordedLoad(20, { 5: 40 })] });

  test.each([
    [{ type: "errorRate", atMost: 0.02 }, "pass", "2% (40 of 2000: 40 timeout)"],
    [{ type: "errorRate", atMost: 0.019 }, "fail", "2% (40 of 2000: 40 timeout)"],
    [{ type: "failedRequests", cause: "refused", atLeast: 1 }, "fail", "0 of 2000: 40 timeout"],
    [{ type: "latency", percentile: 98, atMost: 11 }, "pass", "9.98ms"],
    [{ type: "latency", percentile: 99, atMost: 11 }, "fail", "5s"],
  ])("%o: %s", (expectation, outcome, observed) => {
    expect(judge(expectation, timeline)).toMatchObject({ outcome, observed });
  });

  test.each([
    ["for long enough, at the time", 6, 5000, "inconclusive"],
    ["too briefly", 6, 3000, "fail"],
    ["at another time", 15, 5000, "fail"],
  ])("a latency that misses its bound, with a pod starved %s", (_, second, starvedMillis, outcome) => {
    const usage = [{ atMs: second * 1000, overMs: 1000, cpuMillis: 500, starvedMillis }];
    const starved = { ...timeline, pods: [aRecordedPod("a", "n1", { 0: "ready" }, { usage })] };
    expect(outcomeOf({ type: "latency", percentile: 99, atMost: 1000 }, starved)).toBe(outcome);
  });

  test.each([
    [{ a: 70, b: 30 }, {}, "pass", "0 of 2 (each got from 30 to 70 requests)"],
    [{ a: 100, gone: 5 }, {}, "fail", "1 of 2 (each got from 0 to 100 requests)"],
    [{ a: 70, b: 30 }, { toMs: 5000 }, "fail", "no request was sent to any of its pods"],
    [{ a: 70, b: 30 }, { service: "other/service/web" }, "fail", "no request was sent to any of its pods"],
  ])("idle pods after %o, with %o: %s", (counts, more, outcome, observed) => {
    const pods = Object.entries(counts).map(([pod, requests]) => ({ pod, requests }));
    const loaded = aTimeline({ loads: [{ ...aRecordedLoad(20), pods, ...more }] });
    const window = { fromMs: 10_000, toMs: 20_000 };
    expect(judge({ type: "idlePods", atMost: 0 }, loaded, { window })).toMatchObject({ outcome, observed });
  });

  test("a pod that is idle because it has only just become ready decides nothing", () => {
    const pods = [aRecordedPod("a", "n1", { 0: "ready" }), aRecordedPod("b", "n2", { 19.5: "ready" })];
    const loads = [{ ...aRecordedLoad(20), toMs: 20_000, pods: [{ pod: "a", requests: 2000 }] }];
    expect(outcomeOf({ type: "idlePods", atMost: 0 }, aTimeline({ pods, loads }))).toBe("inconclusive");
  });

  test("a phase counts its own seconds, and one without requests proves nothing", () => {
    const none = { type: "failedRequests", atMost: 0 };
    expect(outcomeOf(none, timeline, { window: { fromMs: 6000, toMs: 60_000 } })).toBe("pass");
    expect(judge(none, timeline, { window: { fromMs: 30_000, toMs: 60_000 } })).toMatchObject({
      outcome: "fail",
      observed: "no request was sent",
    });
  });

  test("a fast-forward is inconclusive only if the requests that it skipped could cross the bound", () => {
    const fast = { ...timeline, speeds: speeds({ 5: 30, 6: 1 }) };
    expect([0.01, 0.1, 0.3].map((atMost) => outcomeOf({ type: "errorRate", atMost }, fast))).toEqual([
      "fail",
      "inconclusive",
      "pass",
    ]);
  });
});

test.each([
  [{ isRedirected: true }, "inconclusive", /reaches no pod/],
  [{ ignored: ["nginx.ingress.kubernetes.io/limit-rps"] }, "inconclusive", /limit-rps had no effect on/],
  [{ ignored: ["nginx.ingress.kubernetes.io/auth-url"] }, "pass", /^0 of 2000; \S+auth-url had no effect$/],
])("a load through an Ingress with %j is %s", (more, outcome, words) => {
  const timeline = aTimeline({ loads: [{ ...aRecordedLoad(20), ...more }] });
  const check = judge({ type: "failedRequests", atMost: 0 }, timeline);
  expect([check.outcome, check.doubt ?? check.observed]).toEqual([outcome, expect.stringMatching(words)]);
  expect(outcomeOf({ type: "leastAvailable", atLeast: 1 }, timeline)).toBe("pass");
});

test("a fast-forward waits for a stand-in's init container, and blames no pod for another's", () => {
  const initializing = (container) => {
    const pod = aRecordedPod("a", "n1", { 0: "starting" }, { runsOnce: true, ...container });
    return [{ ...pod, containers: [...pod.containers, ...aRecordedPod("a", "n1", {}).containers] }];
  };
  const timed = aTimeline({ pods: initializing({ profile: { runTime: "40s" } }) });
  expect([30_000, 50_000].map((atMs) => allowedSpeed(timed, atMs, 30))).toEqual([1, 30]);
  const skipped = aTimeline({ pods: initializing({ program: "built-in" }), speeds: speeds({ 5: 30 }) });
  expect(outcomeOf({ type: "pods", state: "ready", atLeast: 1 }, skipped)).toBe("inconclusive");
});

test("requests that are judged straight after a fault prove nothing of it", () => {
  const outcomeAfter = (...steps) =>
    outcomeOf({ type: "failedRequests", atMost: 0 }, aTimeline({ loads: [aRecordedLoad(60)], steps }));
  const kill = { atMs: 59_200, type: "kill", text: "kill proxy" };
  expect(outcomeAfter(kill, { atMs: 59_300, type: "expect" })).toBe("inconclusive");
  expect(outcomeAfter({ ...kill, atMs: 30_000 })).toBe("pass");
});

test.each([
  ["from a change that began it", { 0: "ready", 40: "starting", 45: "ready" }, "5s"],
  ["from the start, if it began before the change", { 0: "starting", 45: "ready" }, "45s"],
])("a recovery with no fault is timed %s", (_, states, observed) => {
  const pods = [aRecordedPod("a", "n1", { 0: "ready" }), aRecordedPod("b", "n2", states)];
  const timeline = aTimeline({ pods, steps: [{ atMs: 40_000, type: "exec" }] });
  expect(judge({ type: "timeToRecover", atMost: 30_000 }, timeline).observed).toBe(observed);
});

describe("a lost node", () => {
  const lost = {
    steps: [{ atMs: 2000, type: "kill" }],
    faults: [aFault(2, "kill", "n2")],
    pods: [
      aRecordedPod("a", "n1", { 0: "ready" }),
      aRecordedPod("b", "n2", { 0: "ready", 10: "unready" }),
      aRecordedPod("c", "n1", { 20: "starting", 22: "ready" }),
    ],
  };

  test("takes its pods out at once, though the API still calls them ready", () => {
    const window = { fromMs: 0, toMs: 5000 };
    expect(judge({ type: "leastAvailable", atLeast: 2 }, aTimeline(lost), { window })).toMatchObject({
      outcome: "fail",
      observed: "1",
    });
    expect(judge({ type: "timeToRecover", atMost: 1e9 }, aTimeline(lost), { window }).observed).toBe(
      "it is still short of pods",
    );
  });

  test("has recovered once its pods are replaced and requests succeed, or it is back", () => {
    const recovery = { type: "timeToRecover", atMost: 25_000 };
    expect(judge(recovery, aTimeline(lost)).observed).toBe("20s");
    expect(judge(recovery, aTimeline({ ...lost, loads: [aRecordedLoad(60, { 30: 1 })] }))).toMatchObject({
      outcome: "fail",
      observed: "29s",
    });
    expect(
      judge(recovery, aTimeline({ faults: [aFault(2, "partition", "n2"), aFault(7, "heal", "n2")] }))
        .observed,
    ).toBe("7s");
  });

  test.each([
    ["its own Service", "web", {}, "29s"],
    ["another workload", "shop", {}, "20s"],
    ["a workload that calls it", "shop", { profile: { requestNeeds: "web:80" } }, "29s"],
    ["a real program, which may call it", "shop", { program: "own" }, "29s"],
  ])("counts a load on %s only if that may need it", (_, target, container, observed) => {
    const behind = (pod, name) => ({ ...pod, services: [`default/service/${name}`] });
    const shop = {
      ...aRecordedPod("s", "n1", { 0: "ready" }, container),
      workload: "default/deployment/shop",
    };
    const pods = [...lost.pods.map((pod) => behind(pod, "web")), behind(shop, "shop")];
    const loads = [{ ...aRecordedLoad(60, { 30: 1 }), service: `default/service/${target}` }];
    const timeline = aTimeline({ ...lost, pods, loads });
    expect(judge({ type: "timeToRecover", atMost: 25_000 }, timeline).observed).toBe(observed);
  });

  test("recovers in cluster time, with the uncertainty that a fast-forward adds", () => {
    const timeline = aTimeline({ ...lost, speeds: speeds({ 10: 30, 20: 1 }) });
    const within = (seconds) => outcomeOf({ type: "timeToRecover", atMost: seconds * 1000 }, timeline);
    expect([200, 320, 400].map(within)).toEqual(["fail", "inconclusive", "pass"]);
  });
});

test.each([
  [{ type: "replicas", atLeast: 2, atMost: 6 }, "pass"],
  [{ type: "replicas", atLeast: 3, atMost: 6 }, "fail"],
  [{ type: "mostReplicas", atLeast: 6 }, "pass"],
  [{ type: "leastReplicas", atMost: 1 }, "fail"],
  [{ type: "reversals", equals: 2 }, "pass"],
])("of replicas 2, 4, 6, 3, 5: %o is a %s", (expectation, outcome) => {
  expect(outcomeOf(expectation, aTimeline({}, [2, 4, 6, 3, 5]))).toBe(outcome);
});

test.each([
  [{ type: "leastAvailable", atLeast: 1 }, "at least 1 available replica of deploy/web throughout"],
  [{ type: "leastAvailable", equals: 0 }, "exactly 0 available replicas of deploy/web at its lowest"],
  [{ type: "replicas", atLeast: 1, atMost: 6 }, "from 1 to 6 desired replicas of deploy/web throughout"],
  [{ type: "leastReplicas", atMost: 2 }, "at most 2 desired replicas of deploy/web at its lowest"],
  [{ type: "mostReplicas", atLeast: 4 }, "at least 4 desired replicas of deploy/web at its highest"],
  [{ type: "mostReplicas", atMost: 4 }, "at most 4 desired replicas of deploy/web throughout"],
  [{ type: "reversals", atMost: 1 }, "at most 1 reversal in the scaling of deploy/web"],
  [{ type: "timeToRecover", atMost: 30_000 }, "recovery time of deploy/web at most 30s"],
])("%o is worded as: %s", (expectation, expected) => {
  expect(judge(expectation, aTimeline()).expected).toBe(expected);
});

test("no restarts is no pass for what never ran, or for a leak that a fast-forward cut short", () => {
  const none = { type: "restarts", atMost: 0 };
  const fast = (container) =>
    aTimeline({ speeds: speeds({ 0: 30 }), pods: [aRecordedPod("a", "n1", { 0: "ready" }, container)] });
  const usage = [1, 2, 3].map((second) => ({ atMs: second * 1000, memoryBytes: 50 + second }));
  expect(outcomeOf(none, aTimeline(), { subject: "default/deployment/wbe" })).toBe("fail");
  expect(outcomeOf(none, fast({ usage, limits: { memoryBytes: 200 } }))).toBe("pass");
  expect(outcomeOf(none, fast({ usage, limits: { memoryBytes: 100 } }))).toBe("inconclusive");
  expect(outcomeOf(none, fast({ profile: { crashAfter: "2m" } }))).toBe("inconclusive");
  expect(outcomeOf(none, fast({ restartsAtMs: [5], profile: { leak: "1Mi" } }))).toBe("fail");
});

test("a pod that started during a fast-forward makes any check inconclusive", () => {
  const timeline = aTimeline({
    speeds: speeds({ 10: 30 }),
    pods: [aRecordedPod("a", "n1", { 0: "starting", 15: "ready" })],
  });
  expect(judge({ type: "pods", equals: 1 }, timeline).doubt).toBe("pod a was starting during a fast-forward");
});

test.each([
  [{ path: "status.conditions[type=Available].status", equals: true }, "pass"],
  [{ path: "status.conditions[type=Other].status", equals: "True" }, "fail"],
  [{ path: "metadata.labels[a.b/c]", contains: "ue" }, "pass"],
  [{ path: "spec.limits[0].memory", atLeast: "1Gi" }, "fail"],
  [{ path: "spec.limits[0].memory", equals: "0.5Gi" }, "pass"],
  [{ path: "status.readyReplicas", equals: 0 }, "pass"],
  [{ path: "status.redy", atMost: 3 }, "fail"],
  [{ path: "constructor", exists: false }, "pass"],
])("field %o is a %s", (wanted, outcome) => {
  const object = {
    metadata: { labels: { "a.b/c": "value" } },
    spec: { limits: [{ memory: "512Mi" }] },
    status: { conditions: [{ type: "Available", status: "True" }] },
  };
  expect(outcomeOf({ type: "field", ...wanted }, aTimeline(), { object })).toBe(outcome);
  expect(outcomeOf({ type: "field", ...wanted }, aTimeline())).toBe("fail");
});

test.each([
  ["at rest", {}, 30],
  ["while a pod starts", { pods: [aRecordedPod("a", "n1", { 58: "starting" })] }, 1],
  [
    "while a slow stand-in starts",
    { pods: [aRecordedPod("a", "n1", { 30: "starting" }, { profile: { startup: "40s" } })] },
    1,
  ],
  ["once a pod has had its time to start", { pods: [aRecordedPod("a", "n1", { 30: "starting" })] }, 30],
  ["while a pod terminates", { pods: [aRecordedPod("a", "n1", { 1: "terminating" })] }, 1],
  [
    "when that pod's node is dead",
    { pods: [aRecordedPod("a", "n1", { 1: "terminating" })], faults: [aFault(0, "kill", "n1")] },
    30,
  ],
  [
    "until a dead node is noticed",
    { faults: [aFault(0, "kill", "n1")], nodes: [{ name: "n1", states: [{ state: "ready" }] }] },
    8,
  ],
  ["while a standby takes over", { faults: [{ atMs: 50_000, verb: "kill", components: ["hpa/1"] }] }, 1],
  ["while load ramps", { loads: [{ changes: [{ fromMs: 0, toMs: 70_000 }] }] }, 1],
  ["under an HPA", { workloads: [{ autoscaled: true }] }, 15],
])("the speed %s", (_name, parts, speed) => {
  expect(allowedSpeed(aTimeline(parts), 60_000, 30)).toBe(speed);
});

test("one certain failure fails a run, unless the whole run is in doubt", () => {
  expect(verdictOf([{ outcome: "fail" }, { outcome: "inconclusive" }], [])).toBe("fail");
  expect(verdictOf([{ outcome: "fail" }], ["kubedrill's proxy died"])).toBe("inconclusive");
});

describe("the state from before a fault meets nothing", () => {
  const nodes = ["n1", "n2"].map((name) => ({ name, states: [{ atMs: 0, state: "ready" }] }));
  const killed = aTimeline({ nodes, faults: [aFault(2, "kill", "n2")] });
  const hang = (second, fault) => ({ atMs: second * 1000, type: "inject", injected: { fault, pods: ["a"] } });
  const object = {
    kind: "Deployment",
    metadata: {},
    spec: { replicas: 2 },
    status: { replicas: 2, updatedReplicas: 2, availableReplicas: 2 },
  };

  test.each([
    [{ type: "nodes", equals: 2 }, "fail"],
    [{ type: "nodes", equals: 1 }, "fail"],
    [{ type: "nodes", atLeast: 1 }, "pass"],
    [{ type: "pods", state: "ready", equals: 2 }, "fail"],
  ])("before a dead node is noticed, %o is a %s", (expectation, outcome) => {
    expect(outcomeOf(expectation, killed)).toBe(outcome);
  });

  test("a dead node and its pod are not ready, though the API says so", () => {
    const ready = (kind, subject) =>
      outcomeOf({ type: "ready" }, killed, {
        subject,
        object: { kind, status: { conditions: [{ type: "Ready", status: "True" }] } },
      });
    expect([ready("Node", "node/n2"), ready("Pod", "default/pod/b"), ready("Pod", "default/pod/a")]).toEqual([
      "fail",
      "fail",
      "pass",
    ]);
  });

  test("a killed node that is started again has its pods back only once they are ready anew", () => {
    const faults = [aFault(2, "kill", "n2"), aFault(4, "start", "n2")];
    const restarted = [
      aRecordedPod("a", "n1", { 0: "ready" }),
      aRecordedPod("b", "n2", { 0: "ready", 5: "starting", 6: "ready" }),
    ];
    expect(outcomeOf({ type: "ready" }, aTimeline({ faults }), { object })).toBe("fail");
    expect(outcomeOf({ type: "ready" }, aTimeline({ faults, pods: restarted }), { object })).toBe("pass");
  });

  test("a hung pod is not available until it is cleared", () => {
    expect(outcomeOf({ type: "ready" }, aTimeline({ steps: [hang(2, "hang")] }), { object })).toBe("fail");
    expect(
      outcomeOf({ type: "ready" }, aTimeline({ steps: [hang(2, "hang"), hang(4, "clear")] }), { object }),
    ).toBe("pass");
  });

  test("a restart that never showed as unready still took the pod away", () => {
    const pods = [aRecordedPod("a", "n1", { 0: "ready", 5: "ready" }, { restartsAtMs: [5000] })];
    expect(outcomeOf({ type: "leastAvailable", atLeast: 1 }, aTimeline({ pods }, [1]))).toBe("fail");
  });

  test("a restart that waits for its back-off counts against a bound", () => {
    const pods = [
      aRecordedPod("a", "n1", { 0: "ready", 5: "backing-off" }, { exits: [{ atMs: 5000, exitCode: 137 }] }),
    ];
    expect(judge({ type: "restarts", atMost: 0 }, aTimeline({ pods }))).toMatchObject({
      outcome: "fail",
      observed: "0, and 1 more after a back-off",
    });
  });

  test("a recovery that is judged before its bound, or with nothing to recover from, is undecided", () => {
    const within = (atMost, timeline) => outcomeOf({ type: "timeToRecover", atMost }, timeline);
    expect([within(600_000, killed), within(30_000, killed), within(30_000, aTimeline())]).toEqual([
      "inconclusive",
      "fail",
      "inconclusive",
    ]);
  });
});

describe("a fault that struck no pod", () => {
  const idle = {
    faults: [aFault(2, "kill", "n3")],
    steps: [{ atMs: 1990, type: "kill" }],
    loads: [aRecordedLoad(20)],
  };
  const agent = { ...aRecordedPod("agent", "n3", { 0: "ready" }), workload: "default/daemonset/agent" };
  const survives = { type: "leastAvailable", atLeast: 1 };

  test.each([
    ["proves nothing about pods", survives, idle, "inconclusive"],
    ["nor about requests", { type: "failedRequests", atMost: 0 }, idle, "inconclusive"],
    [
      "though it took a DaemonSet's pod",
      survives,
      { ...idle, pods: [aRecordedPod("a", "n1", { 0: "ready" }), agent] },
      "inconclusive",
    ],
    ["excuses no failure", { type: "leastAvailable", atLeast: 3 }, idle, "fail"],
    ["leaves a check of nodes alone", { type: "nodes", equals: 0 }, idle, "pass"],
    [
      "does not void another that struck",
      survives,
      { ...idle, faults: [...idle.faults, aFault(3, "kill", "n2")] },
      "pass",
    ],
    [
      "does not void a rollout that follows it",
      survives,
      { ...idle, steps: [{ atMs: 5000, type: "restart" }] },
      "pass",
    ],
  ])("%s", (_, expectation, parts, outcome) =>
    expect(outcomeOf(expectation, aTimeline(parts))).toBe(outcome),
  );
});

describe("a wait can no longer be met", () => {
  const job = (type) => ({
    kind: "Job",
    metadata: {},
    spec: { template: {} },
    status: { conditions: type ? [{ type, status: "True", reason: "BackoffLimitExceeded" }] : [] },
  });
  const deployment = (image) => ({
    kind: "Deployment",
    metadata: {},
    spec: { template: { spec: { containers: [{ image }] } } },
    status: {},
  });
  const unpulled = [
    {
      ...aRecordedPod("a", "n1", {}),
      states: [{ atMs: 0, state: "backing-off", reason: "ImagePullBackOff" }],
    },
  ];

  test.each([
    [{ type: "ready" }, { object: job("Failed") }, "the Job has failed (BackoffLimitExceeded)"],
    [{ type: "ready" }, { object: job() }, undefined],
    [{ type: "gone" }, { object: job("Failed") }, undefined],
    [
      { type: "ready" },
      { object: { kind: "Pod", metadata: {}, spec: {}, status: { phase: "Failed" } } },
      "the pod has ended as Failed",
    ],
    [
      { type: "ready" },
      { object: deployment("web"), timeline: aTimeline({ pods: unpulled }) },
      "its image cannot be pulled",
    ],
    [
      { type: "ready" },
      { object: deployment("web:fixed"), timeline: aTimeline({ pods: unpulled }) },
      undefined,
    ],
    [{ type: "leastAvailable", atLeast: 3 }, {}, "it has passed its bound"],
    [{ type: "restarts", atLeast: 1 }, {}, undefined],
  ])("%o, case %#", (expectation, more, reason) => {
    const input = { timeline: aTimeline(), window: MINUTE, subject: WEB, ...more };
    expect(whyUnmeetable(expectation, input, evaluate(expectation, input))).toBe(reason);
  });
});
