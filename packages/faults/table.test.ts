import { expect, test } from "vitest";
import { buttonsFor, remediesForProcess } from "./buttons.ts";
import { logsFault, logsRemedy } from "./fault-log.ts";
import { parseInjection } from "./injections.ts";
import { kindOfTarget } from "./targets.ts";
import {
  definitionOf,
  endsFault,
  FAULT_VERBS,
  faultsUndoneBy,
  remediesFor,
  REMEDY_VERBS,
  showsOutage,
} from "./verbs.ts";

test("every remedy undoes a fault, and every fault can be told from its one word in status", () => {
  expect(REMEDY_VERBS.filter((remedy) => faultsUndoneBy(remedy).length === 0)).toEqual([]);
  const words = FAULT_VERBS.map((verb) => definitionOf(verb).status);
  expect([...new Set(words)].filter((word) => /^\S+$/.test(word))).toEqual(words);
});

test.each([
  ["zone/east", "node"],
  ["hollow-nodes", "node"],
  ["node-agent/a", "api-client"],
  ["scheduler/leader", "api-client"],
  ["api-server", "api-server"],
  ["nats", "bus"],
  ["container-runtime/a", "other-component"],
])("%s is a target of kind %s", (target, kind) => {
  expect(kindOfTarget(target)).toBe(kind);
});

test.each([
  [["running"], [], false],
  [["running", "delay 1s", "drop 30%"], ["heal"], false],
  [["partitioned", "paused"], ["resume", "heal"], true],
  [["running", "shutting-down"], ["start"], false],
  [["agent killed"], ["start"], true],
])("a component shown as %j needs %j", (statuses, remedies, isOut) => {
  expect([remediesFor(statuses), showsOutage(statuses)]).toEqual([remedies, isOut]);
});

test.each([
  ["heal", "partition", true],
  ["start", "partition", true],
  ["start", "power-off", true],
  ["start", "delay", false],
  ["start", "drop", false],
  ["resume", "partition", false],
  ["kill", "pause", false],
])("%s ends %s: %s", (later, fault, ends) => {
  expect(endsFault(later, fault)).toBe(ends);
});

test("the fault log's faults and remedies include injections", () => {
  const verbs = ["kill", "heal", "inject hang", "inject clear", "speed"];
  expect(verbs.filter(logsFault)).toEqual(["kill", "inject hang"]);
  expect(verbs.filter(logsRemedy)).toEqual(["heal", "inject clear"]);
});

test("a remedy's button takes the place of its fault's, and only a node is offered a partition", () => {
  const verbAt = (key, target, needed) => buttonsFor(target, needed).find((each) => each.key === key)?.verb;
  expect(verbAt("pause", "proxy", [])).toBe("pause");
  expect(verbAt("pause", "proxy", ["resume"])).toBe("resume");
  expect(verbAt("partition", "node/a", [])).toBe("partition");
  expect(verbAt("partition", "hollow-nodes", [])).toBe("partition");
  expect(verbAt("partition", "proxy", [])).toBeUndefined();
  expect(verbAt("partition", "proxy", ["heal"])).toBe("heal");
  expect(verbAt("delay", "proxy", [])).toBeUndefined();
  expect(remediesForProcess(["start", "resume", "heal"])).toEqual(["start", "resume"]);
});

test.each([
  ["slow", undefined, { type: "slow", latencyMs: 1000 }],
  ["leak", "1Ki", { type: "leak", bytesPerSecond: 1024 }],
  ["hang", undefined, { type: "hang" }],
])("inject %s %s is read", (type, amount, injection) => {
  expect(parseInjection(type, amount)).toEqual(injection);
});

test.each([
  ["slow", "2h", 'slow takes a duration of up to 1h, such as 500ms, not "2h"'],
  ["leak", "lots", 'leak takes a size a second of up to 1Gi, such as 10Mi, not "lots"'],
  ["hang", "1s", "hang takes no amount"],
])("inject %s %s is refused", (type, amount, message) => {
  expect(() => parseInjection(type, amount)).toThrow(message);
});
