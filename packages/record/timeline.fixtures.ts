import { countLatency } from "#load/latency-buckets";
import { emptyTimeline } from "./record.ts";

export const WEB = "default/deployment/web";

/** `states` is such as `{ 0: "ready", 12.5: "gone" }`, by second. */
export const aRecordedPod = (name, node, states, container = {}) => ({
  uid: name,
  id: `default/pod/${name}`,
  name,
  workload: WEB,
  node,
  states: Object.entries(states)
    .map(([second, state]) => ({ atMs: second * 1000, state }))
    .sort((a, b) => a.atMs - b.atMs),
  containers: [
    {
      name: "app",
      image: "web",
      program: "stand-in",
      requests: {},
      limits: {},
      startAllowanceMs: 0,
      usage: [],
      restartsAtMs: [],
      exits: [],
      ...container,
    },
  ],
});

/** 100 requests in each second, of which `failedBySecond` time out. */
export function aRecordedLoad(length, failedBySecond = {}, more = {}) {
  const seconds = Array.from({ length }, (_, second) => {
    const atMs = second * 1000;
    const failed = failedBySecond[second] ?? 0;
    const latencyBuckets = {};
    for (let request = 0; request < 100; request++)
      countLatency(latencyBuckets, request < failed ? 5000 : 10);
    const failures = failed ? [{ cause: "timeout", pod: "a", count: failed, firstAtMs: atMs }] : [];
    return { atMs, sent: 100, failed, late: 0, failures, latencyBuckets, ...more };
  });
  return { name: "svc/web", target: "svc/web", fromMs: 0, changes: [], seconds, pods: [] };
}

/** Makes a second's requests late by that much. */
export function delay(second, lateMs) {
  countLatency(second.latencyBuckets, lateMs);
  second.late = second.sent;
  if (lateMs > 1000) second.veryLate = second.sent;
}

export const aFault = (second, verb, node) => ({
  atMs: second * 1000,
  verb,
  target: `node/${node}`,
  components: [`node-agent/${node}`, `container-runtime/${node}`],
});

export const speeds = (bySecond) =>
  Object.entries(bySecond).map(([second, speed]) => ({ atMs: second * 1000, speed }));

export const aTimeline = (parts = {}, replicas = [2]) => ({
  ...emptyTimeline(),
  workloads: [
    { id: WEB, desired: replicas.map((count, second) => ({ atMs: second * 1000, replicas: count })) },
  ],
  pods: [aRecordedPod("a", "n1", { 0: "ready" }), aRecordedPod("b", "n2", { 0: "ready" })],
  ...parts,
});
