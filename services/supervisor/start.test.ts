// The supervisor and the components' end of its gRPC services, in memory and on the fake clock.
import { describe, expect, test } from "vitest";
import { outcomeOf } from "#base/deps.fixtures";
import { UserError } from "#base/errors";
import { HEALTHY_LINK } from "#protocol/messages/faults";
import { startSupervisor } from "./supervisor.fixtures.ts";

const AGENT = "node-agent/node-1";
const never = () => new Promise(() => {});

describe("a start", () => {
  test("opens no connection between the supervisor and its components", async () => {
    const { ready, connections } = await startSupervisor({ leavesDeferred: true });
    await ready;
    expect(connections).toEqual([]);
  });

  test("that takes too long names the components that it waits for", async () => {
    const { ready, clock } = await startSupervisor({ settings: { nodes: 1 }, services: { proxy: never } });
    await clock.advance(62_000);
    await expect(ready).rejects.toThrow("proxy did not start within 62 s");
  });
});

describe("the pod autoscalers and the standbys", () => {
  const DEFERRED = ["hpa/1", "hpa/2", "controllers/2", "scheduler/2"];

  test("start two seconds after the rest", async () => {
    const { ready, clock, instances } = await startSupervisor({ leavesDeferred: true });
    await ready;
    await clock.advance(1999);
    expect(DEFERRED.filter((name) => name in instances)).toEqual([]);
    await clock.advance(1);
    expect(DEFERRED.filter((name) => name in instances)).toEqual(DEFERRED);
  });

  test("run before the first status is given", async () => {
    const { control } = await startSupervisor({ leavesDeferred: true });
    const { components } = await control("status");
    expect(components.filter(({ state }) => state !== "running")).toEqual([]);
  });

  test("are hit by the first fault, and the deferral does not undo it", async () => {
    const { clock, fault, statusOf } = await startSupervisor({ leavesDeferred: true });
    expect((await fault("kill", "scheduler/2")).components).toEqual(["scheduler/2"]);
    await clock.advance(5000);
    expect((await statusOf("scheduler/2")).state).toBe("killed");
  });

  test("hold up a call for a limited time if one of them is never ready", async () => {
    const { clock, statusOf } = await startSupervisor({ services: { "hpa/1": never } });
    await clock.advance(20_000);
    expect([(await statusOf("hpa/1")).state, (await statusOf("hpa/2")).state]).toEqual([
      "starting",
      "running",
    ]);
  });
});

test("only a group's first process may take over the Lease of a kept cluster", async () => {
  const { clock, instances } = await startSupervisor();
  const isFirst = (name) => instances[name].deps.launch.isFirstCandidate;
  expect([isFirst("scheduler/1"), isFirst("scheduler/2")]).toEqual([true, false]);
  instances["scheduler/1"].crash();
  await clock.advance(50);
  expect(isFirst("scheduler/1")).toBe(false);
});

test("a component that crashes is restarted with back-off, which a steady run resets", async () => {
  const { clock, instances, statusOf } = await startSupervisor();
  async function expectRestartAfter(delayMs) {
    instances.proxy.crash();
    await clock.advance(delayMs - 1);
    expect((await statusOf("proxy")).state).toBe("restarting");
    await clock.advance(1);
    expect((await statusOf("proxy")).state).toBe("running");
  }
  for (const delayMs of [50, 100, 200]) await expectRestartAfter(delayMs);
  await clock.advance(10_000);
  await expectRestartAfter(50);
  expect((await statusOf("proxy")).restarts).toBe(4);
});

describe("a call to a component", () => {
  test("goes to the replica that leads, with only the fields that were given", async () => {
    const { instances, component } = await startSupervisor();
    const { deps } = instances["hpa/2"];
    deps.handle({ listHpaDecisions: (filter) => [filter] });
    await expect(component("hpa/leader").ping()).rejects.toThrow("hpa has no leader at the moment");
    await deps.supervisor.announceLeading();
    expect(await component("hpa/leader").listHpaDecisions({ name: "web", last: 0 })).toEqual([
      { name: "web", last: 0 },
    ]);
  });

  test.each([
    ["pause", "proxy cannot answer: it is paused"],
    ["kill", "proxy cannot answer: it is killed"],
  ])("is refused at once after a %s", async (verb, message) => {
    const { fault, component } = await startSupervisor();
    await fault(verb, "proxy");
    await expect(component("proxy").ping()).rejects.toThrow(message);
  });

  test("fails with the component's own reason, or because it has no handler", async () => {
    const { instances, component } = await startSupervisor();
    await expect(component("proxy").listRoutedPods()).rejects.toThrow("proxy cannot answer that yet");
    instances.proxy.deps.handle({ listRoutedPods: () => Promise.reject(new UserError("no routes")) });
    await expect(component("proxy").listRoutedPods()).rejects.toThrow("no routes");
  });

  test.each([
    ["stays silent", ({ clock }) => clock.advance(10_000), "proxy does not answer"],
    ["crashes", ({ instances }) => instances.proxy.crash(), "proxy ended before it answered"],
  ])("fails if the component %s", async (_name, happen, message) => {
    const cluster = await startSupervisor({
      services: { proxy: (deps) => deps.handle({ listRoutedPods: never }) },
    });
    const outcome = outcomeOf(cluster.component("proxy").listRoutedPods());
    await cluster.clock.advance(0);
    expect(outcome.state).toBe("pending");
    await happen(cluster);
    await cluster.clock.advance(0);
    expect(outcome.error?.message).toBe(message);
  });
});

describe("a setting", () => {
  test("is in force when its call returns, and from the first moment of a restarted component", async () => {
    const { clock, instances, fault, control } = await startSupervisor();
    const delayed = { ...HEALTHY_LINK, delayMs: 500 };
    await fault("delay", AGENT, 500);
    expect(instances[AGENT].links).toEqual([HEALTHY_LINK, delayed]);
    await control("setSpeed", { speed: 20 });
    expect(instances[AGENT].speedHistory).toMatchObject([{ speed: 20 }]);

    instances[AGENT].crash();
    await clock.advance(50);
    expect(instances[AGENT].links).toEqual([delayed]);
    expect(instances[AGENT].speedHistory).toMatchObject([{ speed: 20 }]);
  });

  test("does not wait for a paused component, which has the latest value when it resumes", async () => {
    const { instances, fault } = await startSupervisor();
    await fault("pause", AGENT);
    for (const delayMs of [100, 200, 300]) await fault("delay", AGENT, delayMs);
    expect(instances[AGENT].links).toEqual([HEALTHY_LINK, { ...HEALTHY_LINK, held: true }]);
    await fault("resume", AGENT);
    // Its link is held until then, so that it makes no call without the delay.
    expect(instances[AGENT].links.slice(1).filter(({ held }) => !held)).toEqual([
      { ...HEALTHY_LINK, delayMs: 300 },
    ]);
  });

  test("gives a component that died while paused a link that is not held", async () => {
    const { instances, fault } = await startSupervisor();
    for (const verb of ["pause", "kill", "start"]) await fault(verb, "proxy");
    expect(instances.proxy.links).toEqual([{ ...HEALTHY_LINK, held: false }]);
  });

  test("cuts the link of a node without an uplink before its agent is paused", async () => {
    const { instances, fault } = await startSupervisor();
    await fault("pause", "node/node-1");
    expect(instances[AGENT].links.at(-1).cut).toBe(true);
  });

  test("tells the proxy of a node before it is powered off, and a restarted proxy as it starts", async () => {
    const { clock, instances, machines, fault } = await startSupervisor();
    let known;
    machines.onPowerOff = async () => (known = instances.proxy.unreachableNodes);
    await fault("kill", "node/node-1");
    expect(known).toEqual(["node-1"]);

    const before = instances.proxy;
    before.crash();
    await clock.advance(50);
    expect(instances.proxy).not.toBe(before);
    expect(instances.proxy.unreachableNodes).toEqual(["node-1"]);
  });
});

describe("a call to the supervisor", () => {
  test("carries ports both ways", async () => {
    const { instances, hostPorts } = await startSupervisor();
    const wanted = [
      { service: "demo/web:80", port: 12_001, target: { host: "10.96.0.5", port: 80 } },
      { service: "demo/db:5432", port: 12_002 },
    ];
    await instances.proxy.deps.supervisor.setHostPorts(wanted);
    expect(hostPorts).toEqual([wanted]);
    const reserved = await instances["api-server"].deps.supervisor.reservePorts({ held: [7], count: 1 });
    expect(reserved).toEqual({ fresh: [12_000], lost: [7] });
  });

  test("from an idle dashboard ends it, which is neither a fault nor a crash", async () => {
    const { clock, instances, statusOf } = await startSupervisor();
    instances.dashboard.deps.supervisor.reportIdle().catch(() => {});
    await clock.advance(10_000);
    const { state, pid, restarts } = await statusOf("dashboard");
    expect({ state, pid, restarts }).toEqual({ state: "idle", pid: null, restarts: 0 });
  });

  test("is refused to a component that it is not for", async () => {
    const { instances } = await startSupervisor();
    await expect(instances[AGENT].deps.supervisor.removeNode("node-2")).rejects.toThrow(
      `${AGENT} may not make this call`,
    );
  });

  test("is refused to an instance that is being killed, though it still runs", async () => {
    const { instances, machines, stop } = await startSupervisor();
    let refusal;
    machines.close = async () => {
      refusal = await instances["scheduler/1"].deps.supervisor.announceLeading().catch((error) => error);
    };
    await stop();
    expect(refusal.message).toBe("this instance of scheduler/1 has been killed");
  });

  test("provisions and removes a pool's nodes", async () => {
    const settings = { nodes: 1, pools: [{ name: "burst", min: 0, max: 1, provisioningTime: "30s" }] };
    const { clock, instances, statusOf } = await startSupervisor({ settings });
    const cloud = instances["node-autoscaler"].deps.supervisor;
    await cloud.provisionNodes("burst", ["zone-a"]);
    await expect(cloud.provisionNodes("burst", ["zone-a"])).rejects.toThrow(
      "pool burst is at its maximum of 1",
    );
    expect((await cloud.listNodes()).at(-1)).toMatchObject({
      node: { name: "burst-1" },
      provisioningSinceMs: clock.now().epochMs,
    });
    await clock.advance(30_000);
    expect((await statusOf("node-agent/burst-1")).state).toBe("running");
    await cloud.removeNode("burst-1");
    expect(await statusOf("node-agent/burst-1")).toBeUndefined();
  });
});

describe("hollow nodes", () => {
  const HOLLOW_AGENT = "node-agent/hollow-7";
  async function withHollowNodes(count) {
    const cluster = await startSupervisor();
    await cluster.control("addNodes", { json: JSON.stringify({ hollow: true }), count });
    return cluster;
  }

  test("share one connection, which also carries calls to each", async () => {
    const { connections, hollow, component } = await withHollowNodes(200);
    expect(Object.keys(hollow)).toHaveLength(400);
    expect(await component(HOLLOW_AGENT).listProbeResults("uid")).toEqual([HOLLOW_AGENT]);
    await expect(component(HOLLOW_AGENT).getMetrics()).rejects.toThrow("cannot answer that: it is hollow");
    expect(connections).toHaveLength(1);
  });

  test("have stopped when a kill returns, and keep their faults when their process restarts", async () => {
    const { clock, instances, hollow, fault } = await withHollowNodes(8);
    await fault("kill", "node-agent/hollow-1");
    expect(hollow["node-agent/hollow-1"].runState.isKilled).toBe(true);
    await fault("partition", "node/hollow-7");

    const before = { ...hollow };
    instances["hollow-nodes"].crash();
    await clock.advance(1000);
    expect(hollow[HOLLOW_AGENT]).not.toBe(before[HOLLOW_AGENT]);
    expect(hollow[HOLLOW_AGENT].link.state.cut).toBe(true);
    expect(hollow["node-agent/hollow-1"]).toBe(before["node-agent/hollow-1"]);
  });
});
