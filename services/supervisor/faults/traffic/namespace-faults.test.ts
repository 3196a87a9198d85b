import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { NamespaceFaults } from "./namespace-faults.ts";
import { NetemQueues } from "./netem-queues.ts";

const delayed = (ruleId, delayMs) => ({
  ruleId,
  destinations: ["10.244.1.2"],
  action: { type: "delay", delayMs, jitterMs: 0 },
});

function setUp() {
  const deps = testDeps();
  const calls = [];
  const namespace = {
    isFailing: false,
    run: async (command) => void calls.push(command.join(" ")),
    async nft(script) {
      if (namespace.isFailing && script.includes("flush")) throw new Error("nft: Message too long");
      calls.push(script);
    },
  };
  const faults = new NamespaceFaults(namespace, [], new NetemQueues(namespace), deps);
  return { faults, namespace, clock: deps.clock, takeCalls: () => calls.splice(0).join("\n") };
}

test("a healed delay's queue stays until its packets have left, and then nothing is left", async () => {
  const { faults, clock, takeCalls } = setUp();
  await faults.apply([delayed(1, 5000)]);
  expect(takeCalls()).toContain("dev slow-1 root netem limit 100000 delay 5000000us 0us");
  await faults.apply([delayed(1, 5000)]);
  expect(takeCalls()).toBe("");

  await faults.apply([]);
  await clock.advance(5000);
  expect(takeCalls()).not.toMatch(/link delete|delete table/);
  await clock.advance(2000);
  expect(takeCalls()).toMatch(/rule delete .* link delete slow-1\n.*\ndelete table/);
});

test("a queue that is wanted again while it drains is kept", async () => {
  const { faults, clock, takeCalls } = setUp();
  for (const flows of [[delayed(1, 100)], [], [delayed(2, 100)]]) await faults.apply(flows);
  await clock.advance(60_000);
  expect(takeCalls().match(/link (add|delete) slow-\d/g)).toEqual(["link add slow-1"]);
});

test("after a failure it starts again from nothing", async () => {
  const { faults, namespace, takeCalls } = setUp();
  namespace.isFailing = true;
  await expect(faults.apply([delayed(1, 100)])).rejects.toThrow("too long");
  expect(takeCalls()).toContain("link delete slow-1");
  namespace.isFailing = false;
  await faults.apply([delayed(1, 100)]);
  expect(takeCalls()).toContain("link add slow-1");
});
