import { expect, test } from "vitest";
import { busyHostText } from "#judge/host-doubts";
import { aRecordedPod, aTimeline } from "#record/timeline.fixtures";
import { aWorkloadSubject } from "../check.fixtures.ts";
import { HostPacer, isDoubtOfHost, pacerFor } from "./pacer.ts";

const window = { fromMs: 0, toMs: 10_000 };
const BUSY = [{ ...window, delayMs: 6000, stallMs: 0 }];

function app({ program = "stand-in", request, host = [] } = {}) {
  const traffic = { type: "loaded", route: "svc/web:80/", request };
  const subjects = Array.from({ length: 60 }, (_, at) => aWorkloadSubject({ name: `app-${at}`, traffic }));
  const pods = subjects.map(({ id, name }) => ({
    ...aRecordedPod(name, "n1", { 0: "ready" }, { program, usage: [{ atMs: 0 }] }),
    workload: id,
  }));
  const timeline = aTimeline({ pods, host });
  const pacer = new HostPacer(timeline, 2, 100);
  /** Runs a wave in which the first `spoiled` results are spoiled. Gives its size, and how many are repeated. */
  const run = (spoiled, { attempt = 1, of = subjects } = {}) => {
    const wave = pacer.waveOf(of);
    const attempts = new Map(wave.map((each) => [each, attempt]));
    const repeated = pacer.afterWave({ subjects: wave, window, attempts }, () => wave.slice(0, spoiled));
    return [wave.length, repeated.length];
  };
  return { subjects, timeline, pacer, run };
}

test("a wave is smaller where requests cost more, and never empty", () => {
  const sizes = [{}, { request: { protocol: "grpc" } }, { program: "own" }].map(
    (kind) => app(kind).run(0)[0],
  );
  expect(sizes).toEqual([17, 6, 3]);
  const { timeline, subjects } = app();
  expect(new HostPacer(timeline, 1, 5000).waveOf(subjects)).toHaveLength(1);
});

test("a spoiled wave halves the next, and calm ones raise it again", () => {
  const { run } = app();
  expect([run(2), run(1), run(0), run(0), run(0)]).toEqual([
    [17, 2],
    [8, 1],
    [4, 0],
    [6, 0],
    [10, 0],
  ]);
});

test("the pace does not rise while the host stays busy, nor above the first", () => {
  const busy = app({ host: BUSY });
  expect([1, 0, 0].map((spoiled) => busy.run(spoiled)[0])).toEqual([17, 8, 8]);
  const calm = app();
  expect([0, 0].map((spoiled) => calm.run(spoiled)[0])).toEqual([17, 17]);
});

test("a result is tried three times at most", () => {
  const { run } = app();
  expect([run(1, { attempt: 2 })[1], run(1, { attempt: 3 })[1]]).toEqual([1, 0]);
});

test("nothing is repeated while even single workloads keep being spoiled", () => {
  const { run, subjects } = app();
  const repeats = [1, 1, 1, 1, 1, 0, 1].map((spoiled) => run(spoiled, { of: subjects.slice(0, 1) })[1]);
  expect(repeats).toEqual([1, 1, 1, 0, 0, 0, 1]);
});

test("a disruption begins once the cores have had time for the pods of those before it", () => {
  const spacingOf = ({ pacer, subjects }) => pacer.spacingMs(subjects[0], 3);
  expect(spacingOf(app({ program: "own" }))).toBe(3000);
  const standIns = app();
  const calmMs = spacingOf(standIns);
  standIns.run(1);
  expect([calmMs < 1000, spacingOf(standIns) / calmMs]).toEqual([true, 2]);
});

test("a simulated cluster takes all at once, and an external one a few", () => {
  const { timeline, subjects } = app();
  expect(pacerFor({ timeline, virtualTime: {} }, 50).waveOf(subjects)).toHaveLength(60);
  expect(pacerFor({ timeline }, 50).waveOf(subjects)).toHaveLength(6);
});

test("only a doubt about the host is worth a repeat", () => {
  const stalled = [{ ...window, delayMs: 4000, stallMs: 4000 }];
  for (const host of [BUSY, stalled])
    expect(isDoubtOfHost(busyHostText(aTimeline({ host }), window))).toBe(true);
  expect(isDoubtOfHost("3 requests went to hollow pods, which run no program")).toBe(false);
});
