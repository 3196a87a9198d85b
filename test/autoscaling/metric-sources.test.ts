import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { PortPool } from "#transport/port-pool";
import { LONG_TEST_ISOLATIONS, TestCluster } from "../support/cluster.ts";
import { definition, version } from "../support/definitions.ts";
import { conditionOf, deployment, PAUSE, service, shellContainer } from "../support/objects.ts";
import { readyPods, waitFor } from "../support/wait.ts";
import { averageValue, externalMetric, hpa, scrapedDeployment } from "./objects.ts";

const CUSTOM = "/apis/custom.metrics.k8s.io";
const EXTERNAL = "/apis/external.metrics.k8s.io/v1beta1";

/** A real Prometheus that scrapes a broker's page, which the test serves. */
async function startPrometheus(folder) {
  const page =
    'backlog{queue="mail",namespace="queried"} 30\nbacklog{queue="sms",namespace="queried"} 7.5\nbacklog{queue="mail",namespace="other"} 99\n';
  const broker = createServer((_, response) =>
    response.setHeader("content-type", "text/plain; version=0.0.4").end(page),
  );
  await once(broker.listen(0, "127.0.0.1"), "listening");
  const job = { job_name: "broker", static_configs: [{ targets: [`127.0.0.1:${broker.address().port}`] }] };
  const file = join(folder, "prometheus.json");
  writeFileSync(file, JSON.stringify({ global: { scrape_interval: "1s" }, scrape_configs: [job] }));
  const address = `127.0.0.1:${await new PortPool().take()}`;
  const flags = [
    `--config.file=${file}`,
    `--storage.tsdb.path=${join(folder, "tsdb")}`,
    `--web.listen-address=${address}`,
  ];
  const server = spawn(await provideTool("prometheus"), flags, { stdio: "ignore" });
  const exited = once(server, "exit");
  const stop = async () => {
    server.kill("SIGKILL");
    broker.close();
    await exited;
  };
  return { url: `http://${address}`, stop };
}

describe.each(LONG_TEST_ISOLATIONS)("with isolation %s", (isolation) => {
  const cluster = new TestCluster();
  let prometheus;
  beforeAll(async () => {
    prometheus = await startPrometheus(cluster.home);
    const queries = { backlog: 'sum by (queue) (backlog{namespace="$namespace"})', broken: "sum(" };
    await cluster.up({ isolation, nodes: 1, speed: 15, prometheus: { url: prometheus.url, queries } });
  });
  afterAll(async () => {
    await prometheus?.stop();
    await cluster.dispose();
  });

  const read = async (path) => JSON.parse((await cluster.api.send(path)).body);
  const scaledTo = (namespace, name, count) =>
    waitFor(
      `${name} to be scaled to ${count}`,
      async () => (await cluster.api.get("deployments", name, namespace)).spec.replicas === count,
    );

  test.concurrent("scales on requests per second under load, and back", async () => {
    const metric = { name: "http_requests_per_second" };
    const autoscaler = hpa(
      "web",
      { type: "Pods", pods: { metric, target: averageValue(12) } },
      { maxReplicas: 3 },
    );
    await cluster.apply("rate", scrapedDeployment("web", { replicas: 1 }), service("web"), autoscaler);
    const path = `${CUSTOM}/v1beta1/namespaces/rate/services/web/${metric.name}`;
    await waitFor("an idle rate", async () => (await read(path)).items?.[0]?.value === "0");
    await readyPods(cluster, "rate", 1);

    const load = cluster.load("rate", "svc/web", { rate: 30, duration: "10s" });
    const near30 = ({ items: [{ value = "0" } = {}] = [] }) =>
      Math.abs(parseInt(value) / (value.endsWith("m") ? 1000 : 1) - 30) < 3;
    const reached = Promise.all([
      scaledTo("rate", "web", 3),
      waitFor("the Service's rate to be the load's", async () => near30(await read(path))),
    ]);
    expect(await load).toMatchObject({ sent: 300 });
    // The sum is short until a window after the last pod has joined, however late that is.
    const more = cluster.startKubedrill(..."load svc/web -n rate --rate 30 --duration 2m -o json".split(" "));
    await reached.finally(more.stop);
    await scaledTo("rate", "web", 1);

    expect(await cluster.kubedrill("decisions", "hpa/web", "-n", "rate")).toMatch(
      /1 → [23]: .*\n +pods metric http_requests_per_second: [\d.]+ a pod ÷ target 12 a pod = /,
    );
    const { resources } = JSON.parse(await cluster.kubectl("get", "--raw", `${CUSTOM}/v1beta2`));
    expect(resources.map(({ name }) => name)).toContain("pods/http_requests_in_flight");
  });

  test.concurrent("scales on a query to Prometheus, and shows why one fails", async () => {
    const metric = { name: "backlog", selector: { matchLabels: { queue: "mail" } } };
    const workers = deployment("mailer", { replicas: 1, container: PAUSE });
    await cluster.apply("queried", workers, hpa("mailer", externalMetric(metric, averageValue(10))));
    await scaledTo("queried", "mailer", 3);
    expect(
      (await read(`${EXTERNAL}/namespaces/queried/backlog?labelSelector=queue%3Dsms`)).items,
    ).toMatchObject([{ metricLabels: { queue: "sms" }, value: "7500m" }]);
    expect((await read(`${EXTERNAL}/namespaces/queried/broken`)).message).toMatch(
      /^the query to Prometheus for broken failed: .*parse error/,
    );
  });

  // Nothing in the rest depends on the isolation.
  if (isolation === "none") return;

  test.concurrent("follows a pod's redirect to its page", async () => {
    // httpd answers the name of a folder with a redirect that adds the slash.
    const script = "cd /tmp; mkdir metrics; echo jobs 7 >metrics/index.html; exec busybox httpd -f -p 8080";
    const container = shellContainer(script, { ports: [{ containerPort: 8080 }] });
    await cluster.apply("moved", scrapedDeployment("web", { replicas: 1, container }));
    const path = `${CUSTOM}/v1beta2/namespaces/moved/pods/*/jobs`;
    await waitFor("the gauge", async () => (await read(path)).items?.[0]?.value === "7");
  });

  test.concurrent("scales a StatefulSet on an Object metric", async () => {
    const { spec } = scrapedDeployment("db", { replicas: 2 });
    const set = { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" }, spec };
    const reference = { apiVersion: "apps/v1", kind: "StatefulSet", name: "db" };
    const object = {
      describedObject: reference,
      metric: { name: "http_requests_in_flight" },
      target: averageValue(5),
    };
    await cluster.apply("object", set, hpa("db", { type: "Object", object }, { scaleTargetRef: reference }));
    await waitFor(
      "the idle set to shrink",
      async () => (await cluster.api.get("statefulSets", "db", "object")).spec.replicas === 1,
    );
  });

  test.concurrent("scales a custom resource that has a scale", async () => {
    const v1 = structuredClone(version("v1"));
    v1.subresources.scale.labelSelectorPath = ".spec.color";
    await cluster.apply("custom", definition("example.com", [v1]));
    const scaleTargetRef = { apiVersion: "example.com/v1", kind: "Widget", name: "w" };
    const widget = {
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name: "w" },
      spec: { size: 1 },
    };
    await cluster.apply(
      "custom",
      widget,
      hpa("w", externalMetric({ name: "parts" }, averageValue(1)), { scaleTargetRef }),
    );
    await cluster.kubedrill("metric", "set", "parts", "3");
    const path = "/apis/example.com/v1/namespaces/custom/widgets/w";
    await waitFor("the widget to grow", async () => (await read(path)).spec.size === 3);
  });

  test.concurrent("goes from zero to several and back on a value that is set", async () => {
    const autoscaler = hpa("worker", externalMetric({ name: "jobs" }, averageValue(10)), { minReplicas: 0 });
    await cluster.apply("queue", deployment("worker", { replicas: 0, container: PAUSE }), autoscaler);
    await waitFor("the missing metric to be explained", async () =>
      conditionOf(
        await cluster.api.get("horizontalPodAutoscalers", "worker", "queue"),
        "ScalingActive",
      )?.message.includes("kubedrill metric set"),
    );
    await cluster.kubedrill("metric", "set", "jobs", "20", "shard=a");
    await cluster.kubedrill("metric", "set", "jobs", "5", "shard=b");
    await readyPods(cluster, "queue", 3);
    await cluster.kubedrill("metric", "unset", "jobs", "shard=b");
    await cluster.kubedrill("metric", "set", "jobs", "0", "shard=a");
    await readyPods(cluster, "queue", 0);
    const records = JSON.parse(
      await cluster.kubedrill("decisions", "hpa/worker", "-n", "queue", "-o", "json"),
    );
    const counts = records.flatMap(({ desired }) => desired ?? []);
    expect([Math.max(...counts), counts.at(-1)]).toEqual([3, 0]);
  });

  test("keeps a set value through a restart of the API server", async () => {
    await cluster.kubedrill("metric", "set", "kept", "1.5", "-n", "default");
    await cluster.kubedrill("kill", "api-server");
    await cluster.kubedrill("start", "api-server");
    const answer = JSON.parse(await cluster.kubectl("get", "--raw", `${EXTERNAL}/namespaces/default/kept`));
    expect(answer.items).toMatchObject([{ metricName: "kept", value: "1500m" }]);
    expect((await read(`${EXTERNAL}/namespaces/kube-system/kept`)).code).toBe(404);
    expect(await cluster.kubedrill("metric", "list")).toMatch(/^kept +- +default +1.5$/m);
    expect(await cluster.kubectl("api-versions")).toMatch(
      /custom.metrics.k8s.io\/v1beta2\n[^]*external.metrics.k8s.io\/v1beta1/,
    );
  });
});
