// Tests of overlapping faults. A timed fault must always end, and never by the timer of an earlier fault.
import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { UserError } from "#base/errors";
import { Faults } from "./faults.ts";

const NODE = { name: "a", zone: "east" };

function fakeProcess(name) {
  const process = {
    name,
    spec: { kind: "service" },
    state: "running",
    pid: 1,
    paused: false,
    podsFrozen: false,
    answers: true,
    pause: () => (process.paused = true),
    resume: () => (process.paused = false),
    markKilled: () => (process.state = "killed"),
    kill: async () => Object.assign(process, { pid: undefined, paused: false, podsFrozen: false }),
    start: () => Object.assign(process, { state: "running", pid: 1 }),
    ready: async () => {},
    link: { delayMs: 0, dropShare: 0 },
    impair(change) {
      const before = JSON.stringify(process.link);
      return JSON.stringify(Object.assign(process.link, change)) !== before;
    },
    client: () => process,
    async setPodsFrozen(frozen) {
      if (process.paused || process.state !== "running" || !process.answers) throw new UserError("no answer");
      process.podsFrozen = frozen;
    },
  };
  return process;
}

function setUp() {
  const [agent, runtime] = ["node-agent/a", "container-runtime/a"].map(fakeProcess);
  const all = [agent, runtime];
  const machine = {
    plugged: true,
    uplink: { setPlugged: async (plugged) => (machine.plugged = plugged) },
    powerOff: async () => {},
  };
  const deps = testDeps();
  const components = {
    all,
    flushed: async () => {},
    get: (name) => all.find((process) => process.name === name),
  };
  const faults = new Faults(components, () => [NODE], { machineOf: () => machine }, deps);
  return {
    all,
    agent,
    runtime,
    faults,
    apply: (verb, target, forMs = 0) => faults.apply({ verb, target, forMs, amount: 0 }),
    async pass(ms) {
      await deps.clock.advance(ms);
      await faults.runExclusive(async () => {});
    },
    state: () => ({
      paused: all.map(({ paused }) => paused),
      plugged: machine.plugged,
      pods: runtime.podsFrozen,
    }),
  };
}

const AWAKE = { paused: [false, false], plugged: true, pods: false };
const FROZEN = { paused: [true, true], plugged: false, pods: true };

test.each([
  ["is still starting", { state: "starting" }],
  ["does not answer", { answers: false }],
])("a node pauses and wakes though its runtime %s", async (_name, condition) => {
  const { runtime, apply, pass, state } = setUp();
  Object.assign(runtime, condition);
  await apply("pause", "node/a", 1000);
  expect(state()).toEqual({ ...FROZEN, pods: false });
  await pass(1000);
  expect(state()).toEqual(AWAKE);
});

test("a node whose processes were paused one by one freezes whole, and for its own time", async () => {
  const { apply, pass, state } = setUp();
  await apply("pause", "node-agent/a", 1000);
  await apply("pause", "container-runtime/a", 1000);
  await apply("pause", "node/a", 5000);
  await pass(1000);
  expect(state()).toEqual(FROZEN);
  await pass(4000);
  expect(state()).toEqual(AWAKE);
});

test("a paused node gets its network back though its processes have since been replaced and paused", async () => {
  const { apply, pass, state } = setUp();
  await apply("pause", "node/a", 1000);
  for (const target of ["node-agent/a", "container-runtime/a"]) {
    await apply("kill", target);
    await apply("start", target);
    await apply("pause", target, 2000);
  }
  await pass(2000);
  expect(state()).toEqual(AWAKE);
});

test("an earlier kill's timer starts nothing on a node that is off", async () => {
  const { agent, apply, pass } = setUp();
  await apply("kill", "node-agent/a", 1000);
  await apply("kill", "node/a", 5000);
  await pass(1000);
  expect(agent.state).toBe("killed");
  await pass(4000);
  expect(agent.state).toBe("running");
});

test.each([
  ["partition", 1000],
  ["partition", 0],
  ["pause", 1000],
  ["pause", 0],
])("a zone is up again once a restart has ended its %s (for %i ms)", async (verb, forMs) => {
  const { faults, apply } = setUp();
  await apply(verb, "zone/east", forMs);
  expect(faults.zoneIsDown("east")).toBe(true);
  await apply("kill", "node/a");
  await apply("start", "node/a");
  expect(faults.zoneIsDown("east")).toBe(false);
});

test("a node that is added loses its share of the feed too, for as long as the others do", async () => {
  const { all, faults, pass } = setUp();
  await faults.apply({ verb: "drop", target: "node-agent/a", forMs: 0, amount: 0.1 });
  const [early, late] = ["node-agent/b", "node-agent/c"].map(fakeProcess);
  const addNode = (agent) => all.push(agent) && faults.extendTo([agent]);
  addNode(early);
  expect(early.link.dropShare).toBe(0);

  all.push(fakeProcess("nats"));
  await faults.apply({ verb: "drop", target: "nats", forMs: 1000, amount: 0.3 });
  addNode(late);
  expect(late.link.dropShare).toBe(0.3);
  await pass(1000);
  expect(late.link.dropShare).toBe(0);
});

test("a delay of the API server is logged for its clients too, and one heal ends it and a drop", async () => {
  const { all, faults } = setUp();
  all.push(fakeProcess("api-server"), fakeProcess("nats"));
  await faults.apply({ verb: "delay", target: "api-server", forMs: 0, amount: 500 });
  await faults.apply({ verb: "drop", target: "nats", forMs: 0, amount: 0.3 });
  expect(all.map((process) => faults.impairmentsOf(process))).toEqual([
    ["drop 30%"],
    [],
    ["delay 500ms"],
    [],
  ]);

  await faults.apply({ verb: "heal", target: "api-server", forMs: 0, amount: 0 });
  expect(all.flatMap((process) => faults.impairmentsOf(process))).toEqual([]);
  expect(faults.log.map(({ verb, components }) => [verb, components])).toEqual([
    ["delay", ["api-server", "node-agent/a"]],
    ["drop", ["node-agent/a"]],
    ["heal", ["api-server", "node-agent/a"]],
  ]);
});

test.each([
  ["melt", "node/a", 0, "melt is not a fault"],
  ["partition", "node-agent/a", 0, "only a node, a zone, pods or dns can be partitioned"],
  ["heal", "container-runtime/a", 0, "container-runtime/a has no fault that heal could end"],
  ["delay", "node/a", 60_001, "a delay must be above 0 and at most 60 s"],
  ["drop", "node/a", 0, "a share must be above 0 and at most 1"],
])("%s %s %i is refused", async (verb, target, amount, message) => {
  await expect(setUp().faults.apply({ verb, target, forMs: 0, amount })).rejects.toThrow(message);
});
