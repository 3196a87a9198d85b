import { describe, expect, test } from "vitest";
import { isPodReady } from "#kube/pods";
import { container, exiting, probe, runningContainer, TestNode } from "../agent.fixtures.ts";

const gaps = (times) => times.slice(1).map((time, i) => time - times[i]);

test.each([
  ["Always", 0, "Running", 1],
  ["Always", 1, "Running", 1],
  ["OnFailure", 0, "Succeeded", 0],
  ["OnFailure", 1, "Running", 1],
  ["Never", 0, "Succeeded", 0],
  ["Never", 1, "Failed", 0],
])("under %s, exit %i leaves the pod %s with %i restarts", async (restartPolicy, code, phase, restarts) => {
  const node = await runningContainer({}, { restartPolicy });
  node.runtime.exit("app", code);
  await node.wait(1);
  expect([node.pod.status.phase, node.app.restartCount]).toEqual([phase, restarts]);
  expect(node.app[restarts ? "lastState" : "state"].terminated.exitCode).toBe(code);
});

describe("a crash loop", () => {
  test("backs off from nothing to five minutes, and keeps two containers", async () => {
    const node = await runningContainer(exiting(1));
    await node.wait(920);
    expect(gaps(node.runtime.timesOf("start app"))).toEqual([0, 10, 20, 40, 80, 160, 300, 300]);
    const pod = `web_default(${node.pod.metadata.uid})`;
    expect(node.app.state.waiting).toEqual({
      reason: "CrashLoopBackOff",
      message: `back-off 5m0s restarting failed container=app pod=${pod}`,
    });
    expect(node.events).toContain(`BackOff: Back-off restarting failed container app in pod ${pod}`);
    expect(node.runtime.containers.length).toBe(2);
  });

  test.each([
    [600, false],
    [601, true],
  ])("after running for %i s has its back-off reset: %s", async (seconds, isReset) => {
    const node = await runningContainer({});
    node.runtime.exit("app", 1);
    await node.wait(seconds);
    node.runtime.exit("app", 1);
    await node.wait(0);
    expect(node.app.ready).toBe(isReset);
  });

  test("follows the cluster's speed", async () => {
    const node = await TestNode.start();
    node.clock.setSpeed(10);
    await node.add({ containers: [container("app", { image: "broken" })] });
    await node.wait(8);
    expect(node.runtime.timesOf("start app")).toEqual([0, 0, 1, 3, 7]);
    expect(node.app.lastState.terminated).toMatchObject({ reason: "StartError", exitCode: 128 });
  });
});

describe("a failed probe", () => {
  test("of liveness backs off only from the third restart, and the pod stays Ready until then", async () => {
    const node = await runningContainer({ livenessProbe: probe({ periodSeconds: 2 }) });
    node.fail("liveness");
    await node.wait(17);
    expect(node.seen.slice(node.seen.findIndex(isPodReady)).every(isPodReady)).toBe(true);
    await node.wait(11);
    expect(node.runtime.timesOf("start app")).toEqual([0, 6, 12, 28]);
    expect(node.events).toEqual(
      expect.arrayContaining([
        "Unhealthy: Liveness probe failed: sick",
        "Killing: Container app failed liveness probe, will be restarted",
      ]),
    );
  });

  test("of startup kills with its own grace period, and the other probes never ran", async () => {
    const startupProbe = probe({ periodSeconds: 1, failureThreshold: 4, terminationGracePeriodSeconds: 3 });
    const others = { livenessProbe: probe({ periodSeconds: 1 }), readinessProbe: probe() };
    const node = await runningContainer({
      image: "ignores-sigterm",
      imagePullPolicy: "IfNotPresent",
      startupProbe,
      ...others,
    });
    node.fail("startup");
    await node.wait(7);
    expect(node.runtime.history.slice(-3)).toEqual(["4 term app", "7 exit app", "7 start app"]);
    expect(node.events).toContain("Killing: Container app failed startup probe, will be restarted");
    expect(await node.metric("prober_probe_total")).toMatchObject([
      { value: 4, labels: { probe_type: "Startup", result: "failed" } },
    ]);
  });

  test("of a pod's last container ends a pod that never restarts, in the pod's grace period", async () => {
    const livenessProbe = probe({ periodSeconds: 2, terminationGracePeriodSeconds: 3 });
    const spec = { restartPolicy: "Never", terminationGracePeriodSeconds: 20 };
    const node = await runningContainer({ image: "ignores-sigterm", livenessProbe }, spec);
    node.fail("liveness");
    await node.wait(30);
    expect(node.runtime.history.slice(-2)).toEqual(["6 term app", "26 exit app"]);
    expect(node.events).toContain("Killing: Stopping container app");
    expect(node.pod.status.phase).toBe("Failed");
  });

  test("of readiness only takes the pod out of service", async () => {
    const node = await runningContainer({ readinessProbe: probe() });
    node.fail("readiness");
    await node.wait(30);
    expect(node.condition("Ready")).toMatchObject({
      status: "False",
      lastTransitionTime: "2026-01-01T00:01:30Z",
    });
    node.outcomes = {};
    await node.wait(10);
    expect(node.app).toMatchObject({ ready: true, restartCount: 0 });
  });
});

test("a changed image restarts its container, whatever the policy", async () => {
  const node = await runningContainer({}, { restartPolicy: "Never" });
  await node.change({ spec: { containers: [container("app", { image: "app:2" })] } });
  expect(node.app).toMatchObject({ image: "app:2", restartCount: 1, ready: true });
  expect(node.events).toContain("Killing: Container app definition changed, will be restarted");
});

test("OOM kills are counted until the pod goes", async () => {
  const node = await runningContainer({});
  const counts = async () => (await node.metric("container_oom_events_total")).map(({ value }) => value);
  node.runtime.exit("app", 137, "OOMKilled");
  await node.wait(0);
  expect(node.app.lastState.terminated.reason).toBe("OOMKilled");
  expect(await counts()).toEqual([1]);
  await node.delete();
  expect(await counts()).toEqual([]);
});

test.each([
  ["FallbackToLogsOnError", 1, "log of attempt 0\n"],
  ["FallbackToLogsOnError", 0, undefined],
  ["File", 1, undefined],
])("under %s, exit %i has the message %j", async (terminationMessagePolicy, code, message) => {
  const node = await runningContainer(
    { terminationMessagePolicy, ...exiting(code) },
    { restartPolicy: "Never" },
  );
  expect(node.app.state.terminated.message).toBe(message);
});
