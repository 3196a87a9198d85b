import { expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, aTimeline, WEB } from "#record/timeline.fixtures";
import { checkOf, judge } from "./judge.ts";
import { proxiedServicesWarnings } from "./proxied-services.ts";

const DB = "default/service/db";
const PROXIED = { proxiedServices: { withTrafficPolicy: [] } };
const db = { ...aRecordedPod("db", "n2", { 0: "ready" }), workload: undefined, services: [DB] };
const needing = (readinessNeeds) => aRecordedPod("a", "n1", { 0: "ready" }, { profile: { readinessNeeds } });
const ownProgram = { ...aRecordedPod("a", "n1", { 0: "ready" }, { program: "own" }), mentions: [DB] };
const onProxy = (second, verb) => ({ atMs: second * 1000, verb, target: "proxy", components: ["proxy"] });
const lostNode = { faults: [aFault(15, "kill", "n2")] };

function checkOn(parts) {
  const input = { timeline: aTimeline(parts), window: { fromMs: 10_000, toMs: 20_000 }, subject: WEB };
  return checkOf(judge({ type: "leastAvailable", of: "deploy/web", atLeast: 1 }, input), input);
}

test.each([
  [
    "a probe connects to a pod on a lost node",
    { ...lostNode, pods: [needing("db:5432"), db] },
    "connections to db",
  ],
  ["a real program names such a Service", { ...lostNode, pods: [ownProgram, db] }, "connections to db"],
  [
    "the proxy dies under load",
    { faults: [onProxy(12, "kill")], loads: [aRecordedLoad(20)] },
    "stopped with it",
  ],
  [
    "the proxy is still paused",
    { faults: [onProxy(2, "pause")], pods: [needing("db"), db] },
    "stopped with it",
  ],
])("without kernel rules a check is inconclusive if %s", (_, parts, doubt) => {
  expect(checkOn({ ...parts, ...PROXIED })).toMatchObject({
    outcome: "inconclusive",
    doubt: expect.stringContaining(doubt),
  });
  expect(checkOn(parts).outcome).toBe("pass");
});

test.each([
  ["the caller waits for an answer", { ...lostNode, pods: [needing("db/healthz"), db] }],
  ["no node is lost", { pods: [needing("db:5432"), db] }],
  [
    "the proxy was back before",
    { faults: [onProxy(2, "kill"), onProxy(4, "start")], loads: [aRecordedLoad(20)] },
  ],
  ["the proxy only loses the API server", { faults: [onProxy(12, "partition")], loads: [aRecordedLoad(20)] }],
])("it stands if %s", (_, parts) => {
  expect(checkOn({ ...parts, ...PROXIED }).outcome).toBe("pass");
});

test("an ignored traffic policy matters only if a pod calls its Service", () => {
  const proxiedServices = { withTrafficPolicy: [DB] };
  expect(checkOn({ proxiedServices, pods: [needing("db/"), db] }).doubt).toContain("traffic policy of db");
  expect(checkOn({ proxiedServices }).outcome).toBe("pass");
});

test("a run in which pods may call Services is warned of the proxy", () => {
  const warningsOf = (parts) => proxiedServicesWarnings(aTimeline(parts)).length;
  const pods = [ownProgram, db];
  expect([
    warningsOf({ ...PROXIED, pods }),
    warningsOf({ pods }),
    warningsOf({ ...PROXIED, pods: [db] }),
  ]).toEqual([1, 0, 0]);
});
