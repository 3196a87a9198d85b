import { expect, test } from "vitest";
import { FAULT_VERBS } from "#faults/verbs";
import { linesOf, scheduleOf } from "./schedule.ts";

const targetsOf = ({ faults }, ...verbs) =>
  faults.filter(({ verb }) => verbs.includes(verb)).map(({ target }) => target);

test("a seed fixes the schedule", () => {
  const [first, again, other] = [1, 1, 2].map((seed) => linesOf(scheduleOf({ seed, faults: 20 })));
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
});

test("everything is killed and paused, and every node is partitioned", () => {
  const schedule = scheduleOf({ seed: 1, faults: 1500 });
  const machines = ["node/node-1", "node/node-2", "node/node-3", "zone/zone-b"];
  const processes = ["api-server", "etcd-store", "nats", "proxy", "controllers/leader", "scheduler", "hpa"];
  for (const verb of ["kill", "pause"])
    expect(targetsOf(schedule, verb)).toEqual(expect.arrayContaining([...machines, ...processes]));
  expect(targetsOf(schedule, "partition")).toEqual(expect.arrayContaining(machines));
});

test.each(FAULT_VERBS)("%s is scheduled", (verb) => {
  expect(targetsOf(scheduleOf({ seed: 1, faults: 500 }), verb)).not.toEqual([]);
});

test("traffic is struck only on a cluster that can have such faults", () => {
  const countOn = (traffic) =>
    scheduleOf({ seed: 1, faults: 500, traffic }).faults.filter(({ options }) => options).length;
  expect([countOn(true) > 50, countOn(false)]).toEqual([true, 0]);
});

test("a sparing round lets the store, the API server and the first node live", () => {
  const killed = targetsOf(scheduleOf({ seed: 1, faults: 500, spare: true }), "kill", "crash");
  expect(killed).toContain("node/node-2");
  expect(killed.filter((target) => /etcd-store|api-server|node-1|zone-a/.test(target))).toEqual([]);
});
