import { describe, expect, test } from "vitest";
import { deferred, outcomeOf } from "#base/deps.fixtures";
import { FakeClock } from "#base/fake-clock";
import { seededRandom } from "#base/random";
import { RunState } from "#base/run-state";
import { Link } from "#transport/link";
import { nextExitOf, exitAfterSigterm, parseCpu, probeOutcome } from "./behaviour.ts";
import { PacedRuntimeClient } from "./paced-runtime-client.ts";
import { PodIntake } from "./pod-intake.ts";
import { agentRequestSender, RequestQueue } from "./request-queue.ts";

const behaviour = (profile, rest = {}) => ({ profile, runsToCompletion: false, startedAtMs: 0, ...rest });

test.each([
  ["a server runs on", behaviour({}), 0, undefined],
  [
    "a Job's container finishes after its start-up",
    behaviour({ startup: 5 }, { runsToCompletion: true }),
    0,
    { atMs: 5, code: 0 },
  ],
  ["a crash", behaviour({ startup: 5, crashAfter: 10 }), 0, { atMs: 15, code: 1 }],
  ["a hang forestalls a crash", behaviour({ hangAfter: 5, crashAfter: 10 }), 0, undefined],
  ["too much memory", behaviour({ memory: 101 }), 100, { atMs: 0, code: 137, reason: "OOMKilled" }],
  ["memory at the limit", behaviour({ memory: 100 }), 100, undefined],
  [
    "a leak reaches the limit",
    behaviour({ memory: 40, leak: 20 }),
    100,
    { atMs: 3000, code: 137, reason: "OOMKilled" },
  ],
  ["a leak with no limit", behaviour({ leak: 20 }), 0, undefined],
])("%s", (_name, given, limitBytes, end) => expect(nextExitOf(given, limitBytes, 0)).toEqual(end));

test.each([
  [{}, { atMs: 100, code: 0 }],
  [{ shutdownDelay: 20 }, { atMs: 120, code: 0 }],
  [{ shutdownDelay: 31 }, { atMs: 130, code: 137 }],
  [{ onSigterm: "ignore" }, { atMs: 130, code: 137 }],
  [{ hangAfter: 50 }, { atMs: 130, code: 137 }],
])("after SIGTERM, %j ends as %j", (profile, end) =>
  expect(exitAfterSigterm(behaviour(profile), 30, 100)).toEqual(end),
);

const get = (path) => ({ httpGet: { path, port: 80 } });
test.each([
  [{ startup: 101 }, "liveness", { tcpSocket: {} }, "failure"],
  [{ startup: 100 }, "readiness", get("/ready"), "success"],
  [{ ready: false }, "readiness", get("/ready"), "failure"],
  [{ ready: false }, "liveness", get("/ready"), "failure"],
  [{ ready: false }, "liveness", get("/live"), "success"],
  [{ hangAfter: 100 }, "liveness", get("/live"), undefined],
  [{ hangAfter: 100 }, "liveness", { tcpSocket: {} }, "success"],
])("with %j, a %s probe %j gives %s", (profile, kind, probe, result) => {
  const container = { readinessProbe: get("/ready") };
  expect(probeOutcome(behaviour(profile), { kind, probe, container }, 100)?.result).toBe(result);
});

test("the CPU annotation takes only an amount of CPU", () => {
  expect(["250m", "1.5", "0", "-1", "1Gi", "1025", ""].map(parseCpu)).toEqual([
    250,
    1500,
    0,
    ...Array(4).fill(undefined),
  ]);
});

describe("with the shared stream full", () => {
  function withFullQueue() {
    const [clock, runState, sent, answer] = [new FakeClock(), new RunState(), [], deferred()];
    const sender = { send: ({ resource }) => (sent.push(resource), answer.promise) };
    const requestQueues = { heartbeats: new RequestQueue(sender), rest: new RequestQueue(sender) };
    const other = agentRequestSender(requestQueues, new RunState(), new Link(clock, seededRandom(1)), clock);
    for (let count = 0; count < 600; count++) void other.send({ resource: "events" });
    const link = new Link(clock, seededRandom(1));
    const agentSender = agentRequestSender(requestQueues, runState, link, clock.controlledBy(runState));
    return {
      clock,
      runState,
      link,
      sent,
      agentSender,
      answer,
      outcome: outcomeOf(agentSender.send({ resource: "pods" })),
    };
  }

  test("a heartbeat does not wait", () => {
    const { agentSender, sent } = withFullQueue();
    void agentSender.send({ resource: "leases.coordination.k8s.io" });
    expect(sent.slice(511)).toEqual(["events", "leases.coordination.k8s.io"]);
  });

  test.each([
    ["killed", ({ runState }) => runState.kill(), "pending"],
    ["paused", ({ runState }) => runState.pause(), "resolved"],
    ["cut off", ({ link }) => (link.state = { ...link.state, cut: true }), "rejected"],
  ])("what a node had queued is not sent while it is %s", async (_name, fault, state) => {
    const setUp = withFullQueue();
    fault(setUp);
    setUp.answer.resolve({});
    await setUp.clock.advance(2000);
    expect(setUp.sent).toEqual(Array(600).fill("events"));
    setUp.runState.resume();
    await setUp.clock.advance(1);
    expect(setUp.outcome.state).toBe(state);
  });
});

test("new pods reach their agents in order, and no faster than their requests can be sent", async () => {
  const [clock, answer, handed] = [new FakeClock(), deferred(), []];
  const queue = new RequestQueue({ send: () => answer.promise });
  const intake = new PodIntake(queue, clock, (key) => {
    handed.push(key);
    queueMicrotask(() => queue.add((sender) => sender.send({})));
  });
  const keys = Array.from({ length: 2000 }, (_, at) => `pod-${at}`);
  for (const key of [...keys, "pod-1999"]) intake.add(key);
  expect(handed).toEqual(["pod-0"]);
  await clock.advance(1000);
  expect(handed).toHaveLength(513);
  answer.resolve({});
  await clock.advance(1000);
  expect(handed).toEqual(keys);
});

test.each([
  ["is answered", 10],
  ["has taken a second", 1000],
])("a container starts once its agent's write of a pod %s", async (fate, afterMs) => {
  const [clock, answer] = [new FakeClock(), deferred()];
  const client = new PacedRuntimeClient(new RunState(), clock);
  client.connect({ runState: new RunState(), startContainer: () => ({}) });
  void client.observe({ send: () => answer.promise }).send({ resource: "pods" });
  const start = outcomeOf(client.startContainer({}));
  await clock.advance(afterMs - 1);
  expect(start.state).toBe("pending");
  if (fate === "is answered") answer.resolve({});
  await clock.advance(1);
  expect(start.state).toBe("resolved");
});
