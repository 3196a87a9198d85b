import { expect, test } from "vitest";
import { container, exiting, probe, runningContainer } from "../agent.fixtures.ts";

const ignoringSigterm = (preStop) => ({ image: "ignores-sigterm", lifecycle: { preStop } });
const sleeping = (seconds) => ({ exec: { command: ["sleep", String(seconds)] } });
const sidecar = (name, fields) => container(name, { restartPolicy: "Always", ...fields });

test.each([
  { name: "obeys SIGTERM", fields: {}, term: 0, exit: 0, phase: "Succeeded" },
  { name: "ignores SIGTERM", fields: ignoringSigterm(), term: 0, exit: 8, phase: "Failed" },
  { name: "has an exec hook", fields: ignoringSigterm(sleeping(3)), term: 3, exit: 8, phase: "Failed" },
  {
    name: "has a sleep hook",
    fields: ignoringSigterm({ sleep: { seconds: 7 } }),
    term: 7,
    exit: 9,
    phase: "Failed",
  },
  {
    name: "has an HTTP hook",
    fields: ignoringSigterm({ httpGet: { port: 80 } }),
    term: 0,
    exit: 8,
    phase: "Failed",
  },
  {
    name: "has a hook that overruns",
    fields: ignoringSigterm(sleeping(60)),
    term: 8,
    exit: 10,
    phase: "Failed",
    hookFails: true,
  },
])("a deleted pod that $name", async ({ fields, term, exit, phase, hookFails = false }) => {
  const node = await runningContainer(fields);
  await node.delete(8);
  await node.wait(10);
  expect([node.runtime.timesOf("term app"), node.runtime.timesOf("exit app")]).toEqual([[term], [exit]]);
  expect(node.seen.at(-1).status.phase).toBe(phase);
  expect(node.events.includes("FailedPreStopHook: PreStopHook failed")).toBe(hookFails);
  expect([node.pod, node.runtime.sandboxes.length]).toEqual([undefined, 0]);
});

test("a shorter grace period brings the end forward", async () => {
  const node = await runningContainer(ignoringSigterm());
  await node.delete(30);
  await node.wait(5);
  await node.delete(3);
  await node.wait(3);
  expect([node.runtime.timesOf("exit app"), node.pod]).toEqual([[8], undefined]);
});

test("a force-deleted pod gets two seconds", async () => {
  const node = await runningContainer(ignoringSigterm());
  await node.delete(0);
  await node.wait(2);
  expect([node.runtime.timesOf("exit app"), node.runtime.sandboxes.length]).toEqual([[2], 0]);
});

test("deletion cuts a postStart hook short", async () => {
  const node = await runningContainer({ lifecycle: { postStart: sleeping(3600) } });
  await node.delete();
  expect([node.runtime.timesOf("term app"), node.pod]).toEqual([[0], undefined]);
});

test("a pod deleted before it started ends Failed", async () => {
  const node = await runningContainer({ image: "missing" });
  await node.delete();
  expect(node.seen.at(-1).status).toMatchObject({
    phase: "Failed",
    containerStatuses: [{ state: { terminated: { reason: "ContainerStatusUnknown", exitCode: 137 } } }],
  });
});

test("while a pod shuts down only its readiness is probed", async () => {
  const fast = probe({ periodSeconds: 1, failureThreshold: 1 });
  const node = await runningContainer({
    image: "ignores-sigterm",
    readinessProbe: fast,
    livenessProbe: fast,
  });
  await node.delete();
  node.fail("readiness");
  node.fail("liveness");
  await node.wait(5);
  expect(node.app.ready).toBe(false);
  expect(node.events.filter((event) => event.startsWith("Unhealthy"))).toEqual([
    "Unhealthy: Readiness probe failed: sick",
  ]);
});

test("sidecars are stopped after the others, last first", async () => {
  const node = await runningContainer(
    { lifecycle: { preStop: sleeping(4) } },
    { initContainers: [sidecar("a"), sidecar("b", { lifecycle: { preStop: sleeping(6) } })] },
  );
  await node.delete();
  await node.wait(10);
  expect(node.runtime.history.filter((line) => line.includes("term"))).toEqual([
    "4 term app",
    "6 term b",
    "6 term a",
  ]);
});

test("a pod whose work is done stops its sidecar, whose exit does not count", async () => {
  const spec = { restartPolicy: "Never", initContainers: [sidecar("a", { image: "ignores-sigterm" })] };
  const node = await runningContainer(exiting(0), spec);
  await node.wait(29);
  expect(node.pod.status.phase).toBe("Running");
  await node.wait(1);
  expect(node.pod.status.phase).toBe("Succeeded");
  expect(node.condition("Ready")).toMatchObject({ status: "False", reason: "PodCompleted" });
  expect(node.runtime.sandboxes).toMatchObject([{ running: false }]);
});

test("a pod fails at its deadline, which the cluster's speed does not shorten", async () => {
  const node = await runningContainer({}, { activeDeadlineSeconds: 5 });
  node.clock.setSpeed(30);
  await node.wait(5);
  expect(node.runtime.timesOf("term app")).toEqual([5]);
  expect(node.pod.status).toMatchObject({ phase: "Failed", reason: "DeadlineExceeded" });
});
