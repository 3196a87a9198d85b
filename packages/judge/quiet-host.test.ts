import { describe, expect, test } from "vitest";
import { countLatency } from "#load/latency-buckets";
import { aFault, aRecordedLoad, aRecordedPod, aTimeline, delay, WEB } from "#record/timeline.fixtures";
import { lostNodeDoubts } from "./host-doubts.ts";
import { checkOf, judge } from "./judge.ts";

const window = { fromMs: 0, toMs: 30_000 };
const READY = { 0: "ready" };
const NO_FAILURES = { type: "failedRequests", atMost: 0 };

function outcomeOf(expectation, parts, replicas) {
  const input = {
    timeline: aTimeline(parts, replicas),
    window,
    subject: "load" in expectation ? undefined : WEB,
  };
  return checkOf(judge({ of: "deploy/web", ...expectation }, input), input).outcome;
}

/** The host took that share of the time between those seconds. */
const busy = (from, to, share = 0.9) => [
  { fromMs: from * 1000, toMs: to * 1000, delayMs: (to - from) * 1000 * share, stallMs: 0 },
];
/** No CPU was free, and no component waited for one. */
const occupied = (from, to) =>
  busy(from, to, 0).map((sample) => ({ ...sample, requestDelayMs: 0, contentionMs: (to - from) * 900 }));
const stall = (from, to) => [{ ...busy(from, to, 1)[0], stallMs: (to - from) * 1000 }];
const starved = (from, to) =>
  Array.from({ length: to - from }, (_, at) => ({
    atMs: (from + at + 1) * 1000,
    overMs: 1000,
    cpuMillis: 300,
    starvedMillis: 700,
  }));
const pod = (name, states, container) => ({
  ...aRecordedPod(name, "n1", states, { startAllowanceMs: 3000, ...container }),
  services: ["default/service/web"],
});
const database = (container) => ({
  ...pod("db", READY, container),
  workload: "default/deployment/db",
  services: ["default/service/db"],
});

/** Five requests to pod `a` fail in that second. */
function failing(second, cause, more) {
  const load = {
    ...aRecordedLoad(30, { [second]: 5 }, more),
    service: "default/service/web",
    timeoutMs: 1000,
  };
  load.seconds[second].failures[0].cause = cause;
  return [load];
}

describe("failed requests", () => {
  const exits = pod("a", { 0: "ready", 10: "terminating", 10.1: "gone" });
  const lingers = pod("a", { 0: "ready", 10: "terminating", 12: "gone" });
  const callsDatabase = pod("a", READY, { profile: { requestNeeds: "db:5432" } });

  test.each([
    [
      "at a pod that exited at once, beside a starved database",
      "fail",
      { pods: [exits, database({ usage: starved(0, 30) })], loads: failing(10, "reset"), host: busy(0, 30) },
    ],
    [
      "at a pod that exited at once, under load that left late",
      "fail",
      { pods: [exits], loads: failing(10, "refused", { late: 30 }) },
    ],
    [
      "that left late, and timed out at a pod that was ready only by then",
      "inconclusive",
      { pods: [pod("a", { 9: "starting", 20: "ready" })], loads: failing(10, "timeout", { late: 100 }) },
    ],
    [
      "that left late, and timed out at a pod that was deleted meanwhile",
      "inconclusive",
      { pods: [pod("a", { 0: "ready", 11.5: "terminating" })], loads: failing(10, "timeout", { late: 100 }) },
    ],
    [
      "that timed out at such a pod on a quiet host",
      "fail",
      { pods: [pod("a", { 0: "ready", 11.5: "terminating" })], loads: failing(10, "timeout") },
    ],
    [
      "at a pod that outlasted the routes of a quiet host",
      "inconclusive",
      { pods: [lingers], loads: failing(12, "refused"), host: busy(10, 12) },
    ],
    ["at that pod, on a quiet host", "fail", { pods: [lingers], loads: failing(12, "refused") }],
    [
      "that timed out at a starved pod",
      "inconclusive",
      { pods: [pod("a", READY, { usage: starved(8, 12) })], loads: failing(10, "timeout") },
    ],
    [
      "that timed out while another pod was starved",
      "fail",
      { pods: [pod("a", READY), database({ usage: starved(8, 12) })], loads: failing(10, "timeout") },
    ],
    [
      "that timed out long after the pod was starved",
      "fail",
      { pods: [pod("a", READY, { usage: starved(0, 4) })], loads: failing(20, "timeout") },
    ],
    [
      "that timed out in a stall",
      "inconclusive",
      { pods: [pod("a", READY)], loads: failing(10, "timeout"), host: stall(10, 13) },
    ],
    [
      "that timed out at a dead node, in a stall",
      "fail",
      {
        pods: [pod("a", READY)],
        loads: failing(10, "timeout"),
        host: stall(10, 13),
        faults: [aFault(5, "kill", "n1")],
      },
    ],
    [
      "with an error from a pod whose database was starved",
      "inconclusive",
      { pods: [callsDatabase, database({ usage: starved(8, 12) })], loads: failing(10, "status") },
    ],
    [
      "with an error from that pod, on a quiet host",
      "fail",
      { pods: [callsDatabase, database()], loads: failing(10, "status") },
    ],
    [
      "for want of a pod whose start was delayed",
      "inconclusive",
      {
        pods: [pod("a", { 8: "starting", 12: "ready" })],
        loads: failing(10, "no-endpoint"),
        host: busy(8, 12),
      },
    ],
    [
      "for want of a pod that takes that long to start",
      "fail",
      {
        pods: [pod("a", { 8: "starting", 12: "ready" }, { profile: { startup: "3s" } })],
        loads: failing(10, "no-endpoint"),
        host: busy(8, 12),
      },
    ],
    ["that kubedrill could not send", "inconclusive", { loads: failing(10, "overloaded") }],
  ])("%s: %s", (_, outcome, parts) => expect(outcomeOf(NO_FAILURES, parts)).toBe(outcome));

  test.each([
    ["starved", 10.5, "inconclusive", starved(8, 14)],
    ["starved", 11.8, "inconclusive", starved(8, 14)],
    ["not starved", 10.5, "fail", []],
    ["not starved", 11.8, "fail", []],
  ])("that timed out at a %s pod which its probe made unready at %d s: %s", (_, second, outcome, usage) => {
    const message = "Readiness probe failed: context deadline exceeded";
    const parts = {
      pods: [pod("a", { 0: "ready", [second]: "unready", 15: "ready" }, { usage })],
      events: [{ atMs: second * 1000, about: "default/pod/a", reason: "Unhealthy", message, count: 1 }],
      loads: failing(10, "timeout"),
    };
    expect(outcomeOf(NO_FAILURES, parts)).toBe(outcome);
  });

  test("load that was sent far behind its schedule earns no pass for the window in which it was late", () => {
    const load = aRecordedLoad(60);
    delay(load.seconds[45], 1500);
    for (const second of load.seconds.slice(10, 20)) delay(second, 300);
    expect(outcomeOf(NO_FAILURES, { loads: [load] })).toBe("pass");
    delay(load.seconds[5], 1500);
    expect(outcomeOf(NO_FAILURES, { loads: [load] })).toBe("inconclusive");
    expect(outcomeOf({ type: "restarts", atMost: 0 }, { loads: [load] })).toBe("pass");
  });
});

test("requests that left a little late, in seconds that had a time-out, were not sent far behind", () => {
  const load = aRecordedLoad(30, { 5: 1, 6: 1, 7: 1 });
  for (const second of load.seconds.slice(5, 8)) delay(second, 200);
  expect(outcomeOf({ type: "errorRate", atMost: 0.01 }, { loads: [load] })).toBe("pass");
});

describe("latency that grows for five seconds", () => {
  const load = { ...aRecordedLoad(30), service: "default/service/web" };
  for (let second = 10; second < 15; second++)
    countLatency((load.seconds[second].latencyBuckets = {}), 1000 * (second - 9), 100);

  test.each([
    ["at a starved pod", "inconclusive", [pod("a", READY, { usage: starved(10, 20) })]],
    ["at a pod that had its CPU", "fail", [pod("a", READY)]],
    ["beside a starved pod", "fail", [pod("a", READY), database({ usage: starved(10, 20) })]],
  ])("%s: %s", (_, outcome, pods) => {
    const slow = { type: "latency", percentile: 99, atMost: 1000 };
    expect(outcomeOf(slow, { pods, loads: [load], host: occupied(0, 30) })).toBe(outcome);
  });
});

describe("with no load", () => {
  const replaced = {
    steps: [{ atMs: 2000, type: "delete" }],
    pods: [pod("a", { 0: "ready", 2: "terminating", 3: "gone" }), pod("b", { 2.01: "starting", 5: "ready" })],
  };

  test.each([
    [{ type: "timeToRecover", atMost: 1000 }, [], "fail"],
    [{ type: "timeToRecover", atMost: 1000 }, busy(2, 5), "inconclusive"],
    [{ type: "timeToRecover", atMost: 1000 }, stall(2.2, 4.8), "inconclusive"],
    [{ type: "timeToRecover", atMost: 1000 }, busy(2, 5, 0.2), "fail"],
    [{ type: "timeToRecover", atMost: 1000 }, busy(10, 20), "fail"],
    [{ type: "timeToRecover", atMost: 5000 }, busy(2, 5), "pass"],
    [{ type: "leastAvailable", atLeast: 1 }, busy(2, 5), "fail"],
  ])("the only pod is replaced in 3 s: %o, case %#", (expectation, host, outcome) => {
    expect(outcomeOf(expectation, { ...replaced, host }, [1])).toBe(outcome);
  });

  const unhindered = starved(2, 8).map((sample) => ({ ...sample, starvedMillis: 0 }));
  test.each([
    ["it had its CPU", "fail", unhindered, []],
    ["another pod was starved", "fail", unhindered, starved(0, 8)],
    ["it was starved", "inconclusive", starved(2, 8), []],
    ["its container was still being created", "inconclusive", unhindered.slice(3), []],
    ["it has yet to be read", "inconclusive", [], []],
  ])("the only pod is replaced in 3 s on an occupied host, where %s: %s", (_, outcome, usage, ofOther) => {
    const pods = [
      pod("a", { 0: "ready", 2: "terminating", 2.1: "gone" }, { usage: unhindered.slice(0, 1) }),
      pod("b", { 2.01: "starting", 5: "ready" }, { usage }),
      database({ usage: ofOther }),
    ];
    const parts = { ...replaced, pods, host: occupied(0, 30) };
    expect(outcomeOf({ type: "timeToRecover", atMost: 1000 }, parts, [1])).toBe(outcome);
  });

  const killedFor = (failure, more) => ({
    pods: [
      pod(
        "a",
        { 0: "ready", 10: "starting", 11: "ready" },
        { restartsAtMs: [10_000], exits: [{ atMs: 10_000, reason: "Error", exitCode: 137 }], ...more },
      ),
    ],
    events: [
      {
        atMs: 9000,
        about: "default/pod/a",
        reason: "Unhealthy",
        message: `Liveness probe failed: ${failure}`,
        count: 1,
      },
      {
        atMs: 9500,
        about: "default/pod/a",
        reason: "Killing",
        message: "Container app failed liveness probe",
        count: 1,
      },
    ],
  });

  test.each([
    ["timed out on a quiet host", "fail", killedFor("context deadline exceeded")],
    [
      "timed out at a starved pod",
      "inconclusive",
      killedFor("context deadline exceeded", { usage: starved(5, 10) }),
    ],
    [
      "timed out in a stall",
      "inconclusive",
      { ...killedFor("context deadline exceeded"), host: stall(6, 9) },
    ],
    [
      "got a 404 from a starved pod",
      "fail",
      killedFor("HTTP probe failed with statuscode: 404", { usage: starved(5, 10) }),
    ],
    [
      "timed out at a pod that the drill hung, in a stall",
      "fail",
      {
        ...killedFor("context deadline exceeded"),
        host: stall(6, 9),
        steps: [{ atMs: 4000, type: "inject", injected: { fault: "hang", pods: ["a"] } }],
      },
    ],
  ])("a liveness probe that %s: %s", (_, outcome, parts) => {
    expect(outcomeOf({ type: "restarts", atMost: 0 }, parts, [1])).toBe(outcome);
    expect(outcomeOf({ type: "leastAvailable", atLeast: 1 }, parts, [1])).toBe(outcome);
  });

  test("a restart that the host may have caused earns no pass either", () => {
    const parts = killedFor("context deadline exceeded", { usage: starved(5, 10) });
    expect(outcomeOf({ type: "restarts", atLeast: 1 }, parts, [1])).toBe("inconclusive");
  });
});

test.each([
  ["only under load", "inconclusive", [20]],
  ["before any load too", "fail", [5, 20]],
])("a starved pod that runs out of memory %s: %s", (_, outcome, seconds) => {
  const restartsAtMs = seconds.map((second) => second * 1000);
  const exits = restartsAtMs.map((atMs) => ({ atMs, reason: "OOMKilled", exitCode: 137 }));
  const states = { 0: "ready", 20: "starting", 21: "ready" };
  const parts = {
    pods: [pod("a", states, { restartsAtMs, exits, usage: starved(0, 30) })],
    loads: [{ ...aRecordedLoad(30), fromMs: 10_000 }],
  };
  expect(outcomeOf({ type: "leastAvailable", atLeast: 1 }, parts, [1])).toBe(outcome);
});

test.each([
  ["svc/db", 1],
  ["dns", 1],
  ["node/node-1", 0],
  ["api-server", 0],
])("a node lost after a stall, with a fault on %s, gives %i doubt", (target, count) => {
  const states = [
    { atMs: 0, state: "ready" },
    { atMs: 9000, state: "not-ready" },
  ];
  const faults = [{ atMs: 1000, verb: "delay", target, components: [] }];
  const timeline = { ...aTimeline({ host: stall(2, 8) }), faults, nodes: [{ name: "node-1", states }] };
  expect(lostNodeDoubts(timeline, window)).toHaveLength(count);
});
