import { expect, test } from "vitest";
import { container, TestNode } from "../agent.fixtures.ts";

const size = (cpu, memory = "64Mi") => ({ requests: { cpu, memory: "32Mi" }, limits: { cpu, memory } });
const sized = (resources, fields) => ({ containers: [container("app", { resources, ...fields })] });
const RESTART_FOR_MEMORY = { resizePolicy: [{ resourceName: "memory", restartPolicy: "RestartContainer" }] };

const resize = (node, resources, fields) => node.change({ spec: sized(resources, fields) }, "resize");
const resizeConditions = ({ status }) => status.conditions.filter(({ type }) => type.startsWith("PodResize"));

test("CPU changes in place, and the pod says so while it does", async () => {
  const node = await TestNode.running(sized(size("100m"), RESTART_FOR_MEMORY));
  await resize(node, size("300m"), RESTART_FOR_MEMORY);
  expect(node.runtime.running("app").status.resources.cpuLimitMillis).toBe(300);
  expect(node.app).toMatchObject({
    restartCount: 0,
    resources: size("300m"),
    allocatedResources: { cpu: "300m" },
  });
  const during = node.seen.find((pod) => pod.status.conditions && resizeConditions(pod).length > 0);
  expect(resizeConditions(during)).toMatchObject([{ type: "PodResizeInProgress", observedGeneration: 2 }]);
  expect(during.status.containerStatuses[0].resources).toEqual(size("100m"));
  expect(resizeConditions(node.pod)).toEqual([]);
  expect(node.events.at(-1)).toBe(
    'ResizeCompleted: Pod resize completed: {"containers":[{"name":"app","resources":' +
      '{"limits":{"cpu":"300m","memory":"64Mi"},"requests":{"cpu":"300m","memory":"32Mi"}}}]}',
  );
});

test("a policy restarts the container for each resize, with no back-off", async () => {
  const node = await TestNode.running(sized(size("100m"), RESTART_FOR_MEMORY));
  for (const memory of ["70Mi", "80Mi", "90Mi"]) await resize(node, size("100m", memory), RESTART_FOR_MEMORY);
  expect(node.app).toMatchObject({
    restartCount: 3,
    resources: size("100m", "90Mi"),
    state: { running: {} },
  });
  expect(node.events).toContain("Killing: Container app resize requires restart");
  expect(node.runtime.timesOf("resize app")).toEqual([]);
  expect(resizeConditions(node.pod)).toEqual([]);
});

test("what can never fit is Infeasible, and even a restart keeps the old size", async () => {
  const node = await TestNode.running(sized(size("100m")));
  await resize(node, size("64"));
  expect(node.condition("PodResizePending")).toMatchObject({
    reason: "Infeasible",
    message: "Node didn't have enough capacity: cpu, requested: 64000, capacity: 2000",
    observedGeneration: 2,
  });
  node.runtime.exit("app", 1);
  await node.wait(0);
  expect(node.runtime.running("app").spec).toMatchObject({ attempt: 1, resources: { cpuLimitMillis: 100 } });

  await resize(node, size("100m"));
  expect(resizeConditions(node.pod)).toEqual([]);
  expect(node.events.join()).not.toContain("ResizeCompleted");
});

test("what does not fit now is Deferred until another pod leaves, across agents", async () => {
  const node = await TestNode.running(sized(size("100m")));
  await node.add({ containers: [container("other", { resources: size("100m") })] }, "other");
  await resize(node, size("2"));
  await node.restartAgent();
  expect(node.condition("PodResizePending")).toMatchObject({
    reason: "Deferred",
    message: "Node didn't have enough resource: cpu, requested: 2000, used: 100, capacity: 2000",
  });
  expect(node.app.allocatedResources.cpu).toBe("100m");

  await node.delete(0, "other");
  expect(resizeConditions(node.pod)).toEqual([]);
  expect(node.app.resources).toEqual(size("2"));

  await node.add(sized(size("100m")), "late");
  expect(node.podNamed("late").status.reason).toBe("OutOfcpu");
});

test("a memory limit is not lowered below what is in use, until that falls", async () => {
  const node = await TestNode.running(sized(size("100m")));
  node.runtime.memory[node.pod.metadata.uid] = 50 * 2 ** 20;
  await resize(node, size("100m", "40Mi"));
  expect(node.condition("PodResizeInProgress")).toMatchObject({
    reason: "Error",
    message: expect.stringContaining("memory limit (41943040) below current usage (52428800)"),
  });
  expect(node.app.resources.limits.memory).toBe("64Mi");

  node.runtime.memory = {};
  await node.wait(10);
  expect(node.app).toMatchObject({ restartCount: 0, resources: size("100m", "40Mi") });
  expect(resizeConditions(node.pod)).toEqual([]);
});
