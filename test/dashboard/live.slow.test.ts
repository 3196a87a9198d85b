// What only a live cluster can show: real connections, a real Ingress controller, frozen processes and a restart.
import { describe, expect, onTestFinished, test } from "vitest";
import { problemsIn } from "../../services/dashboard/problems.ts";
import { ingress } from "../ingress/objects.ts";
import { launchBrowser, openPage } from "../support/browser.ts";
import { useCluster } from "../support/cluster.ts";
import { deployment, envOf, nameOf, onNode, service, webContainer } from "../support/objects.ts";
import { answerOn, readyPods, waitFor } from "../support/wait.ts";
import { locatorsOf, shows } from "./locators.ts";
import { connectAsPage } from "./page-client.ts";

const [WEB, API] = ["Deployment/shop/web", "Service/shop/api"];

/** A client of the page, and the means to wait for one of its rows. */
async function pageOf(cluster) {
  const client = await connectAsPage((await cluster.status()).urls.dashboard);
  onTestFinished(() => client.socket.close());
  const rowIs = (table, key, wanted) =>
    expect.poll(() => client.state[table].get(key), { timeout: 90_000 }).toMatchObject(wanted);
  return { client, rowIs, linkIs: (from, to, wanted) => rowIs("links", `${from}>${to}`, wanted) };
}

const flowing = (source) => ({
  flows: expect.arrayContaining([
    expect.objectContaining({ source, perSecond: expect.toSatisfy((rate) => rate > 0) }),
  ]),
});

/** Applies web, each of whose requests calls api on another node. */
async function applyShop(cluster) {
  const container = webContainer({
    env: envOf({ KUBEDRILL_REQUEST_NEEDS: "api:80" }),
    readinessProbe: undefined,
  });
  await cluster.apply(
    "shop",
    deployment("web", { replicas: 1, container, podSpec: onNode("node-1") }),
    deployment("api", { replicas: 1, podSpec: onNode("node-2") }),
    service("web", { type: "NodePort" }),
    service("api"),
    ingress("shop", ["shop.test/ Prefix web"]),
  );
  return readyPods(cluster, "shop", 2);
}

describe("with kernel rules", () => {
  const settings = { nodes: 2 };
  const cluster = useCluster(settings);

  test("the map has the Ingress's requests and the pods' connections, and shows a partition and a hung pod", async () => {
    const pods = await applyShop(cluster);
    const { client, rowIs, linkIs } = await pageOf(cluster);
    await client.perform({
      type: "load",
      namespace: "shop",
      kind: "ingress",
      service: "shop",
      path: "/",
      rate: 5,
      seconds: 600,
    });
    await linkIs("Ingress/shop/shop", "Service/shop/web", {
      ...flowing("ingress"),
      health: { tone: "good" },
    });
    await linkIs(WEB, API, { ...flowing("kernel"), basis: "seen", health: { tone: "busy" } });
    await answerOn(await cluster.hostPortOf("shop/web:80"));
    await linkIs("Clients//", "Service/shop/web", { basis: "seen" });

    const { target, from } = client.state.links.get(`${WEB}>${API}`).faultTargets;
    await client.perform({ type: "fault", verb: "partition", target, options: { from } });
    await linkIs(WEB, API, { label: "partitioned\n100% fail", health: { cause: "No answer in time" } });
    await linkIs("Ingress/shop/shop", "Service/shop/web", { health: { text: "100% of requests fail" } });
    await client.perform(client.state.overview.rules[0].remedy);
    await expect.poll(() => problemsIn(client.state), { timeout: 90_000 }).toEqual([]);

    const injection = {
      type: "inject",
      namespace: "shop",
      name: pods.map(nameOf).find((name) => name.startsWith("web")),
    };
    await client.perform({ ...injection, fault: "hang" });
    await rowIs("workloads", WEB, { reported: 1, health: { text: "0 of 1 ready, 1 hung" } });
    await linkIs("Ingress/shop/shop", "Service/shop/web", {
      health: { tone: "bad", cause: "No answer in time" },
    });
    await client.perform({ ...injection, fault: "clear" });
    await client.perform({ type: "steer", id: client.state.overview.loads[0].id, rate: 0 });
  });

  test("a hung hollow pod is marked", async () => {
    await cluster.kubedrill("node", "add", "--hollow");
    const podSpec = {
      nodeSelector: { "kubedrill.dev/hollow": "true" },
      tolerations: [{ operator: "Exists" }],
    };
    await cluster.apply("hollow", deployment("app", { replicas: 1, podSpec }));
    await readyPods(cluster, "hollow", 1);
    await cluster.kubedrill("inject", "deploy/app", "hang", "-n", "hollow");
    const { rowIs } = await pageOf(cluster);
    await rowIs("workloads", "Deployment/hollow/app", { runsAs: "hollow", counts: { hung: 1 } });
  });

  test("stale status rises while the controllers are dead, and a notice says so", async () => {
    const { client } = await pageOf(cluster);
    const hasNotice = () =>
      client.state.overview?.notices.some(({ text }) => text.startsWith("No controller is"));
    await cluster.kubedrill("kill", "controllers");
    await waitFor("the notice", hasNotice);
    await cluster.apply("stale", deployment("unseen", { replicas: 0 }));
    await waitFor("a status that is seconds old", async () => {
      const { panels } = await client.view("charts");
      return panels.find(({ title }) => title === "Stale status").series[0].points.at(-1)?.[1] > 2000;
    });
    expect(client.state.workloads.get("Deployment/stale/unseen").health.text).toContain(
      "Waiting for its controller",
    );
    await cluster.kubedrill("start", "controllers");
    await waitFor("the notice to go", () => !hasNotice());
  });

  test("a click that meets a frozen process never acts, and an open page outlives down --keep", async () => {
    const [pod] = await applyShop(cluster);
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page } = await openPage(
      browser,
      `${(await cluster.status()).urls.dashboard}#open=pod:${pod.metadata.uid}`,
    );
    page.setDefaultTimeout(90_000);
    const { button, region, terminal, headline } = locatorsOf(page);
    const isLive = () => page.getByRole("banner").getByText("live", { exact: true }).waitFor();
    await button("Delete").waitFor();

    await button("Pause api-server").click();
    await shows(page.getByRole("alert"), "The API server is paused");
    await button("Delete").click();
    await shows(terminal(), "Not done, as the API server does not answer");
    await button("Resume api-server", region("Control plane")).click();
    await isLive();

    await cluster.kubedrill("pause", "dashboard");
    await button("Kill node/node-1").click();
    await shows(terminal(), /will not be done later|Not done/);
    await cluster.kubedrill("resume", "dashboard");
    await isLive();
    await button("3×").click();
    await shows(terminal(), "speed 3 → done");
    expect((await cluster.component("node-agent/node-1")).state).toBe("running");
    expect((await cluster.api.get("pods", nameOf(pod), "shop")).metadata.deletionTimestamp).toBeUndefined();

    await cluster.kubedrill("down", "--keep");
    await shows(headline(), "No contact");
    expect(await page.locator("body").innerText()).not.toMatch(/ECONN|Failed to fetch/);
    await cluster.kubedrill("up");
    await isLive();
  });
});

describe("with no isolation", () => {
  const cluster = useCluster({ isolation: "none", nodes: 1 });

  test("the proxy counts connections, and does not say who made them", async () => {
    await cluster.apply("shop", deployment("web", { replicas: 1 }), service("web", { type: "NodePort" }));
    const { client } = await pageOf(cluster);
    const port = await cluster.hostPortOf("shop/web:80");
    const link = await waitFor("a counted connection", async () => {
      await answerOn(port);
      return client.state.links.get("Clients//>Service/shop/web");
    });
    expect(link.faultTargets).toBeUndefined();
    expect(client.state.overview.trafficNote).toContain("is not known");
  });
});
