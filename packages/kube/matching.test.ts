import { expect, test } from "vitest";
import { matchesRequiredNodeAffinity } from "./node-affinity.ts";
import { aNode } from "./objects.fixtures.ts";
import { formatSelector, matchesSelector, meetsRequirement } from "./selectors.ts";
import { tolerates } from "./taints.ts";

const labels = { app: "web", cores: "8", empty: "" };

function requirement(text) {
  const [key, operator, ...values] = text.split(" ");
  return { key, operator, values };
}

test.each([
  ["app In db web", true],
  ["app In db", false],
  ["tier In ", false],
  ["empty In ", true],
  ["app NotIn web", false],
  ["tier NotIn web", true],
  ["empty Exists", true],
  ["constructor Exists", false],
  ["app DoesNotExist", false],
  ["tier DoesNotExist", true],
  ["cores Gt 7", true],
  ["cores Gt 8", false],
  ["cores Lt 10", true],
  ["cores Lt 8", false],
  ["cores Lt 9.5", false],
  ["app Gt 1", false],
  ["empty Lt 1", false],
  ["app Resembles web", false],
])("the requirement %j is met: %s", (text, want) => {
  expect(meetsRequirement(requirement(text), labels)).toBe(want);
});

test.each([
  [undefined, labels, false],
  [{}, undefined, true],
  [{ matchLabels: { app: "web", cores: "8" } }, labels, true],
  [{ matchLabels: { app: "web", tier: "" } }, labels, false],
  [
    { matchLabels: { app: "web" }, matchExpressions: ["app Exists", "tier Exists"].map(requirement) },
    labels,
    false,
  ],
  [{ matchExpressions: [requirement("app NotIn web")] }, undefined, true],
])("the selector %j matches %j: %s", (selector, given, want) => {
  expect(matchesSelector(selector, given)).toBe(want);
});

test("a selector prints in the order of its keys", () => {
  const matchExpressions = ["e NotIn y x", "d DoesNotExist", "b Exists", "a In z"].map(requirement);
  expect(formatSelector({ matchLabels: { c: "1" }, matchExpressions })).toBe(
    "a in (z),b,c=1,!d,e notin (x,y)",
  );
});

test.each([
  [{ operator: "Exists" }, true],
  [{ operator: "Exists", effect: "NoExecute" }, false],
  [{ key: "team", operator: "Exists", effect: "NoSchedule" }, true],
  [{ key: "other", operator: "Exists" }, false],
  [{ key: "team", value: "red" }, true],
  [{ key: "team", operator: "Equal", value: "blue" }, false],
  [{ key: "team" }, false],
])("%j tolerates team=red:NoSchedule: %s", (toleration, want) => {
  expect(
    tolerates([{ key: "unrelated" }, toleration], { key: "team", value: "red", effect: "NoSchedule" }),
  ).toBe(want);
});

test("a taint with no value needs a toleration, though one with no value will do", () => {
  const taint = { key: "team", effect: "NoExecute" };
  expect([undefined, [{ key: "team" }]].map((tolerations) => tolerates(tolerations, taint))).toEqual([
    false,
    true,
  ]);
});

const term = (...texts) => ({ matchExpressions: texts.map(requirement) });
const named = (name) => ({ matchFields: [requirement(`metadata.name In ${name}`)] });
const requiring = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});

test.each([
  ["no wishes", {}, true],
  ["a nodeSelector that differs", { nodeSelector: { app: "db" } }, false],
  ["one good term of two", requiring(term("app In db"), term("cores Gt 4")), true],
  ["one good expression of two", requiring(term("app In db", "cores Gt 4")), false],
  ["an empty term", requiring({}), false],
  ["no terms", requiring(), false],
  ["the node's name", requiring(named("node-1")), true],
  ["good labels but another name", requiring({ ...term("app Exists"), ...named("node-2") }), false],
  [
    "good affinity but a bad nodeSelector",
    { ...requiring(term("app Exists")), nodeSelector: { a: "b" } },
    false,
  ],
])("whether a pod with %s wants a node", (_name, spec, want) => {
  expect(matchesRequiredNodeAffinity(spec, aNode("node-1", { metadata: { labels } }))).toBe(want);
});
