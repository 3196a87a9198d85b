// deploy/Dockerfile and deploy/compose.yaml, as a user runs them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GenericContainer, getContainerRuntimeClient, Wait } from "testcontainers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { provideTool } from "#toolbox/provide";
import { PortPool } from "#transport/port-pool";
import { PROJECT, run } from "../support/programs.ts";
import { waitFor } from "../support/wait.ts";

const COMPOSE_FILE = join(PROJECT, "deploy/compose.yaml");
const IMAGE = process.env.KUBEDRILL_IMAGE ?? "kubedrill:test";

beforeAll(async () => {
  if (!process.env.KUBEDRILL_IMAGE)
    await GenericContainer.fromDockerfile(PROJECT, "deploy/Dockerfile").build(IMAGE);
});

async function start(container) {
  const started = await container.withStartupTimeout(170_000).start();
  onTestFinished(() => started.stop());
  return started;
}

test("with no privileges and any user it runs pods, and ends when its cluster does", async () => {
  const container = await start(
    new GenericContainer(IMAGE)
      .withUser("4321")
      .withCommand(["up", "--nodes", "1", "--sample"])
      .withWaitStrategy(Wait.forLogMessage("Three things to try")),
  );
  const inside = async (command) => (await container.exec(`kubedrill ${command}`)).stdout;
  expect(await inside("kubectl get deploy -n demo")).toMatch(/web +3\/3/);

  const { components } = JSON.parse(await inside("status -o json"));
  const { pid } = components.find(({ name }) => name === "supervisor");
  await container.exec(["sh", "-c", `kill -9 ${pid}`]);
  const handle = (await getContainerRuntimeClient()).container.getById(container.getId());
  expect(await handle.wait()).toMatchObject({ StatusCode: 1 });
});

test("any other command gives the container its exit code", async () => {
  const drill = "{ cluster: { nodes: 1 }, steps: [{ expect: [{ nodes: 2 }] }] }";
  const container = await start(
    new GenericContainer(IMAGE)
      .withPrivilegedMode()
      .withCopyContentToContainer([{ content: drill, target: "/work/failing.drill.yaml" }])
      .withCommand(["run", "failing.drill.yaml"])
      .withWaitStrategy(Wait.forLogMessage("FAIL")),
  );
  const handle = (await getContainerRuntimeClient()).container.getById(container.getId());
  expect(await handle.wait()).toMatchObject({ StatusCode: 1 });
});

describe("the Compose file", () => {
  const env = { KUBEDRILL_IMAGE: IMAGE, COMPOSE_PROJECT_NAME: `kubedrill-test-${process.pid}` };
  const compose = async (...args) =>
    run(await provideTool("docker-compose"), ["-f", COMPOSE_FILE, ...args], { env });
  const inside = (...args) => compose("exec", "-T", "cluster", ...args);
  const kubedrill = (...args) => inside("kubedrill", ...args);

  /** Asked from the cluster's container, as the engine's loopback may not be ours. */
  async function query(expression) {
    const url = `http://127.0.0.1:${env.PROMETHEUS_PORT}/api/v1/query?query=${encodeURIComponent(expression)}`;
    return JSON.parse(await inside("busybox", "wget", "-qO-", url)).data.result;
  }
  const prometheusHas = (expression) =>
    waitFor(expression, async () => (await query(expression)).length > 0, { intervalMs: 1000 });

  beforeAll(async () => {
    env.PROMETHEUS_PORT = String(await new PortPool().take());
    await compose("up", "--detach", "--no-build");
    // Podman runs health checks only under systemd, so `up --wait` might never return.
    const { healthcheck } = parse(readFileSync(COMPOSE_FILE, "utf8")).services.cluster;
    await waitFor("the cluster's health", () => inside(...healthcheck.test.slice(1)), { intervalMs: 1000 });
  });
  afterAll(() => compose("down", "--volumes"));

  test("runs the sample app with namespaces, and Prometheus scrapes it and alerts on it", async () => {
    expect(JSON.parse(await kubedrill("status", "-o", "json")).isolation).toBe("namespaces");
    await prometheusHas('kube_deployment_status_replicas_available{deployment="web"} == 3');
    const shell = ["run", "client", "--image=busybox", "--restart=Never", "--attach", "--"];
    expect(await kubedrill("kubectl", ...shell, "wget", "-qO-", "http://web.demo")).toContain("web-");

    await kubedrill("kill", "proxy");
    await prometheusHas('ALERTS{alertname="KubedrillComponentDown",name="proxy"}');
  });

  test("has helm and kustomize, and a range of user ids", async () => {
    expect(await inside("helm", "version", "--short")).toMatch(/^v4\./);
    expect(await inside("kustomize", "version")).toMatch(/^v5\./);
    expect(await inside("sh", "-c", "kubedrill doctor || :")).toMatch(/ok +user ids/);
  });

  test("keeps the objects through a restart, and Prometheus finds the new port", async () => {
    await kubedrill("kubectl", "create", "namespace", "kept");
    await compose("restart", "cluster");
    await prometheusHas(
      'kube_namespace_status_phase{namespace="kept"} and on() kubedrill_component_up{name="proxy"} == 1',
    );
  });
});
