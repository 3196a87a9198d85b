import { describe, expect, test } from "vitest";
import { ISOLATIONS, useCluster } from "../support/cluster.ts";
import { envOf, httpProbe, pod, shellContainer, webContainer } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";

// Together the two clusters' pods are held to under half a core.
describe.concurrent.each(ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, nodes: 1, metricsResolution: "3s" });

  const restarted = (name) =>
    waitFor(`${name} to restart`, async () => {
      const status = (await cluster.api.get("pods", name, name)).status.containerStatuses?.[0];
      return status?.lastState.terminated && status.restartCount > 0 && status;
    });

  test("a hung container is restarted by its liveness probe", async () => {
    const container = webContainer({
      env: envOf({ KUBEDRILL_HANG_AFTER: "2s" }),
      startupProbe: httpProbe("/alive", { failureThreshold: 30 }),
      livenessProbe: httpProbe("/alive", { failureThreshold: 2 }),
    });
    await cluster.apply("hung", pod("hung", container));

    expect((await restarted("hung")).lastState.terminated).toMatchObject({ exitCode: 137, reason: "Error" });
    const description = await cluster.kubectl("describe", "pod", "-n", "hung", "hung");
    expect(description).toMatch(/Liveness probe failed: .*(deadline exceeded|Timeout)/);
    expect(description).toContain("Container app failed liveness probe, will be restarted");
    await cluster.kubectl("delete", "namespace", "hung");
  });

  test("a container past its memory limit ends OOMKilled", async () => {
    const container = webContainer({
      env: envOf({ KUBEDRILL_LEAK: "40Mi" }),
      resources: { limits: { memory: "64Mi" } },
    });
    await cluster.apply("leaky", pod("leaky", container));

    expect((await restarted("leaky")).lastState.terminated).toMatchObject({
      exitCode: 137,
      reason: "OOMKilled",
    });
    await cluster.kubectl("delete", "namespace", "leaky");
  });

  test("a busy loop limited to 200m shows about 200m in kubectl top", async () => {
    const resources = { limits: { cpu: "200m" } };
    const container =
      isolation === "none"
        ? webContainer({ env: envOf({ KUBEDRILL_BURN: true }), resources })
        : shellContainer("while :; do :; done", { resources });
    await cluster.apply("busy", pod("busy", container));

    // The first figure can include the start of the process.
    const first = await waitFor("a first sample", () => cluster.api.get("podMetrics", "busy", "busy"));
    await waitFor(
      "a second sample",
      async () => (await cluster.api.get("podMetrics", "busy", "busy")).timestamp !== first.timestamp,
    );
    const top = await cluster.kubectl("top", "pod", "-n", "busy", "busy", "--no-headers");
    const millicores = Number(/ (\d+)m /.exec(top)[1]);
    expect(millicores).toBeGreaterThanOrEqual(180);
    expect(millicores).toBeLessThanOrEqual(220);
    expect(await cluster.kubectl("top", "nodes", "--no-headers")).toMatch(/^node-1 +\d+m +\d+%/);
  });
});
