// The real helm, k9s, oldest kubectl and JavaScript client, on one cluster.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { CoreV1Api, KubeConfig, makeInformer } from "@kubernetes/client-node";
import { describe, expect, test } from "vitest";
import { provideTool } from "#toolbox/provide";
import { useCluster } from "../support/cluster.ts";
import { definition } from "../support/definitions.ts";
import { writeFiles } from "../support/folders.ts";
import { deployment, isLive, isReady, nameOf, pod, service, webContainer } from "../support/objects.ts";
import { run } from "../support/programs.ts";
import { gone, waitFor } from "../support/wait.ts";

const cluster = useCluster({}, "--nodes", 1);
const env = { ...cluster.env, HOME: cluster.home, KUBECONFIG: cluster.kubeconfig };
for (const kind of ["CACHE", "CONFIG", "DATA", "STATE"]) env[`XDG_${kind}_HOME`] = join(cluster.home, kind);

const client = (tool, namespace) => async (line, input) =>
  run(await provideTool(tool), ["-n", namespace, ...line.split(" ")], { env, input });

function writeObjects(folder, objects) {
  const texts = Object.entries(objects).map(([path, object]) => [path, JSON.stringify(object, null, 2)]);
  return writeFiles(folder, Object.fromEntries(texts));
}

const widget = (group) => ({
  apiVersion: `${group}/v1`,
  kind: "Widget",
  metadata: { name: "w" },
  spec: { size: 1 },
});

describe.concurrent("unchanged", () => {
  test("helm installs, upgrades, rolls back and uninstalls a chart with a custom resource", async () => {
    const container = webContainer({ image: "kubedrill/app:{{ .Values.tag }}" });
    const chart = writeObjects(join(cluster.home, "chart"), {
      "Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
      "values.yaml": { tag: "1" },
      "crds/widgets.yaml": definition("helm.example.com"),
      "templates/widget.yaml": widget("helm.example.com"),
      "templates/deployment.yaml": deployment("web", { replicas: 1, container }),
      "templates/service.yaml": service("web"),
    });
    const helm = client("helm", "helm");
    const livePods = async () => (await cluster.api.list("pods", "helm")).filter(isLive);
    const serving = async () =>
      (await livePods()).filter(isReady).map(({ spec }) => spec.containers[0].image);

    // Helm waits for the new pod, but not for the old one to be deleted.
    async function servesOnly(image) {
      expect(await serving()).toContain(image);
      await waitFor(`only ${image}`, async () => String(await serving()) === image);
    }

    await helm(`install shop ${chart} --create-namespace --wait`);
    expect(await serving()).toEqual(["kubedrill/app:1"]);
    await helm(`upgrade shop ${chart} --set tag=2 --wait`);
    await servesOnly("kubedrill/app:2");
    expect(await helm("rollback shop 1 --wait")).toContain("Rollback was a success");
    await servesOnly("kubedrill/app:1");
    await helm("uninstall shop --wait");
    expect(
      await client("kubectl", "helm")("get deployments,services,widgets.helm.example.com,secrets -o name"),
    ).toBe("");
  });

  test("k9s shows pods, and follows them", async () => {
    await cluster.apply("k9s", pod("earlybird", webContainer()));
    writeObjects(env.XDG_CONFIG_HOME, {
      "k9s/config.yaml": { k9s: { skipLatestRevCheck: true, refreshRate: 2 } },
    });
    // `script` gives it a terminal.
    const command = 'stty cols 200 rows 40; exec "$K9S" --splashless -n k9s -c pods';
    const terminal = spawn("script", ["-qc", command, "/dev/null"], {
      env: { ...process.env, ...env, SHELL: "/bin/sh", TERM: "xterm", K9S: await provideTool("k9s") },
    });
    const exited = once(terminal, "exit");
    let drawn = "";
    terminal.stdout.on("data", (chunk) => (drawn += chunk));
    try {
      await waitFor("the first pod", () => drawn.includes("earlybird"));
      expect(drawn).not.toContain("latecomer");
      await cluster.apply("k9s", pod("latecomer", webContainer()));
      await waitFor("the second pod", () => drawn.includes("latecomer"));
    } finally {
      terminal.kill();
      await exited;
    }
  });

  test.each(["kubectl-oldest", "kubectl"])(
    "%s applies, diffs, explains, patches and undoes",
    async (tool) => {
      const kubectl = client(tool, tool);
      const web = (tag) =>
        JSON.stringify(deployment("web", { replicas: 0, container: webContainer({ image: `app:${tag}` }) }));
      await kubectl(`create namespace ${tool}`);
      await kubectl("apply -f -", web(1));
      expect(await kubectl("diff -f -", web(1))).toBe("");
      await expect(kubectl("diff --server-side -f -", web(2))).rejects.toThrow(/\+ +- image: app:2/);
      await kubectl("apply --server-side -f -", web(2));
      await waitFor("two revisions", async () => (await cluster.api.list("replicaSets", tool)).length === 2);
      expect(await kubectl("rollout history deployment/web")).toMatch(/\n1 .*\n2 /);
      await kubectl("rollout undo deployment/web");
      expect(await kubectl("get deployments -o wide --sort-by=.metadata.name")).toContain("app:1");
      await kubectl("autoscale deployment web --min=1 --max=3");
      expect(await kubectl("get hpa")).toMatch(/web +Deployment\/web .* 1 +3 /);
      expect(await kubectl("explain pod.spec.restartPolicy")).toContain("Restart policy for all containers");
    },
  );

  test("kubectl drives a custom resource, and what it owns goes with it", async () => {
    const [kubectl, widgets] = [client("kubectl", "custom"), "widgets.own.example.com"];
    await cluster.apply("custom", definition("own.example.com"));
    const { apiVersion, kind, metadata } = JSON.parse(
      await kubectl("apply -o json -f -", JSON.stringify(widget("own.example.com"))),
    );
    await kubectl(`scale ${widgets}/w --replicas=4`);
    expect(await kubectl(`get ${widgets}`)).toMatch(/NAME +SIZE +READY\nw +4/);
    expect(await kubectl(`explain widgets.spec.size --api-version=${apiVersion}`)).toContain(
      "How many parts",
    );

    const ownerReferences = [{ apiVersion, kind, name: "w", uid: metadata.uid }];
    await cluster.apply("custom", {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "owned", ownerReferences },
    });
    await kubectl(`delete ${widgets}/w`);
    await gone(cluster, "configMaps", "owned", "custom");
  });
});

test("a client-node informer misses nothing across a restart of the API server", async () => {
  const config = new KubeConfig();
  config.loadFromFile(cluster.kubeconfig);
  const [api, namespace] = [config.makeApiClient(CoreV1Api), "default"];
  const create = (name) => api.createNamespacedSecret({ namespace, body: { metadata: { name } } });
  const informer = makeInformer(config, `/api/v1/namespaces/${namespace}/secrets`, () =>
    api.listNamespacedSecret({ namespace }),
  );
  // The library leaves starting again to its user.
  let broken = false;
  informer.on("error", () => (broken = true));
  const holds = (name) =>
    waitFor(`only ${name}`, async () => {
      if (broken) {
        broken = false;
        await informer.start();
      }
      return informer.list().map(nameOf).join() === name;
    });
  await informer.start();
  try {
    await create("before");
    await holds("before");
    await cluster.kubedrill("kill", "api-server");
    await cluster.kubedrill("start", "api-server");
    await waitFor("the server", () => create("after"));
    await api.deleteNamespacedSecret({ namespace, name: "before" });
    await holds("after");
  } finally {
    await informer.stop();
  }
});
