import { expect, test } from "vitest";
import { aPageModel, WEB } from "./page-model.fixtures.ts";
import { History } from "./history.ts";
import { CLUSTER, Recording } from "./recording.ts";
import { clusterStack } from "./charts.ts";

test("history keeps changes, and the value in force when its window begins", () => {
  const history = new History();
  for (const [atMs, value] of [
    [1, 3],
    [2, 3],
    [3, 4],
    [1_000_000, undefined],
  ])
    history.record("a", atMs, { value });
  expect(history.since(2, "a", "value")).toEqual([
    [1, 3],
    [3, 4],
    [1_000_000, null],
  ]);
  history.prune(1_000_000);
  expect(history.since(0, "a", "value")).toEqual([
    [3, 4],
    [1_000_000, null],
  ]);
  history.prune(2_000_000);
  expect(history.since(0, "a", "value")).toEqual([]);
});

test("CPU is the rate between two readings, over the requests of the pods that were read", () => {
  const [model, recording] = [aPageModel({ nodes: 2, pods: 3 }), new Recording(0)];
  const read = (atMs, ...cpus) => {
    const readings = cpus.map((cpuMs, index) => ({
      id: index,
      podUid: `uid-web-${index}`,
      atMs,
      cpuMs,
      memoryBytes: 5,
      cpuPeriods: atMs / 100,
      throttledPeriods: atMs / 400,
    }));
    return recording.noteReadings(new Map(cpus.length > 0 ? [["node-0", readings]] : []), model, atMs);
  };
  expect(read(0, 100, 100).size).toBe(0);
  expect(read(2000, 110, 150).get("node-0")).toEqual({ cpu: 30, memory: 10 });
  read(3000);
  expect(recording.history.since(0, WEB, "share")).toEqual([
    [2000, 1.5],
    [3000, null],
  ]);
  expect(recording.history.since(0, "uid-web-1", "throttled")[0]).toEqual([2000, 0.25]);
});

test("the host counts as busy for a while after a container has waited for it", () => {
  const [model, recording] = [aPageModel({ nodes: 1, pods: 1 }), new Recording(0)];
  const read = (atMs, starvedMs) =>
    recording.noteReadings(new Map([["node-0", [{ id: "a", atMs, starvedMs }]]]), model, atMs);
  read(0, 0);
  read(1000, 100);
  expect(recording.hostWasBusy(1000)).toBe(false);
  read(2000, 600);
  expect([2000, 30_000].map((atMs) => recording.hostWasBusy(atMs))).toEqual([true, false]);
});

test("lag is the mean since the last page, with a gap while no leader answers", () => {
  const recording = new Recording(0);
  const page = (sum, count) =>
    `kubedrill_reconcile_lag_seconds_sum{controller="a"} ${sum}\nkubedrill_reconcile_lag_seconds_count{controller="a"} ${count}\n`;
  [page(1, 10), page(2, 14), undefined, page(9, 20), page(9, 20)].forEach((text, atMs) =>
    recording.noteLag(text, atMs),
  );
  expect(recording.history.since(0, CLUSTER, "lagMs")).toEqual([
    [1, 250],
    [2, null],
    [4, 0],
  ]);
});

test("charts add up loads, mark earlier faults, and say when recording began", () => {
  const recording = new Recording(5000);
  const second = (atMs, sent) => ({ atMs, sent, failed: 0, latencyBuckets: {} });
  recording.seconds = [second(1000, 5), second(2000, 5), second(1000, 7)];
  recording.faults = [{ atMs: 1500, verb: "kill", target: "nats" }];
  const { shadedSpans: stretches, panels } = clusterStack(recording, { fromMs: 0, toMs: 9000 }, undefined);
  expect(stretches).toMatchObject([{ fromMs: 0, toMs: 5000 }]);
  expect(panels[0].rows[0].marks).toMatchObject([{ atMs: 1500, label: "kill nats", hasGuideLine: true }]);
  expect(panels[1].series[0].points).toEqual([
    [1000, 12],
    [2000, 5],
    [3000, null],
  ]);
});
