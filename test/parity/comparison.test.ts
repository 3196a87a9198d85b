import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { GENERATORS } from "./generators/all.ts";
import { differences } from "./harness/compare.ts";
import { masker } from "./harness/mask.ts";
import { Observer } from "./harness/observer.ts";
import { readRecordings } from "./harness/recordings.ts";
import { KNOWN_DIFFERENCES } from "./known-differences.ts";
import { SCENARIOS } from "./scenarios/all.ts";

/** Builds a history. Each change is a pod's name and its new phase, or its name and an event's reason after "!". */
function historyOf(...changes) {
  const observer = new Observer(masker("demo"));
  for (const [at, [uid, what]] of changes.map((change) => change.split(" ")).entries()) {
    const event = {
      metadata: { uid: at, name: `e.${at}` },
      involvedObject: { uid },
      type: "Normal",
      message: "",
    };
    if (what.startsWith("!")) observer.onEvent({ ...event, reason: what, source: { component: "kubelet" } });
    else
      observer.onChange("pods", "MODIFIED", {
        metadata: { uid, name: uid },
        spec: {},
        status: { phase: what },
      });
  }
  return observer.histories(["pods"]);
}

const RECORDED = ["a Pending", "a !Created", "a !Started", "a Running", "b Pending", "b Failed"];

test.each([
  [
    "another interleaving",
    true,
    ["b Pending", "a Pending", "b Failed", "a Running", "a !Created", "a !Started"],
  ],
  ["a state written twice", true, ["a Pending", ...RECORDED]],
  ["a skipped state", false, RECORDED.slice(1)],
  ["a passing extra state", false, [...RECORDED, "a Pending", "a Running"]],
  ["events in another order", false, ["a Pending", "a !Started", "a !Created", ...RECORDED.slice(3)]],
  ["an extra event", false, [...RECORDED, "b !Killing"]],
  ["an extra object", false, [...RECORDED, "c Pending"]],
])("%s matches: %s", (_, matches, changes) => {
  expect(differences(historyOf(...RECORDED), historyOf(...changes)).length === 0).toBe(matches);
});

test.each([
  ["10.0 s", "12.9 s", true],
  ["10.0 s", "6.9 s", false],
  ["100.0 s", "114.0 s", true],
  ["100.0 s", "116.0 s", false],
  ["10.0 s (slack 5 s)", "17.9 s (slack 5 s)", true],
])("a wait of %s is met by one of %s: %s", (recorded, seen, matches) => {
  expect(differences([`takes ${recorded}: it`], [`takes ${seen}: it`]).length === 0).toBe(matches);
});

test("masking hides random values, and keeps revisions and numbers apart", () => {
  const text =
    "demo/web-7cd66d7499-4tgmm, web-5ccb8dd496 and web-7cd66d7499 on node-2 at 10.244.1.7:8080, web-0";
  expect(masker("demo", ["node-2"])(text)).toBe(
    "<ns>/web-<hash1>-*, web-<hash2> and web-<hash1> on <node> at <address>:8080, web-0",
  );
});

test("every scenario is recorded, and the docs give the score that the tests hold it to", () => {
  expect(SCENARIOS.filter(({ area, name }) => !readRecordings(area).has(name))).toEqual([]);
  const page = readFileSync(new URL("../../docs/differences.md", import.meta.url), "utf8");
  const generated = Object.keys(GENERATORS).map((generator) =>
    [...readRecordings(generator).keys()]
      .filter((name) => !name.startsWith("original"))
      .map((name) => `${generator}: ${name}`),
  );
  for (const ids of [SCENARIOS.map(({ id }) => id), ...generated]) {
    expect(page).toContain(`${ids.filter((id) => !(id in KNOWN_DIFFERENCES)).length} of ${ids.length}`);
  }
});
