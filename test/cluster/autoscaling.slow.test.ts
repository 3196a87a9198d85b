import { describe, expect, test } from "vitest";
import { ISOLATIONS, useCluster } from "../support/cluster.ts";
import { readyPods, waitFor } from "../support/wait.ts";

const SPEED = 20;
const WINDOW_MS = 300_000 / SPEED;

// One load runs at a time, so that each has the CPU that it needs. Only the waits overlap.
let lastLoad = Promise.resolve();
const inTurn = (load) => (lastLoad = lastLoad.then(load, load));

describe.concurrent.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, speed: SPEED }, "--sample");

  test("the sample app's HPA scales up on measured CPU, and down after its window", async () => {
    const replicas = async () => (await cluster.api.get("deployments", "web", "demo")).spec.replicas;
    await waitFor("the HPA to read usage", async () => {
      const { status } = await cluster.api.get("horizontalPodAutoscalers", "web", "demo");
      return status.currentMetrics?.[0]?.resource?.current.averageUtilization < 50;
    });
    expect(await replicas()).toBe(3);

    // 60 requests a second at 5 ms each are 300m, which at half of 100m a pod takes at least six pods.
    const result = await inTurn(() => cluster.load("demo", "svc/web", { rate: 60, duration: "12s" }));
    const endedMs = Date.now();
    expect(result).toMatchObject({ sent: 720, failed: 0 });
    const peak = await replicas();
    expect(peak).toBeGreaterThanOrEqual(6);
    expect(Object.keys(result.requestsByPod).length).toBeGreaterThan(3);

    await waitFor("the HPA to scale down", async () => (await replicas()) === 3);
    // The window runs from the last pass under load, which is a little before the load's end.
    expect(Date.now() - endedMs).toBeGreaterThan(WINDOW_MS - 3000);
    await readyPods(cluster, "demo", 3);
    const description = await cluster.kubectl("describe", "hpa", "-n", "demo", "web");
    expect(description).toMatch(
      /SuccessfulRescale.*cpu resource utilization \(percentage of request\) above target/,
    );
    expect(description).toMatch(/New size: 3; reason: All metrics below target/);
  });
});
