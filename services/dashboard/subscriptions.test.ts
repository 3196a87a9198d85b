import { expect, onTestFinished, test } from "vitest";
import { deferred, testDeps } from "#base/deps.fixtures";
import { aClusterAccess, aReading, aStatus } from "#record/recorder/cluster.fixtures";
import { Recorder } from "#record/recorder/recorder";
import { clusterCharts } from "./model/charts.ts";
import { CLUSTER } from "./model/gauges.ts";
import { aPageModel, WEB } from "./model/page-model.fixtures.ts";
import { TrafficModel } from "./model/traffic-model.ts";
import { Subscriptions } from "./subscriptions.ts";

/** Subscribes to a cluster of three web pods. `calls` replaces some of the cluster's calls. */
function subscribe(calls, { hasPages = () => true } = {}) {
  const cluster = aClusterAccess(calls);
  const recorder = new Recorder(cluster);
  const model = aPageModel({ nodes: 2, pods: 3 });
  const subscriptions = new Subscriptions({
    ...testDeps(),
    ...cluster,
    clusterName: "test",
    recorder,
    model,
    traffic: new TrafficModel(model, { hasKernelRules: true, hasPrivateNetwork: true }),
  });
  const ending = new AbortController();
  onTestFinished(() => ending.abort());
  subscriptions.start(hasPages, ending.signal);
  const advance = async (ms) => {
    await cluster.clock.advance(ms);
    subscriptions.recordWorkloads(model.changes() ?? {});
    return model.snapshot();
  };
  return { recorder, advance, points: (subject, name) => recorder.series.since(0, subject, name) };
}

/** A call that gives these answers in turn, and fails for an undefined one or once they have run out. */
const answering =
  (...answers) =>
  async () =>
    answers.shift() ?? Promise.reject(new Error("no answer"));
const noticesIn = ({ overview }) => overview.notices.map(({ text }) => text).join("\n");

test("CPU is the rate between two readings, over the requests of the pods that were read", async () => {
  const readings = (atMs, ...cpus) =>
    cpus.map((cpuMs, index) =>
      aReading(`uid-web-${index}`, atMs, { cpuMs, cpuPeriods: atMs / 100, throttledPeriods: atMs / 400 }),
    );
  const { advance, points } = subscribe({
    control: { containersOn: answering(readings(0, 100, 100), readings(2000, 110, 150)) },
  });
  expect((await advance(1000)).nodes["node-0"].used).toBeUndefined();
  expect((await advance(1000)).nodes["node-0"].used).toEqual({ cpu: 30, memory: 10 });
  expect((await advance(1000)).nodes["node-0"].used).toBeUndefined();
  expect(points(WEB, "share")).toEqual([
    [2000, 1.5],
    [3000, null],
  ]);
  expect(points(WEB, "millicores")[0]).toEqual([2000, 15]);
  expect(points("uid-web-1", "throttled")[0]).toEqual([2000, 0.25]);
});

test("the host counts as busy for a while after a container has waited for it", async () => {
  const starved = (atMs, starvedMs) => [aReading("a", atMs, { starvedMs })];
  const { advance } = subscribe({
    control: { containersOn: answering(starved(0, 0), starved(1000, 100), starved(2000, 600)) },
  });
  expect(noticesIn(await advance(2500))).not.toContain("this machine's CPUs");
  expect(noticesIn(await advance(1000))).toContain("this machine's CPUs");
  expect(noticesIn(await advance(20_000))).not.toContain("this machine's CPUs");
});

test("lag is the mean since the last scrape, with a gap while no leader answers", async () => {
  const metrics = (sum, count) =>
    `kubedrill_reconcile_lag_seconds_sum{controller="a"} ${sum}\nkubedrill_reconcile_lag_seconds_count{controller="a"} ${count}\n`;
  const ofControllers = answering(metrics(1, 10), metrics(2, 14), undefined, metrics(9, 20), metrics(9, 20));
  const metricsOf = async (component) =>
    component === "api-server" ? 'kubedrill_stale_status_seconds{kind="Deployment"} 3\n' : ofControllers();
  const { advance, points } = subscribe({ control: { metricsOf } });
  await advance(8000);
  expect(points(CLUSTER, "lagMs")).toEqual([
    [2000, 250],
    [4000, null],
    [8000, 0],
  ]);
  expect(points(CLUSTER, "staleMs")).toEqual([[0, 3000]]);
});

test("replica counts have a gap while the API server does not answer", async () => {
  const { advance, points } = subscribe({ api: { isReady: answering(true, undefined, true) } });
  await advance(1000);
  expect(noticesIn(await advance(2000))).toContain("The API server does not answer");
  await advance(2000);
  expect(points(WEB, "ready")).toEqual([
    [1000, 3],
    [3000, null],
    [5000, 3],
  ]);
});

test("with no page open, the cluster is polled five times less often", async () => {
  let reads = 0;
  let hasPages = false;
  const loadsAfter = async (cursor) => {
    reads++;
    return { cursor, seconds: [], running: [], ended: [] };
  };
  const { advance } = subscribe({ control: { loadsAfter } }, { hasPages: () => hasPages });
  await advance(5000);
  expect(reads).toBe(3);
  hasPages = true;
  await advance(5000);
  expect(reads).toBe(13);
});

test("with no page open, nobody is asked for calls and nothing is diagnosed", async () => {
  const asked = [];
  let hasPages = false;
  const status = async () => aStatus([], { components: [{ name: "proxy", state: "running" }] });
  const takeCalls = async () => (asked.push("calls"), { overMs: 0, calls: [] });
  const list = async ({ kind }) => (asked.push(kind), []);
  const { advance } = subscribe(
    { api: { list }, control: { status, takeCalls } },
    { hasPages: () => hasPages },
  );
  await advance(10_000);
  expect(asked).toEqual([]);
  hasPages = true;
  expect((await advance(3000)).overview.diagnosis).toBe("done");
  expect(asked).toEqual(expect.arrayContaining(["calls", "Pod"]));
});

test("while the supervisor does not answer, the page says that nothing is current", async () => {
  let isFrozen = false;
  const thaw = deferred();
  const { advance } = subscribe({
    control: { status: async () => (await (isFrozen && thaw.promise), aStatus()) },
  });
  expect((await advance(1000)).overview.isSupervisorSilent).toBe(false);
  isFrozen = true;
  expect(noticesIn(await advance(4000))).toContain("supervisor does not answer");
  thaw.resolve();
  expect((await advance(500)).overview.isSupervisorSilent).toBe(false);
});

test("charts add up loads, mark earlier faults, say when recording began, and forget after 15 minutes", async () => {
  const second = (atMs, sent) => ({ atMs, sent });
  const seconds = [second(1000, 5), second(2000, 5), second(1000, 7)];
  const faults = [{ atMs: 1500, verb: "kill", target: "nats" }];
  const { advance, recorder } = subscribe(
    {
      control: {
        status: async () => aStatus(undefined, { faults }),
        loadsAfter: async (cursor) => ({
          cursor: seconds.length,
          seconds: seconds.slice(cursor),
          running: [],
          ended: [],
        }),
      },
    },
    { hasPages: () => false },
  );
  await advance(9000);
  const { shadedSpans, panels } = clusterCharts(recorder, { fromMs: -5000, toMs: 9000 }, undefined);
  expect(shadedSpans).toMatchObject([{ fromMs: -5000, toMs: 0 }]);
  expect(panels[1].rows[0].marks).toMatchObject([{ atMs: 1500, label: "kill nats", hasGuideLine: true }]);
  expect(panels[0].series[0].points).toEqual([
    [1000, 12],
    [2000, 5],
    [3000, null],
  ]);
  await advance(16 * 60_000);
  expect(recorder.loadSeconds).toEqual([]);
});
