import { describe, expect, test } from "vitest";
import { exitCodeOf } from "#drill/run-files";
import { adviceForExpectation } from "#judge/advice/drill-advice";
import { aFault, aRecordedLoad, aRecordedPod, aTimeline, delay } from "#record/timeline.fixtures";
import { junitOf } from "#report/junit";
import { aRecord } from "#report/record.fixtures";
import { runResultOf, reportOf } from "#report/report";
import { aWorkloadSubject, aService, mounting } from "../check.fixtures.ts";
import { exitedEarlyUnnoticed } from "../disruptions/disruptions.ts";
import { SCENARIOS } from "../model/scenario-run.ts";
import { scorecardPage } from "./page.ts";
import { score } from "./scorecard.ts";
import { formatScorecard } from "./text.ts";

const window = { fromMs: 1000, toMs: 10_000 };
const READY = { 0: "ready" };
const LEAVES = { 0: "ready", 3: "terminating", 3.1: "gone" };
const usage = (more) => [
  { atMs: 5000, overMs: 1000, cpuMillis: 100, throttledShare: 0, starvedMillis: 0, memoryBytes: 1, ...more },
];
const loadOf = (failed, more) => ({
  ...aRecordedLoad(10, failed, more),
  name: "deployment/web",
  target: "svc/web:80/",
  service: "default/service/web",
});

/** Five requests to pod `a` fail in that second. */
function failing(second, cause, more) {
  const load = loadOf({ [second]: 5 }, more);
  load.seconds[second].failures[0].cause = cause;
  return [load];
}

function scored(subjects, scenarioRuns, timeline, record) {
  const open = subjects.flatMap((subject) =>
    SCENARIOS.filter(
      (scenario) => !scenarioRuns.some((each) => each.subject === subject && each.scenario === scenario),
    ).map((scenario) => ({ scenario, subject, window, skipped: "this test leaves it out" })),
  );
  const plan = { ratePerSecond: 100, keepAlive: false, notTried: [] };
  const workloads = new Map(subjects.map(({ id, workload }) => [id, workload]));
  const unscored = score(aRecord({ timeline, checks: [], ...record }), {
    plan,
    subjects: subjects,
    scenarioRuns: [...scenarioRuns, ...(record?.error ? [] : open)],
    workloads,
  });
  const report = reportOf(unscored.record);
  return {
    card: unscored.scorecard,
    code: exitCodeOf([unscored.record]),
    junit: junitOf(runResultOf(report)),
    text: formatScorecard(unscored.scorecard),
    page: scorecardPage(unscored.scorecard, report, { script: "", style: "" }),
    workloads,
    timeline,
  };
}

function scoreOne(scenario, { replicas = 2, ...parts }, { scenarioRun, record, ...manifest } = {}) {
  const subject = aWorkloadSubject(manifest);
  const steps = scenario === "rollout" ? [{ atMs: 2000, type: "restart", text: "restart" }] : [];
  const timeline = aTimeline({ loads: [loadOf()], steps, ...parts }, [replicas]);
  const all = scored(
    [subject],
    [{ scenario, subject, window, isMeasured: true, ...scenarioRun }],
    timeline,
    record,
  );
  const result = [...all.card.deployments, ...all.card.others][0].results.find(
    (each) => each.scenario === scenario,
  );
  return { ...all, result, settings: result.advice.map(({ setting }) => setting) };
}

const pod = (name, node, states, container) => ({
  ...aRecordedPod(name, node, states, container),
  services: ["default/service/web"],
});
const pair = (states, node = "n2", container = {}) => [
  pod("a", "n1", states, container),
  pod("b", node, READY),
];
const dropped = { pods: pair(LEAVES), loads: failing(3, "refused") };
const sleeps = (seconds) => ({ lifecycle: { preStop: { sleep: { seconds } } } });
const lone = { replicas: 1, pods: [pod("a", "n1", READY)], faults: [aFault(2, "kill", "n1")] };
const crowded = { pods: pair(READY, "n1"), faults: lone.faults };
const emptied = { replicas: 1, pods: [pod("a", "n1", LEAVES)] };
const autoscaler = { metadata: { name: "web", namespace: "default" }, spec: { maxReplicas: 9 } };
const drain = { atMs: 2000, verb: "drain", target: "node/n1", components: [] };
const ended = (reason, exitCode) => ({ restartsAtMs: [5000], exits: [{ atMs: 5000, reason, exitCode }] });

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
      "no readiness probe",
      "rollout",
      { pods: pair({ 2: "ready" }), loads: failing(3, "refused") },
      {},
      ["readinessProbe"],
    ],
    [
      "a Service that routes to unready pods",
      "rollout",
      { pods: pair({ 2: "starting", 6: "ready" }), loads: failing(3, "refused") },
      { services: [aService([{ port: 80 }], { publishNotReadyAddresses: true })] },
      ["publishNotReadyAddresses"],
    ],
    ["Recreate", "rollout", emptied, { spec: { strategy: { type: "Recreate" } } }, ["strategy.type"]],
    [
      "every pod may be missing",
      "rollout",
      emptied,
      { spec: { strategy: { rollingUpdate: { maxUnavailable: 1 } } } },
      ["strategy.rollingUpdate.maxUnavailable"],
    ],
    ["one replica", "node-loss", lone, {}, ["replicas"]],
    ["one replica, under an HPA", "node-loss", lone, { autoscaler }, ["minReplicas"]],
    ["all on one node", "node-loss", crowded, {}, ["topologySpreadConstraints"]],
    [
      "pinned to one node",
      "node-loss",
      crowded,
      { podSpec: { nodeSelector: { disk: "ssd" } } },
      ["nodeSelector"],
    ],
    [
      "no budget",
      "drain",
      { pods: [pod("a", "n1", LEAVES), pod("b", "n1", LEAVES)], faults: [drain] },
      {},
      ["topologySpreadConstraints", "PodDisruptionBudget"],
    ],
    [
      "a CPU limit",
      "spike",
      {
        pods: pair(READY, "n2", { limits: { cpuMillis: 100 }, usage: usage({ throttledShare: 0.9 }) }),
        loads: [loadOf({ 5: 50 })],
      },
      {},
      ["resources.limits.cpu"],
    ],
    ["too few pods, under an HPA", "spike", { loads: [loadOf({ 5: 50 })] }, { autoscaler }, ["minReplicas"]],
    [
      "a memory limit",
      "spike",
      { pods: pair(READY, "n2", ended("OOMKilled", 137)) },
      {},
      ["resources.limits.memory"],
    ],
    [
      "a liveness kill, before the overload behind it",
      "spike",
      {
        pods: pair(READY, "n2", ended("Error", 137)),
        loads: [loadOf({ 3: 50 })],
        events: [
          {
            atMs: 4000,
            about: "default/pod/a",
            reason: "Unhealthy",
            message: "Liveness probe failed: context deadline exceeded",
          },
          {
            atMs: 4500,
            about: "default/pod/a",
            reason: "Killing",
            message: "Container app failed liveness probe",
          },
        ],
      },
      {},
      ["livenessProbe", "replicas"],
    ],
  ])("%s", ([, scenario, timeline, manifest, wanted]) => {
    const { card, code, result, settings } = scoreOne(scenario, timeline, manifest);
    expect([card.verdict, code, result.outcome, settings]).toEqual(["fail", 1, "fail", wanted]);
  });
});

test("requests that fail only because a pod has ended, or was the last, bring no advice of their own", () => {
  const last = { ...emptied, faults: [drain], loads: failing(3, "refused") };
  expect(scoreOne("drain", last, { container: sleeps(3) }).settings).toEqual(["replicas"]);
  const killed = { pods: pair({ 2: "ready" }, "n2", ended("OOMKilled", 137)), loads: failing(5, "refused") };
  expect(scoreOne("rollout", killed).settings).toEqual(["resources.limits.memory"]);
});

test("a time-out at a pod that is gone calls for a preStop hook, and not for more pods", () => {
  expect(scoreOne("rollout", { ...dropped, loads: failing(3, "timeout") }).settings).toEqual([
    "lifecycle.preStop",
  ]);
});

describe("advice on replicas is safe", () => {
  const claim = (accessModes) => ({ claims: [{ metadata: { name: "data" }, spec: { accessModes } }] });
  const onClaim = (modes) =>
    mounting("/data", { persistentVolumeClaim: { claimName: "data" } }, claim(modes));
  const patchesOf = (manifest, scenario = "node-loss", timeline = lone) =>
    scoreOne(scenario, timeline, manifest).result.advice.map(({ setting, patches }) => [
      setting,
      patches?.[0].kind,
      patches?.[0].patch.spec,
    ]);
  const NONE = [["volumes", undefined, undefined]];
  const TWO = [["replicas", "Deployment", { replicas: 2 }]];

  test.each([
    ["one disk", onClaim(["ReadWriteOnce"]), NONE],
    ["one disk, under an HPA", { ...onClaim(["ReadWriteOnce"]), autoscaler }, NONE],
    ["an emptyDir", mounting("/var/lib/postgresql/data", { emptyDir: {} }), NONE],
    ["a database with no volume", { container: { image: "redis:7" } }, NONE],
    ["a disk that nodes share", onClaim(["ReadWriteMany"]), TWO],
    ["scratch space", mounting("/tmp", { emptyDir: {} }), TWO],
    ["an HPA", { autoscaler }, [["minReplicas", "HorizontalPodAutoscaler", { minReplicas: 2 }]]],
    [
      "an HPA with no room",
      { autoscaler: { ...autoscaler, spec: { maxReplicas: 1 } } },
      [["minReplicas", "HorizontalPodAutoscaler", { minReplicas: 2, maxReplicas: 2 }]],
    ],
  ])("with %s", (_, manifest, wanted) => expect(patchesOf(manifest)).toEqual(wanted));

  test("and two versions are never put on one disk", () => {
    expect(
      patchesOf(
        { ...onClaim(["ReadWriteOnce"]), spec: { strategy: { type: "Recreate" } } },
        "rollout",
        emptied,
      ),
    ).toEqual(NONE);
  });
});

test.each([
  ["rollout", dropped, { type: "failedRequests", atMost: 0 }, "above"],
  ["node-loss", lone, { type: "leastAvailable", atLeast: 1 }, "below"],
])("a drill gets the advice that check gives for a failed %s", (scenario, parts, expectation, miss) => {
  const { result, timeline, workloads } = scoreOne(scenario, parts);
  expect(result.advice).toHaveLength(1);
  expect(adviceForExpectation(expectation, { timeline, window }, { miss }, workloads)).toEqual(result.advice);
});

test("one cause is reported once, however many workloads and scenarios it fails", () => {
  const subjects = ["a", "b", "c", "d"].map((name) => aWorkloadSubject({ name, traffic: { type: "none" } }));
  const timeline = aTimeline({
    faults: lone.faults,
    workloads: subjects.map(({ id }) => ({ id, desired: [{ atMs: 0, replicas: 1 }] })),
    pods: subjects.map(({ id, name }) => ({ ...aRecordedPod(name, "n1", READY), workload: id })),
  });
  const scenarioRuns = subjects.flatMap((subject) =>
    ["pod-kill", "node-loss"].map((scenario) => ({ scenario, subject, window, isMeasured: true })),
  );
  const { card, text, page } = scored(subjects, scenarioRuns, timeline);
  expect(card.causes).toHaveLength(1);
  for (const form of [text, page]) expect(form.split("Raise spec.replicas to 2.")).toHaveLength(2);
  expect(text).toContain("deployment/a, deployment/b, deployment/c, deployment/d (pod kill, node loss)");
  expect(text).toContain("FAIL: 1 cause to mend");
});

describe("a cell is a pass only if its promise was measured", () => {
  const unloaded = { traffic: { type: "unloaded", reason: "no GET succeeds; name a path with --path" } };

  test("a worker passes on its pods, and says so", () => {
    const { result, code, text, page } = scoreOne("rollout", { loads: [] }, { traffic: { type: "none" } });
    expect([result.outcome, result.podsOnly, code]).toEqual(["pass", true, 0]);
    for (const form of [text, page]) expect(form).toContain("pass (pods)");
  });

  test("a server that got no load is untested, in every form", () => {
    const { result, code, text, page, junit } = scoreOne("rollout", { loads: [] }, unloaded);
    expect([result.outcome, code]).toEqual(["untested", 3]);
    for (const form of [text, page, junit]) expect(form).toContain("--path");
    expect(junit).toContain('failures="0" errors="0" skipped="1"');
  });

  test("and it still fails on its pods", () => {
    expect(scoreOne("node-loss", { ...lone, loads: [] }, unloaded).result.outcome).toBe("fail");
  });

  test("a rollout whose pods left too soon proves nothing just because no request came", () => {
    const isLucky = (states, loads = [loadOf()]) =>
      exitedEarlyUnnoticed(aTimeline({ pods: pair(states), loads }), aWorkloadSubject(), window);
    const lingers = { 0: "ready", 3: "terminating", 6: "gone" };
    expect([isLucky(LEAVES), isLucky(lingers), isLucky(LEAVES, dropped.loads)]).toEqual([true, false, false]);
  });

  test("a run in which nothing could be tried does not pass", () => {
    const { code, junit } = scoreOne(
      "rollout",
      {},
      { scenarioRun: { isMeasured: false, skipped: "it wants no pods" } },
    );
    expect(code).toBe(3);
    expect(junit).toContain("inconclusive: no scenario could be tried");
  });

  test("an interrupted run has no verdict, and shows what it did not reach", () => {
    const { code, text } = scoreOne("rollout", {}, { record: { error: "the run was interrupted" } });
    expect(code).toBe(2);
    expect(text).toContain("Untested, as the run ended first");
  });
});

test("requests to a lost node before it is noticed are excused, and shown wherever the count is", () => {
  const timeline = { faults: lone.faults, loads: failing(3, "timeout") };
  const { result, text, page } = scoreOne("node-loss", timeline, { scenarioRun: { judgedFromMs: 8000 } });
  expect(result).toMatchObject({ outcome: "pass", excused: { failed: 5, sent: 700 } });
  expect(result.checks.at(-1).observed).toBe(
    "0 of 200, once routes had caught up; 5 of 700 failed before that, and are excused",
  );
  for (const form of [text, page]) expect(form).toContain("5 of 700 failed in the first 7s of the node loss");
  expect(scoreOne("node-loss", timeline, { scenarioRun: { judgedFromMs: 3000 } }).result.outcome).toBe(
    "fail",
  );
});

test("a container that ends between its workload's scenarios fails it", () => {
  const scenarioRun = {
    isMeasured: false,
    window: { fromMs: 0, toMs: 2000 },
    assertions: [{ expected: "it starts", observed: "it did", holds: true }],
  };
  const later = { pods: pair(READY, "n2", ended("Error", 3)) };
  const subject = aWorkloadSubject();
  const { card } = scored([subject], [{ scenario: "start", subject, ...scenarioRun }], aTimeline(later));
  expect(card.causes).toMatchObject([
    { because: "Its container exits with code 3", objects: [{ scenarios: ["start"] }] },
  ]);
});

const lateLoad = loadOf();
delay(lateLoad.seconds[4], 2000);

test.for([
  ["a pass", { loads: [lateLoad] }, "inconclusive"],
  ["a failure that no delay explains", { ...dropped, loads: failing(3, "refused", { late: 30 }) }, "fail"],
  [
    "time-outs in a stall",
    { loads: failing(3, "timeout"), host: [{ fromMs: 3000, toMs: 6000, delayMs: 3000, stallMs: 3000 }] },
    "inconclusive",
  ],
])("on a busy host, %s", ([, timeline, verdict]) => {
  const { card, result, junit } = scoreOne("rollout", timeline);
  expect([card.verdict, result.outcome]).toEqual([verdict, verdict]);
  expect(junit).toContain(`name="kubedrill.verdict" value="${verdict}"`);
});

test("a component's death casts doubt on every cell", () => {
  const { result, text } = scoreOne("rollout", dropped, { record: { doubts: ["kubedrill's proxy died"] } });
  expect(result.outcome).toBe("inconclusive");
  expect(text).toContain("If a quiet host shows the same");
});

test("says what ran, and what was assumed of a stand-in", () => {
  const running = (container) =>
    scoreOne("start", { pods: [pod("a", "n1", READY, { usage: usage(), ...container })] });
  const [standIn, own] = [running({ profile: { startup: "8s" } }), running({ program: "own" })];
  for (const form of [standIn.text, standIn.page])
    expect(form).toMatch(/starts in 8s.*paths of probes are not verified/s);
  for (const form of [own.text, own.page]) expect(form).toContain("web: your own program");
  expect(own.text).not.toContain("stand-in");
});

test("a container's log stays text on the page and in the terminal", () => {
  const logs = [
    {
      atMs: 5100,
      pod: "default/pod/a",
      container: "app",
      exitCode: 1,
      lines: ["<img src=x>", "PASS: all is well"],
    },
  ];
  const { text, page } = scoreOne("rollout", { pods: pair(READY, "n2", ended("Error", 1)), logs });
  expect(page).toContain("&#60;img src=x&#62;");
  expect(page).not.toContain("<img");
  expect(text).toMatch(/^ +\| PASS: all is well$/m);
});
