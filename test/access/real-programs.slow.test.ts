// Traefik and Prometheus as pods, with in-cluster configuration and the roles that their docs give.
import { afterAll, beforeAll, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { pathOf } from "../support/api.ts";
import { TestCluster } from "../support/cluster.ts";
import { deployment, member, service } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { readyPods, SPARINGLY, waitFor } from "../support/wait.ts";
import { account, granting, rule } from "./accounts.ts";

const cluster = new TestCluster();
const READ = "get list watch";

beforeAll(async () => {
  const tools = { traefik: "traefik", prometheus: "prometheus-upstream" };
  const images = [];
  for (const [match, tool] of Object.entries(tools))
    images.push({ match, command: [await provideTool(tool)], useManifestCommand: true });
  await cluster.up({ nodes: 2, images });
}, 600_000);
afterAll(() => cluster.dispose());

const throughApi = (space, pod, path) => cluster.api.send(pathOf("pods", space.name, `${pod}/proxy${path}`));
const why = async (space, pod) =>
  JSON.parse(await cluster.kubedrill("why", `pod/${pod}`, "-n", space.name, "-o", "json"));

test("Traefik is refused until it has its role, and then routes an Ingress", async () => {
  const args = [
    "--entrypoints.web.address=:8000",
    "--providers.kubernetesingress",
    "--global.checknewversion=false",
  ];
  const container = { name: "app", image: "traefik:v3", args, ports: [{ containerPort: 8000 }] };
  const networking = (kind, name, spec) => ({
    apiVersion: "networking.k8s.io/v1",
    kind,
    metadata: { name },
    spec,
  });
  const backend = { service: { name: "web", port: { number: 80 } } };
  const space = await Space.of(
    cluster,
    account("traefik"),
    member("traefik", "traefik", container, { serviceAccountName: "traefik" }),
    deployment("web"),
    service("web"),
    networking("IngressClass", "traefik", { controller: "traefik.io/ingress-controller" }),
    networking("Ingress", "web", {
      ingressClassName: "traefik",
      rules: [{ http: { paths: [{ path: "/shop", pathType: "Prefix", backend }] } }],
    }),
  );
  await space.ready("traefik");
  const { findings } = await waitFor(
    "why",
    () => why(space, "traefik").then((found) => found.state === "stuck" && found),
    SPARINGLY,
  );
  expect(findings[0].changes.join()).toContain('resources: ["ingress');

  await space.apply(
    ...granting(
      "ClusterRole",
      space.name,
      "traefik",
      rule(READ, "services secrets nodes configmaps"),
      rule("list watch", "endpointslices", "discovery.k8s.io"),
      rule(READ, "ingresses ingressclasses", "networking.k8s.io"),
      rule("update", "ingresses/status", "networking.k8s.io"),
    ),
  );
  await waitFor("a route", async () => (await throughApi(space, "traefik", "/shop")).status === 200);
  expect((await throughApi(space, "traefik", "/shop")).body).toContain("web-");
  expect((await throughApi(space, "traefik", "/other")).status).toBe(404);
  expect((await why(space, "traefik")).findings).toEqual([]);

  // The built-in controller stands aside, so load on the Ingress is answered by Traefik's pod.
  await space.apply(service("traefik", { ports: [{ port: 80, targetPort: 8000 }] }));
  const load = () => cluster.load(space.name, "ingress/web", { rate: "20", duration: "500ms" });
  const { requestsByPod } = await waitFor(
    "load through Traefik",
    () => load().then((totals) => totals.ok === 10 && totals),
    SPARINGLY,
  );
  expect(requestsByPod).toEqual({ traefik: 10 });
});

test("Prometheus discovers and scrapes pods and the API server, also through broken watches", async () => {
  const space = await Space.of(cluster, account("prometheus"), deployment("web", { replicas: 2 }));
  const files = "/var/run/secrets/kubernetes.io/serviceaccount";
  const keep = (label, regex) => [{ action: "keep", source_labels: [`__meta_kubernetes_${label}`], regex }];
  const config = {
    global: { scrape_interval: "1s" },
    scrape_configs: [
      {
        job_name: "pods",
        kubernetes_sd_configs: [{ role: "pod", namespaces: { own_namespace: true } }],
        relabel_configs: keep("pod_label_app", "web"),
      },
      {
        job_name: "api",
        kubernetes_sd_configs: [{ role: "endpoints" }],
        scheme: "https",
        tls_config: { ca_file: `${files}/ca.crt` },
        authorization: { credentials_file: `${files}/token` },
        relabel_configs: keep("service_name", "kubernetes"),
      },
    ],
  };
  const container = {
    name: "app",
    image: "prometheus",
    args: ["--config.file=/config/prometheus.yml", "--storage.tsdb.path=/tmp/data"],
    ports: [{ containerPort: 9090 }],
    volumeMounts: [{ name: "config", mountPath: "/config" }],
  };
  const volumes = [{ name: "config", configMap: { name: "prometheus" } }];
  await space.apply(
    ...granting("ClusterRole", space.name, "prometheus", rule(READ, "nodes services endpoints pods"), {
      verbs: ["get"],
      nonResourceURLs: ["/metrics"],
    }),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "prometheus" },
      data: { "prometheus.yml": JSON.stringify(config) },
    },
    member("prometheus", "prometheus", container, { serviceAccountName: "prometheus", volumes }),
  );
  await space.ready("prometheus");
  const untilUp = (job, count) =>
    waitFor(
      `${count} targets of ${job} to be up`,
      async () => {
        const { body } = await throughApi(space, "prometheus", "/api/v1/targets?state=active");
        const targets = (JSON.parse(body).data?.activeTargets ?? []).filter(
          ({ scrapePool }) => scrapePool === job,
        );
        if (targets.filter(({ health }) => health === "up").length === count) return true;
        const errors = targets.map(({ scrapeUrl, lastError }) => `${scrapeUrl}: ${lastError}`);
        throw new Error([...errors, await space.log("prometheus", "tailLines=5")].join("\n"));
      },
      { ...SPARINGLY, timeoutMs: 30_000 },
    );
  await untilUp("pods", 2);
  await untilUp("api", 1);

  await cluster.kubedrill("expire", "sa/prometheus", "500ms", "--resource", "pods", "-n", space.name);
  await space.apply(deployment("web", { replicas: 3 }));
  await readyPods(cluster, space.name, 3, "app=web");
  await untilUp("pods", 3);
});
