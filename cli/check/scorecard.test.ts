import { describe, expect, test } from "vitest";
import { hostDoubts } from "../drill/judge/host-doubts.ts";
import { junitOf } from "../drill/report/junit.ts";
import { aRecord } from "../drill/report/record.fixtures.ts";
import { digestOf, reportOf } from "../drill/report/report.ts";
import { aFault, aLoadLane, aPodLane, aTimeline, WEB } from "../drill/timeline.fixtures.ts";
import { formatScorecard } from "../output/scorecard-text.ts";
import { batchesOf, nextRound } from "./grouping.ts";
import { judgedByTrials } from "./measures.ts";
import { routesTo } from "./routes.ts";
import { scorecardOf } from "./scorecard.ts";

const window = { fromMs: 1000, toMs: 10_000 };
const READY = { 0: "ready" };
const LEAVES = { 0: "ready", 3: "terminating", 4: "gone" };
const usage = (more) => [
  { atMs: 5000, overMs: 1000, cpuMillis: 100, throttledShare: 0, starvedMillis: 0, memoryBytes: 1, ...more },
];

const aCandidate = ({ container, podSpec, spec, ...more } = {}) => ({
  id: WEB,
  target: "deployment/web",
  source: "web.yaml:1",
  route: "svc/web:80/",
  ...more,
  deployment: {
    metadata: { name: "web", namespace: "default" },
    spec: {
      template: {
        metadata: { labels: { app: "web" } },
        spec: { containers: [{ name: "app", ...container }], ...podSpec },
      },
      ...spec,
    },
  },
});

/** Five requests to that pod fail in that second. */
function failing(second, cause, pod, more) {
  const lane = aLoadLane(10, { [second]: 5 }, more);
  Object.assign(lane.seconds[second].failures[0], { cause, pod });
  return [lane];
}

function score(scenario, timelineParts, { trial, record, ...manifest } = {}) {
  const candidate = aCandidate(manifest);
  const timeline = aTimeline({ loads: [aLoadLane(10)], ...timelineParts });
  const trials = [{ scenario, candidate, window, load: "svc/web", ...trial }];
  const doubts = [...hostDoubts(timeline, { fromMs: 0, toMs: 20_000 }), ...(record?.doubts ?? [])];
  const verdict = record?.error ? "error" : "pass";
  const judged = judgedByTrials(aRecord({ timeline, verdict, ...record, doubts }), trials);
  const card = scorecardOf(judged, [candidate], trials, 100);
  const result = card.deployments[0].results.find((each) => each.scenario === scenario);
  return {
    card,
    result,
    junit: junitOf(digestOf(reportOf(judged))),
    settings: result.advice.map(({ setting }) => setting),
    text: formatScorecard(card),
  };
}

const pair = (states, node = "n2", container = {}) => [
  aPodLane("a", "n1", states, container),
  aPodLane("b", node, READY),
];
const dropped = { pods: pair(LEAVES), loads: failing(3, "refused", "a") };
const sleeps = (seconds) => ({ lifecycle: { preStop: { sleep: { seconds } } } });
const lone = { pods: [aPodLane("a", "n1", READY)], faults: [aFault(2, "kill", "n1")] };
const hpa = { metadata: { name: "web" }, spec: { maxReplicas: 9 } };
const onN1 = { trial: { node: "n1" } };

describe("names the setting to change", () => {
  test.for([
    ["no preStop", "rollout", dropped, {}, ["lifecycle.preStop"]],
    ["a preStop that is too short", "rollout", dropped, { container: sleeps(1) }, ["lifecycle.preStop"]],
    [
      "a preStop that outlasts the grace period",
      "rollout",
      dropped,
      { container: sleeps(9), podSpec: { terminationGracePeriodSeconds: 1 } },
      ["terminationGracePeriodSeconds"],
    ],
    [
      "a wrong port",
      "start",
      { loads: failing(3, "refused", "a").map((lane) => ({ ...lane, name: "deployment/web" })) },
      { trial: { obstacle: { expected: "it serves", observed: "refused" } } },
      ["targetPort"],
    ],
    [
      "no readiness probe",
      "rollout",
      { pods: pair({ 2: "ready" }), loads: failing(3, "refused", "a") },
      {},
      ["readinessProbe"],
    ],
    [
      "Recreate",
      "rollout",
      { pods: [aPodLane("a", "n1", LEAVES)] },
      { spec: { strategy: { type: "Recreate" } } },
      ["strategy.type"],
    ],
    [
      "every pod may be missing",
      "rollout",
      { pods: [aPodLane("a", "n1", LEAVES)] },
      { spec: { strategy: { rollingUpdate: { maxUnavailable: 1 } } } },
      ["strategy.rollingUpdate.maxUnavailable"],
    ],
    ["one replica", "node-loss", lone, onN1, ["replicas"]],
    ["one replica, under an HPA", "node-loss", lone, { ...onN1, autoscaler: hpa }, ["minReplicas"]],
    [
      "all on one node",
      "node-loss",
      { ...lone, pods: pair(READY, "n1") },
      onN1,
      ["topologySpreadConstraints"],
    ],
    [
      "pinned to one node",
      "node-loss",
      { ...lone, pods: pair(READY, "n1") },
      { ...onN1, podSpec: { nodeSelector: { disk: "ssd" } } },
      ["nodeSelector"],
    ],
    [
      "no budget",
      "drain",
      { pods: [aPodLane("a", "n1", LEAVES), aPodLane("b", "n1", LEAVES)] },
      onN1,
      ["PodDisruptionBudget", "topologySpreadConstraints"],
    ],
    [
      "a CPU limit",
      "spike",
      {
        pods: pair(READY, "n2", { usage: usage({ throttledShare: 0.9 }) }),
        loads: [aLoadLane(10, { 5: 50 })],
      },
      {},
      ["resources.limits.cpu", "replicas", "HorizontalPodAutoscaler"],
    ],
    [
      "a memory limit",
      "spike",
      { pods: pair(READY, "n2", { restartsAtMs: [5000], exits: [{ atMs: 5000, reason: "OOMKilled" }] }) },
      {},
      ["resources.limits.memory"],
    ],
    [
      "a liveness kill",
      "spike",
      {
        pods: pair(READY, "n2", { restartsAtMs: [5000] }),
        events: [{ atMs: 5000, about: "default/pod/a", message: "Container app failed liveness probe" }],
      },
      {},
      ["livenessProbe"],
    ],
  ])("%s", ([, scenario, timeline, manifest, wanted]) => {
    const { card, result, settings } = score(scenario, timeline, manifest);
    expect([card.verdict, result.outcome, settings]).toEqual(["fail", "fail", wanted]);
  });
});

test("requests to a lost node before it is noticed are told, and not judged", () => {
  const timeline = { faults: lone.faults, loads: failing(3, "timeout", "a") };
  const { result } = score("node-loss", timeline, { trial: { judgedFromMs: 8000 } });
  expect(result).toMatchObject({ outcome: "pass", notes: [expect.stringContaining("5 of 700 requests")] });
  expect(score("node-loss", timeline, { trial: { judgedFromMs: 3000 } }).result.outcome).toBe("fail");
});

test.for([
  ["a failure", { ...dropped, loads: failing(3, "refused", "a", { late: 30 }) }],
  ["a pass", { loads: [aLoadLane(10, {}, { late: 30 })] }],
])("a busy host makes %s inconclusive", ([, timeline]) => {
  const { card, result, text } = score("rollout", timeline);
  expect([card.verdict, ...new Set(result.checks.map(({ outcome }) => outcome))]).toEqual([
    "inconclusive",
    "inconclusive",
  ]);
  expect(text).not.toMatch(/[✓✗]|\b(pass|fail)$/im);
});

test("a host that was busy only at another time casts no doubt, but a component's death does", () => {
  const lane = aLoadLane(20);
  lane.seconds[15].late = 100;
  expect(score("rollout", { loads: [lane] }).result.outcome).toBe("pass");
  expect(score("rollout", {}, { record: { doubts: ["kubedrill's proxy died"] } }).result.outcome).toBe(
    "inconclusive",
  );
});

test.for([
  ["outside the trial", 15, "fail", 'failures="1" errors="0" skipped="0"'],
  ["during the trial", 5, "inconclusive", 'failures="0" errors="0" skipped="3"'],
])("the scorecard and the reports agree on a host that was busy %s", ([, second, verdict, counts]) => {
  const lane = aLoadLane(20, { 3: 5 });
  lane.seconds[second].late = 100;
  const { card, junit } = score("rollout", { loads: [lane] });
  expect(card.verdict).toBe(verdict);
  expect(junit).toContain(`name="kubedrill.verdict" value="${verdict}"`);
  expect(junit).toContain(counts);
});

test("a run in which nothing could be tried does not pass", () => {
  const { card, junit } = score("rollout", {}, { trial: { skipped: "it wants no replicas" } });
  expect(card.verdict).toBe("inconclusive");
  expect(junit).toContain("inconclusive: no scenario could be tried");
});

test("an interrupted run has no verdict, and shows what it did not reach", () => {
  const { card, text } = score("rollout", {}, { record: { error: "the run was interrupted" } });
  expect(card.verdict).toBe("error");
  expect(text).toContain("spike: skipped, as the run ended first");
});

test("says what was assumed of a stand-in, and nothing of the user's own program", () => {
  const pods = (container) => ({ pods: [aPodLane("a", "n1", READY, container)] });
  expect(score("start", pods({ profile: { startup: "8s" } })).text).toMatch(
    /assumed: starts in 8s.*match: "web"/s,
  );
  expect(score("start", pods({ program: "own" })).text).not.toContain("stand-in");
});

describe("where load goes", () => {
  const routes = (ports, container, spec) =>
    routesTo(aCandidate({ container }).deployment, [
      { metadata: { name: "web", namespace: "default" }, spec: { selector: { app: "web" }, ports, ...spec } },
    ]);
  const noHttp = { unloaded: "its Service has no plain HTTP port" };

  test.for([
    [
      [{ port: 9090, name: "metrics" }, { port: 80 }],
      { readinessProbe: { httpGet: { port: 80, path: "/ok" } } },
      {},
      { routes: ["svc/web:80/", "svc/web:80/ok", "svc/web:9090/"] },
    ],
    [[{ port: 80 }], { readinessProbe: { grpc: { port: 80 } } }, {}, noHttp],
    [[{ port: 6379 }, { port: 80, protocol: "UDP" }, { port: 81, name: "grpc-api" }], {}, {}, noHttp],
    [[{ port: 80 }], {}, { clusterIP: "None" }, { unloaded: "its Service is headless" }],
    [[{ port: 80 }], {}, { selector: { app: "db" } }, { unloaded: "no Service selects its pods" }],
  ])("%#", ([ports, container, spec, wanted]) => expect(routes(ports, container, spec)).toEqual(wanted));
});

describe("which go together", () => {
  const lane = (id, node, container) => ({
    ...aPodLane(id, node, READY, { usage: usage(), ...container }),
    workload: id,
  });
  const candidates = ["a", "b", "calls", "own"].map((id) => aCandidate({ id, route: `svc/${id}:80/` }));
  const timeline = aTimeline({
    nodes: [{ name: "n1" }, { name: "n2" }],
    pods: [
      lane("a", "n1"),
      lane("b", "n2"),
      lane("calls", "n2", { profile: { requestNeeds: "a" } }),
      lane("own", "n2", { program: "own" }),
    ],
  });
  const ids = (list) => list.map(({ id }) => id).join();

  test("only stand-ins that call nothing and share no Service", () => {
    expect(batchesOf(timeline, candidates).map(ids)).toEqual(["a,b", "calls", "own"]);
    expect(
      batchesOf(
        timeline,
        ["a", "b"].map((id) => aCandidate({ id })),
      ).map(ids),
    ).toEqual(["a", "b"]);
  });

  test("a node is struck for all that have most of their pods on it", () => {
    const { node, struck } = nextRound(timeline, candidates);
    expect([node, ids(struck)]).toEqual(["n2", "b,calls,own"]);
  });
});
