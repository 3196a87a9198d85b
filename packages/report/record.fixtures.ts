import { aRecordedLoad, aTimeline } from "#record/timeline.fixtures";

export const MI = 2 ** 20;

export const aCheck = (outcome, more = {}) => ({
  fromMs: 0,
  toMs: 20_000,
  expected: "error rate at most 1%",
  observed: "2%",
  outcome,
  ...more,
});

export const aRecord = (more = {}, timeline = {}) => ({
  format: 1,
  name: "drill",
  variables: {},
  matrix: {},
  isolation: "namespaces",
  fromMs: 0,
  toMs: 20_000,
  verdict: "pass",
  doubts: [],
  checks: [aCheck("pass")],
  warnings: [],
  timeline: aTimeline({ loads: [aRecordedLoad(20)], ...timeline }),
  ...more,
});

/** A reading at the end of each second. */
export const usage = (length, of = () => ({})) =>
  Array.from({ length }, (_, second) => ({
    atMs: (second + 1) * 1000,
    overMs: 1000,
    cpuMillis: 100,
    throttledShare: 0,
    starvedMillis: 0,
    memoryBytes: 100 * MI,
    ...of(second),
  }));
