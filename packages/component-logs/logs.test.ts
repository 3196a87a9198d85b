import { appendFileSync, copyFileSync, mkdtempSync, rmSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseEntry, formatEntry } from "./entries.ts";
import { LogReader, mergeByTime } from "./log-reader.ts";
import { objectFilter, loggedNameOf } from "./object-filter.ts";

function aLog(component = "hpa/1") {
  const folder = mkdtempSync(join(tmpdir(), "logs-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const file = join(folder, "a.log");
  const reader = new LogReader(component, file);
  return {
    file,
    reader,
    write: (...times) => appendFileSync(file, times.map((time) => `{"level":30,"time":${time}}\n`).join("")),
    copy: () => copyFileSync(file, `${file}.1`),
    empty: () => truncateSync(file),
    read: () => [...mergeByTime([reader])].map(({ time }) => time),
  };
}

test("logs are merged in time order, and what is not due is kept for later", () => {
  const [a, b] = [aLog(), aLog()];
  a.write(1, 4, 5);
  b.write(2, 3, 6);
  const times = (isDue) => [...mergeByTime([a.reader, b.reader], isDue)].map(({ time }) => time);
  expect([times(({ time }) => time < 5), times()]).toEqual([
    [1, 2, 3, 4],
    [5, 6],
  ]);
});

test("each line is read once, wherever in a rotation the reads fall", () => {
  const steps = [[1, 2], [3], "copy", [], "empty", [4], [5, 6, 7, 8, 9, 10, 11, 12]];
  for (let reads = 0; reads < 2 ** steps.length; reads++) {
    const log = aLog();
    const seen = steps.flatMap((step, index) => {
      if (typeof step === "string") log[step]();
      else log.write(...step);
      return reads & (2 ** index) ? log.read() : [];
    });
    expect([...seen, ...log.read()]).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  }
});

test("half a line waits for its end, and a log made anew is read from its start", () => {
  const log = aLog();
  appendFileSync(log.file, '{"level":30,');
  expect(log.read()).toEqual([]);
  appendFileSync(log.file, '"time":1}\n');
  expect(log.read()).toEqual([1]);
  rmSync(log.file);
  expect(log.read()).toEqual([]);
  log.write(2, 3);
  expect(log.read()).toEqual([2, 3]);
});

test("a message cannot forge a line, and a crash's text keeps its place", () => {
  const record = {
    level: 40,
    time: 61_000,
    object: "pod/a/b",
    msg: "a\nb",
    key: "x",
    err: { message: "no" },
  };
  expect(
    [JSON.stringify(record), "Killed"].map((line) => formatEntry(parseEntry("hpa/1", line, 61_000))),
  ).toEqual([
    '00:01:01.000 warn  hpa/1 pod/a/b: a\\nb key="x" error="no"',
    "00:01:01.000 error hpa/1 Killed",
  ]);
});

test("NATS' lines have their own time and level", () => {
  expect(parseEntry("nats", "[7] 2026/01/05 10:00:01.250999 [WRN] Slow consumer", 0)).toEqual({
    time: new Date(2026, 0, 5, 10, 0, 1, 250).getTime(),
    level: 40,
    component: "nats",
    msg: "Slow consumer",
  });
});

test("an object is named as kubectl names it", () => {
  expect([
    loggedNameOf("deploy/web", "demo"),
    loggedNameOf("Pod/a"),
    loggedNameOf("no/node-1", "demo"),
  ]).toEqual(["deployment/demo/web", "pod/default/a", "node/node-1"]);
  expect(() => loggedNameOf("web")).toThrow("is not KIND/NAME");
  expect(() => loggedNameOf("depoly/web")).toThrow("is not a kind");
});

test("an object's lines include those about what it owns, and no others", () => {
  const entries = [
    { object: "replicaset/d/web-1", owner: "deployment/d/web" },
    { object: "pod/d/web-1-a", owner: "replicaset/d/web-1" },
    { object: "pod/d/web-1-a" },
    { object: "pod/d/web-2-a", owner: "replicaset/d/web-2" },
    {},
  ];
  expect(entries.map(objectFilter("deployment/d/web"))).toEqual([true, true, true, false, false]);
});
