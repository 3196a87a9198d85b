import { expect, test } from "vitest";
import { MAX_STREAKS, withResult } from "./probe-history.ts";

const historyOf = (results) =>
  results.reduce(
    (history, [kind, result, runId = "a"], atMs) =>
      withResult(history, { runId, container: "app", kind, result, message: "" }, atMs),
    [],
  );

test("like results of one probe join, until the result or the container's run changes", () => {
  const history = historyOf([
    ["readiness", "success"],
    ["liveness", "success"],
    ["readiness", "success"],
    ["readiness", "failure"],
    ["readiness", "failure", "b"],
  ]);
  expect(history.map(({ kind, result, fromMs, toMs, count }) => [kind, result, fromMs, toMs, count])).toEqual(
    [
      ["liveness", "success", 1, 1, 1],
      ["readiness", "success", 0, 2, 2],
      ["readiness", "failure", 3, 3, 1],
      ["readiness", "failure", 4, 4, 1],
    ],
  );
});

test("a flapping probe keeps only its latest streaks", () => {
  const history = historyOf(
    Array.from({ length: 150 }, (_, index) => ["readiness", index % 2 ? "success" : "failure"]),
  );
  expect([history.length, history.at(-1).toMs]).toEqual([MAX_STREAKS, 149]);
});
