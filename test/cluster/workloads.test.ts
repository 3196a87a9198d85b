import { describe, expect, test } from "vitest";
import { LONG_TEST_ISOLATIONS, useCluster } from "../support/cluster.ts";
import { conditionOf, deployment, nameOf, service, webContainer } from "../support/objects.ts";
import { readyPods, routedTo, waitFor } from "../support/wait.ts";

describe.each(LONG_TEST_ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation, speed: 10 });

  test("an app whose image we do not have becomes Available on stand-ins, which say so", async () => {
    const probe = (path) => ({ httpGet: { path, port: 9000 }, periodSeconds: 1 });
    const container = {
      name: "billing",
      image: `registry.example.com/shop/billing@sha256:${"5e".repeat(32)}`,
      command: ["/opt/billing/serve", "--fast"],
      ports: [{ containerPort: 9000 }],
      resources: { requests: { cpu: "250m", memory: "128Mi" }, limits: { memory: "128Mi" } },
      startupProbe: { ...probe("/boot"), failureThreshold: 30 },
      readinessProbe: { exec: { command: ["/opt/billing/ready"] }, periodSeconds: 1 },
      livenessProbe: { tcpSocket: { port: 9000 } },
    };
    await cluster.apply("shop", deployment("billing", { container, minReadySeconds: 1 }));
    await cluster.kubectl(
      "wait",
      "-n",
      "shop",
      "deploy/billing",
      "--for=condition=Available",
      "--timeout=60s",
    );

    const pods = await readyPods(cluster, "shop", 3);
    expect(new Set(pods.map((pod) => pod.spec.nodeName)).size).toBe(3);
    expect(await cluster.kubectl("logs", "-n", "shop", nameOf(pods[0]))).toMatch(/stand-in/i);
    expect(await cluster.kubectl("describe", "pod", "-n", "shop", nameOf(pods[0]))).toMatch(/stand-in/i);

    await cluster.kubectl("delete", "namespace", "shop");
    expect(await cluster.api.list("pods", "shop")).toEqual([]);
  });

  test("a deleted pod is replaced, and its Service follows", async () => {
    await cluster.apply("replace", deployment("web"), service("web"));
    const [victim] = await readyPods(cluster, "replace", 3);
    await cluster.kubectl("delete", "pod", "-n", "replace", nameOf(victim));

    const names = (await readyPods(cluster, "replace", 3)).map(nameOf);
    expect(names).not.toContain(nameOf(victim));
    await routedTo(cluster, "replace", await readyPods(cluster, "replace", 3));
    const result = await cluster.load("replace", "svc/web", { rate: 100, duration: "1s" });
    expect(result).toMatchObject({ sent: 100, ok: 100, failed: 0 });

    await cluster.kubectl("delete", "deployment", "-n", "replace", "web");
    await readyPods(cluster, "replace", 0);
  });

  test("a rollout that never gets ready stalls with the old pods serving", async () => {
    await cluster.apply("stall", deployment("web"), service("web"));
    const old = (await readyPods(cluster, "stall", 3)).map(nameOf);
    const container = webContainer({ env: [{ name: "KUBEDRILL_READY", value: "false" }] });
    await cluster.apply("stall", deployment("web", { container, progressDeadlineSeconds: 30 }));

    const { status } = await waitFor("the deadline to pass", async () => {
      const web = await cluster.api.get("deployments", "web", "stall");
      return conditionOf(web, "Progressing")?.reason === "ProgressDeadlineExceeded" && web;
    });
    expect(status).toMatchObject({ replicas: 4, updatedReplicas: 1, availableReplicas: 3 });
    const { stderr } = await cluster.tryKubectl("rollout", "status", "-n", "stall", "deploy/web");
    expect(stderr).toContain("exceeded its progress deadline");

    const result = await cluster.load("stall", "svc/web", { rate: 100, duration: "1s" });
    expect(result).toMatchObject({ ok: 100, failed: 0 });
    expect(Object.keys(result.requestsByPod).sort()).toEqual(old.sort());
  });
});
