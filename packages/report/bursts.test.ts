import { describe, expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, speeds } from "#record/timeline.fixtures";
import { burstHeadline, burstsOf } from "./bursts.ts";
import { aRecord, usage } from "./record.fixtures.ts";

/** Five requests fail in each of those seconds. */
function failing(cause, seconds, pod = "a") {
  const load = aRecordedLoad(20, Object.fromEntries(seconds.map((second) => [second, 5])));
  for (const { failures } of load.seconds)
    for (const failure of failures) Object.assign(failure, { cause, pod });
  return { ...load, pods: [{ pod: "a" }] };
}

const pod = (states, container) => [
  aRecordedPod("a", "n1", states, { startAllowanceMs: 3000, ...container }),
];
const exit = (second, reason, exitCode) => ({ exits: [{ atMs: second * 1000, reason, exitCode }] });
const event = (second, reason, message) => ({ atMs: second * 1000, about: "default/pod/a", reason, message });
const inject = (second, fault, name = "a") => ({
  atMs: second * 1000,
  type: "inject",
  text: `inject ${fault}`,
  injected: { fault, pods: [name] },
});
const READY = { 0: "ready" };
const NOTHING = /No recorded pod state, fault or event/;
const noticed = [
  {
    name: "n1",
    states: [
      { atMs: 0, state: "ready" },
      { atMs: 15_000, state: "not-ready" },
    ],
  },
];
const pausedProxy = { atMs: 2000, verb: "pause", target: "proxy", components: ["proxy"] };

test.each([
  [
    "a dead node",
    "timeout",
    { faults: [aFault(8, "kill", "n1")], nodes: noticed },
    /node that was down/,
    "n1 was killed at 0:08; the cluster marked it NotReady at 0:15",
  ],
  ["another node's death", "timeout", { faults: [aFault(8, "kill", "n2")] }, NOTHING, "a was ready"],
  [
    "a partition since healed",
    "timeout",
    { faults: [aFault(2, "partition", "n1"), aFault(5, "heal", "n1")] },
    NOTHING,
    "a was ready",
  ],
  [
    "a deletion seen a moment later",
    "refused",
    { pods: pod({ 0: "ready", 10.2: "terminating" }, exit(11, "Completed", 0)) },
    /shutting down/,
    "a was deleted at 0:10 and exited with 0 at 0:11",
  ],
  [
    "a deletion long after",
    "reset",
    { pods: pod({ 0: "ready", 15: "terminating", 16: "gone" }) },
    NOTHING,
    "a was ready",
  ],
  [
    "an OOM kill",
    "reset",
    { pods: pod(READY, exit(11, "OOMKilled", 137)), steps: [inject(1, "leak")] },
    /too much memory/,
    "a had `leak` injected at 0:01",
  ],
  [
    "a liveness kill",
    "refused",
    { pods: pod(READY, exit(11, "Error", 137)), events: [event(9, "Killing", "failed liveness probe")] },
    /killed by its liveness probe$/,
    "a at 0:09: failed liveness probe",
  ],
  ["a crash long before", "reset", { pods: pod(READY, exit(2, "Error", 1)) }, NOTHING, "a was ready"],
  [
    "a hang",
    "timeout",
    { pods: pod({ 0: "ready", 13: "unready" }), steps: [inject(9, "hang")] },
    /injected fault/,
    "a counted as ready until 0:13",
  ],
  ["another pod's hang", "timeout", { steps: [inject(9, "hang", "b")] }, NOTHING, "a was ready"],
  [
    "a hang that was cleared",
    "timeout",
    { steps: [inject(2, "hang"), inject(4, "clear")] },
    NOTHING,
    "a was ready",
  ],
  [
    "a hang that a restart ended",
    "timeout",
    { pods: pod(READY, { restartsAtMs: [5000] }), steps: [inject(2, "hang")] },
    NOTHING,
    "a was ready",
  ],
  [
    "throttling",
    "timeout",
    { pods: pod(READY, { limits: { cpuMillis: 100 }, usage: usage(20, () => ({ throttledShare: 0.9 })) }) },
    /CPU limit/,
    "a: its limit of 100m throttled app in 50% or more of periods",
  ],
  [
    "a busy host",
    "timeout",
    { pods: pod(READY, { usage: usage(20, () => ({ starvedMillis: 600 })) }) },
    /host was too busy/,
    "a was short of CPU, as the host was busy",
  ],
  [
    "routes that stand still",
    "refused",
    { pods: pod({ 0: "ready", 5: "unready" }), faults: [pausedProxy] },
    /not ready/,
    "in effect since 0:02: pause proxy",
  ],
  [
    "no probe",
    "refused",
    { pods: pod({ 0: "starting", 9: "ready" }, { startAllowanceMs: 0 }) },
    /nothing listened/,
    "a has no probe, and counted as ready from 0:09",
  ],
  [
    "a dependency",
    "status",
    { pods: pod(READY, { profile: { requestNeeds: "db" } }) },
    /error status/,
    "a needs db for each request",
  ],
  [
    "no ready pod",
    "no-endpoint",
    { pods: pod({ 0: "ready", 9: "unready" }) },
    /no endpoint/,
    "pods of deployment/web from 0:09: 1 unready",
  ],
  [
    "a pod whose name was used before",
    "reset",
    { pods: [...pod({ 0: "ready", 2: "terminating", 3: "gone" }), ...pod({ 4: "ready" })] },
    NOTHING,
    "a was ready",
  ],
])("explains a failure given %s", (_, cause, timeline, why, evidence) => {
  const bursts = burstsOf(aRecord({}, { loads: [failing(cause, [10])], ...timeline }));
  expect(bursts).toMatchObject([{ failed: 5, why: expect.stringMatching(why) }]);
  expect(bursts[0].evidence).toContain(evidence);
});

test("a pause, a phase or another explanation starts a new burst, and no failure is lost", () => {
  const timeline = {
    loads: [failing("timeout", [1, 2, 4, 10, 11, 12, 13, 14])],
    phases: [{ atMs: 12_000, name: "later" }],
    faults: [aFault(14, "kill", "n1")],
    steps: [
      { atMs: 14_300, type: "kill", text: "kill node/n1" },
      { atMs: 14_400, type: "wait", text: "wait" },
    ],
  };
  expect(burstsOf(aRecord({}, timeline))).toMatchObject([
    { fromMs: 1000, toMs: 5000, failed: 15, failuresByCause: { timeout: 15 }, afterStep: undefined },
    { fromMs: 10_000, toMs: 12_000, failed: 10, phase: undefined },
    { fromMs: 12_000, toMs: 14_000, failed: 10, phase: "later" },
    { fromMs: 14_000, failed: 5, afterStep: { text: "kill node/n1" } },
  ]);
});

describe("a failure is traced past the first hop", () => {
  const member = (name, node, states, container, more) => ({
    ...aRecordedPod(name, node, states, container),
    workload: `default/deployment/${name}`,
    services: [`default/service/${name}`],
    ...more,
  });
  const calls = (requestNeeds) => ({ profile: { requestNeeds } });
  const deadDatabase = [member("orders", "n1", READY, calls("db:5432")), member("db", "n2", READY)];
  const explain = (cause, pods, more) => {
    const load = { ...failing(cause, [10]), service: "default/service/a" };
    return burstsOf(aRecord({}, { loads: [load], faults: [aFault(8, "kill", "n2")], pods, ...more }))[0];
  };

  test("through two Services, to a database on a dead node", () => {
    expect(
      explain("status", [member("a", "n1", READY, calls("orders/ready")), ...deadDatabase]),
    ).toMatchObject({
      why: "The pods depend on service/db, which could not answer",
      evidence: [
        "deployment/a calls service/orders, which calls service/db, where db of deployment/db was on a dead node: n2 was killed at 0:08",
      ],
    });
  });

  test("for a real program, by the names in its settings, or else as a coincidence", () => {
    const own = (more) =>
      explain("status", [member("a", "n1", READY, { program: "own" }, more), ...deadDatabase]).why;
    expect(own({ mentions: ["default/service/db"] })).toBe(
      "The pods depend on service/db, which could not answer",
    );
    expect(own({})).toBe("The pods answered with an error status while service/db was down");
  });

  test("but not to a Service that the pod does not call", () => {
    expect(explain("status", [member("a", "n1", READY), ...deadDatabase]).why).toBe(
      "The pods answered with an error status",
    );
  });

  test("from an empty Service, to the liveness probe and what that needs", () => {
    const container = { ...exit(9, "Error", 137), profile: { livenessNeeds: "db:5432" } };
    const events = [event(8.5, "Killing", "Container app failed liveness probe, will be restarted")];
    const burst = explain(
      "no-endpoint",
      [member("a", "n1", { 0: "ready", 9: "backing-off" }, container), ...deadDatabase],
      { events },
    );
    expect(burst.why).toBe("The Service had no endpoint, as a liveness probe had restarted its pods");
    expect(burst.evidence[0]).toContain("calls service/db");
  });
});

describe("a request that was due just before its fault was recorded", () => {
  const step = (type, from, to) => ({ atMs: from * 1000, toMs: to * 1000, type, text: `${type} node/n1` });
  const killed = (second, steps = []) => ({ faults: [aFault(second, "kill", "n1")], steps });
  const burstOf = (cause, dueMs, timeline, timeoutMs) => {
    const load = { ...failing(cause, [10]), timeoutMs };
    load.seconds[10].failures[0].firstAtMs = dueMs;
    return burstsOf(aRecord({}, { loads: [load], ...timeline }))[0];
  };

  test.each([
    ["a kill 100 ms later", "timeout", 10_950, killed(11.05), /node that was down/],
    ["a kill that refused it", "refused", 10_950, killed(11.05), /node that was down/],
    [
      "a kill that was slow to carry out",
      "refused",
      10_100,
      killed(13, [step("kill", 10, 13)]),
      /node that was down/,
    ],
    ["a kill that cut it short", "reset", 10_700, killed(11.5), /node that was down/],
    ["a pause", "timeout", 10_950, { faults: [aFault(11.05, "pause", "n1")] }, /node that was down/],
    ["a hang", "timeout", 10_950, { steps: [inject(11.05, "hang")] }, /injected fault/],
    ["a kill within its time-out", "timeout", 10_100, killed(13), /may have been in flight/],
    ["a kill after its time-out", "timeout", 10_100, killed(17), NOTHING],
    [
      "a kill that had not begun when it was refused",
      "refused",
      10_100,
      killed(11.05, [step("kill", 11, 11.1)]),
      /nothing listened/,
    ],
    ["a kill that cannot have made a pod answer", "status", 10_950, killed(11.05), /error status$/],
  ])("given %s", (_, cause, dueMs, timeline, why) => {
    expect(burstOf(cause, dueMs, timeline, 5000).why).toMatch(why);
  });

  test("is traced to a dependency on the node", () => {
    const pods = [
      aRecordedPod("a", "n2", READY, { profile: { requestNeeds: "db" } }),
      { ...aRecordedPod("db", "n1", READY), services: ["default/service/db"] },
    ];
    expect(burstOf("status", 10_950, { ...killed(11.05), pods }).why).toMatch(/depend on service\/db/);
  });

  test("is in one burst with those that followed, which names the fault's step", () => {
    const load = failing("timeout", [10, 11]);
    load.seconds[10].failures[0].firstAtMs = 10_950;
    const timeline = killed(11.05, [step("load", 0, 0), step("kill", 11.01, 11.1)]);
    expect(burstsOf(aRecord({}, { loads: [load], ...timeline }))).toMatchObject([
      { failed: 10, afterStep: { text: "kill node/n1" } },
    ]);
  });
});

test("a burst in a fast-forward gives both its lengths", () => {
  const timeline = {
    loads: [failing("timeout", [9, 10, 11, 12, 13, 14])],
    faults: [aFault(9, "kill", "n1")],
    nodes: noticed,
  };
  const [fast] = burstsOf(aRecord({}, { ...timeline, speeds: speeds({ 0: 1, 9: 60 }) }));
  expect(burstHeadline(fast)).toBe(
    "30 requests to svc/web failed (30 timeout) over about 6m of cluster time, or 6s of real time",
  );
  expect(fast.evidence[0]).toMatch(/NotReady at 0:15, 6m later in cluster time$/);
  expect(burstHeadline(burstsOf(aRecord({}, timeline))[0])).toBe(
    "30 requests to svc/web failed (30 timeout)",
  );
});

test("of several workloads that were restarted together, a burst names its own", () => {
  const steps = ["web", "db"].map((name) => ({
    atMs: 9000,
    type: "restart",
    text: `restart deploy/${name}`,
  }));
  const [burst] = burstsOf(aRecord({}, { loads: [failing("reset", [10])], steps }));
  expect(burst.afterStep.text).toBe("restart deploy/web");
});
