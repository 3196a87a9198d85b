import { expect, test } from "vitest";
import { realSeconds } from "#base/time";
import { entryText } from "#faults/fault-log";
import { startSupervisor } from "../supervisor.fixtures.ts";

/** Starts a supervisor whose nodes, node-1 and so on, take these seconds to end their pods. */
async function setUp(...seconds) {
  const agents = seconds.map((each, at) => [
    `node-agent/node-${at + 1}`,
    ({ handle, clock }) => handle({ shutDownNode: () => clock.sleep(realSeconds(each)) }),
  ]);
  const supervisor = await startSupervisor({
    settings: { nodes: seconds.map(() => ({ zone: "east" })) },
    services: Object.fromEntries(agents),
  });
  await supervisor.ready;
  return {
    ...supervisor,
    pass: (passed) => supervisor.clock.advance(passed * 1000),
    shutDown: (target, { forMs, ...options } = {}) =>
      supervisor.control("fault", { verb: "shutdown", target, forMs, optionsJson: JSON.stringify(options) }),
    async stateOf(node) {
      const { state, impairments = [] } = await supervisor.statusOf(`container-runtime/${node}`);
      return [state, ...impairments].join(" ");
    },
    log: async () => (await supervisor.control("status")).faults.map(entryText),
  };
}

test("each node of a zone powers off when its own pods have ended, and `--for` counts from then", async () => {
  const { shutDown, pass, stateOf, log } = await setUp(2, 10);
  await shutDown("zone/east", { forMs: 5000 });
  expect((await shutDown("node/node-1")).components).toEqual([]);
  await pass(3);
  expect([await stateOf("node-1"), await stateOf("node-2")]).toEqual(["killed", "running shutting-down"]);
  await pass(8);
  expect([await stateOf("node-1"), await stateOf("node-2")]).toEqual(["running", "killed"]);
  await pass(5);
  expect(await log()).toEqual([
    "shutdown zone/east",
    "power-off node/node-1",
    "start zone/east",
    "power-off node/node-2",
    "start zone/east",
  ]);
});

test.each([
  ["has ended its pods long before", 1],
  ["is not done", 1000],
])("a notice cuts the power when it runs out, though the agent %s", async (_name, seconds) => {
  const { shutDown, pass, stateOf, log } = await setUp(seconds);
  await shutDown("node/node-1", { notice: 20_000 });
  await pass(19.9);
  expect(await stateOf("node-1")).toBe("running shutting-down");
  await pass(0.2);
  expect(await log()).toEqual(["shutdown node/node-1 with 20s of notice", "power-off node/node-1"]);
});

test("an agent that is down holds nothing up, and one that hangs only for its grace period", async () => {
  const { shutDown, fault, pass, stateOf } = await setUp(10, 1000);
  await fault("kill", "node-agent/node-1");
  await shutDown("zone/east");
  await pass(1);
  expect([await stateOf("node-1"), await stateOf("node-2")]).toEqual(["killed", "running shutting-down"]);
  await pass(35);
  expect(await stateOf("node-2")).toBe("killed");
});

test("`start` waits for the power-off, so that the two make a reboot", async () => {
  const { shutDown, fault, pass, log } = await setUp(10);
  await shutDown("node/node-1");
  const started = fault("start", "node/node-1");
  await pass(11);
  await started;
  expect(await log()).toEqual(["shutdown node/node-1", "power-off node/node-1", "start node/node-1"]);
});

test("a kill ends a shutdown, whose notice then leaves the restarted node alone", async () => {
  const { shutDown, fault, pass, stateOf, log } = await setUp(10);
  await shutDown("node/node-1", { notice: 20_000 });
  await fault("kill", "node/node-1");
  await fault("start", "node/node-1");
  await pass(30);
  expect([await stateOf("node-1"), (await log()).at(-1)]).toEqual(["running", "start node/node-1"]);
});

test("only nodes shut down", async () => {
  const { shutDown } = await setUp(1);
  await expect(shutDown("scheduler")).rejects.toThrow("only a node or a zone can be shut down");
});
