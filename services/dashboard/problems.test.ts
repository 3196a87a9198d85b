import { expect, test } from "vitest";
import { EMPTY, updated } from "./page-state.ts";
import { headlineOf, problemsIn } from "./problems.ts";
import { matches } from "./search.ts";

const OVERVIEW = {
  components: [],
  rules: [],
  loads: [],
  notices: [],
  otherProblems: [],
  objects: "current",
  diagnosis: "done",
};
const row = (key, tone) => ({ [key]: { key, health: { tone, text: "" } } });
const stateOf = ({ overview, lost, ...rows }) => ({
  ...updated(EMPTY, { ...rows, overview: { ...OVERVIEW, ...overview } }),
  lost,
});

test.each([
  [{}, "good", "No problems found"],
  [{ overview: { diagnosis: "pending" } }, undefined, "Looking for problems…"],
  [{ overview: { objects: "unread" } }, undefined, "Reading the cluster…"],
  [{ overview: { objects: "stale", notices: [{}] } }, undefined, "Health is not known"],
  [{ overview: { notices: [{}] } }, "warn", "1 warning"],
  [{ overview: { isSupervisorSilent: true } }, undefined, "No contact"],
  [{ lost: {} }, undefined, "No contact"],
  [{ workloads: row("Job/a/b", "busy") }, "busy", "1 in progress"],
  [{ services: row("Service/a/b", "bad") }, "bad", "1 problem"],
  [{ services: row("Service/a/b", "warn"), overview: { objects: "stale" } }, "warn", "At least 1 problem"],
  [
    { summarized: true, nodes: { a: { name: "a", health: { tone: "good" }, counts: { failing: 1 } } } },
    "bad",
    "1 problem",
  ],
])("with %j the headline is %s: %s", (update, tone, text) => {
  const state = stateOf(update);
  expect(headlineOf(state, problemsIn(state))).toEqual({ tone, text });
});

test("problems are listed with the worst first, and causes before their effects", () => {
  const bad = { tone: "bad", text: "" };
  const state = stateOf({
    overview: {
      loads: [
        { id: "1", target: "svc/web", health: bad, secondsLeft: 1 },
        { id: "ended", health: bad },
      ],
    },
    nodes: { a: { name: "a", health: bad, remedies: ["start"] } },
    workloads: {
      ...row("Deployment/a/api", "warn"),
      ...row("Deployment/a/web", "bad"),
      ...row("Job/a/done", "idle"),
    },
  });
  expect(problemsIn(state).map(({ title }) => title)).toEqual([
    "node/a",
    "deploy/web",
    "Load on svc/web",
    "deploy/api",
  ]);
});

test.each([
  ["web shop", true],
  [" SHOP  deployment ", true],
  ["", true],
  ["web db", false],
])("a search for %j finds a workload: %s", (query, isFound) => {
  expect(matches(query, "Deployment/shop/web")).toBe(isFound);
});
