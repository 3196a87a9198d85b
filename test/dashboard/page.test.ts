import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, openPage } from "../support/browser.ts";
import { useCluster } from "../support/cluster.ts";
import { deployment, nameOf, service } from "../support/objects.ts";
import { readyPods, waitFor } from "../support/wait.ts";

const cluster = useCluster({ speed: 10 }, "--sample");
let browser, page, errors, requests, url;
beforeAll(async () => {
  url = new URL((await cluster.status()).urls.dashboard);
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

const dashboard = () => cluster.component("dashboard");
const button = (name) => page.getByRole("button", { name, exact: true });
const region = (name) => page.getByRole("region", { name, exact: true });
const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();
const readyOn = (node) =>
  page.getByRole("article", { name: `node ${node}` }).getByRole("button", { name: /in demo: ready/ });
const addressOf = (path) => new URL(`${path}${url.search}`, url);

/** The largest value of a series, by its chart's legend. */
const peakOf = async (chart, series) =>
  parseFloat(
    (await region(chart).locator(".tc-key", { hasText: series }).locator("output").innerText()).replace(
      "max ",
      "",
    ),
  );

test("it runs only from the first visit, and then shows the load and faults that came before", async () => {
  await cluster.load("demo", "svc/web", { rate: "10", duration: "2s" });
  await cluster.kubedrill("pause", "hpa/2", "--for", "100ms");
  expect(await dashboard()).toMatchObject({ state: "idle", pid: null });
  expect(await cluster.kubedrill("up")).toContain(url.href);

  expect((await fetch(url)).headers.get("content-security-policy")).toContain("default-src 'none'");
  expect(await dashboard()).toMatchObject({ state: "running", pid: expect.any(Number) });
  ({ page, errors, requests } = await openPage(browser, url.href));
  page.setDefaultTimeout(90_000);
  await button("15 min").click();
  await waitFor("the load in the chart", async () => (await peakOf("Requests and errors", "sent")) >= 9);
  await region("Faults")
    .getByTitle(/pause hpa\/2/)
    .first()
    .waitFor({ state: "attached" });
  await shows(region("Charts"), "before the page was opened");
  await shows(region("Control plane").getByRole("article", { name: /^controllers/ }), "leader");
  await shows(region("Control plane").getByRole("article", { name: /^controllers/ }), "standby");
});

test("it refuses a wrong token, another host, another origin and a bad action", async () => {
  const codeOf = (address, options = {}, body) =>
    new Promise((resolve, reject) =>
      request(address, options, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end(body),
    );
  const authorization = `Bearer ${url.searchParams.get("token")}`;
  const post = (headers, body = '{"type":"speed","speed":10}') =>
    codeOf(addressOf("/api/action"), { method: "POST", headers }, body);
  for (const path of ["/", "/dashboard.js", "/api/stream", "/api/charts?token=wrong"]) {
    expect(await codeOf(new URL(path, url))).toBe(401);
  }
  expect(await codeOf(url, { headers: { host: "example.invalid" } })).toBe(403);
  expect(await post({ authorization, origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await post({})).toBe(401);
  expect(await post({ authorization }, "{")).toBe(400);
  expect(await post({ authorization }, '{"type":"speed","speed":0}')).toBe(400);
  expect(await post({ authorization, origin: url.origin })).toBe(200);
});

test("load is started, steered and stopped, and the workload explains itself", async () => {
  await page.getByLabel("Per second").fill("2");
  await button("Send").click();
  await shows(page.getByRole("status").last(), "kubedrill load svc/web:80/ -n demo --rate 2 --duration 120s");
  await page.getByLabel("New rate").fill("20");
  await button("Steer").click();
  await waitFor("the new rate", async () => (await peakOf("Requests and errors", "sent")) >= 19);
  await button("Stop").click();
  await button("Stop").waitFor({ state: "detached" });

  await shows(region("Owns"), /ReplicaSet web-/);
  await shows(region("Rollout bounds"), "at least 3 available and at most 4");
  await shows(region("Why"), "deployment/web");
  await shows(region("HPA web, from 3 to 10"), "÷ target 50%");
  await waitFor(
    "the HPA's target",
    async () => (await peakOf("CPU of web, of its requests", "target")) === 50,
  );
});

test("a node is killed from the page by keyboard, and its pods reappear elsewhere", async () => {
  const before = await readyPods(cluster, "demo", 3);
  const { nodeName } = before[0].spec;
  await readyOn(nodeName).first().waitFor();
  await button("30×").click();
  await button(`Kill node/${nodeName}`).focus();
  await shows(page.locator("footer"), `kubedrill kill node/${nodeName}`);
  await page.keyboard.press("Enter");

  await shows(page.getByRole("article", { name: `node ${nodeName}` }), /killed.*NotReady/);
  const others = ["node-1", "node-2", "node-3"].filter((name) => name !== nodeName);
  const elsewhere = readyOn(others[0]).or(readyOn(others[1]));
  await waitFor("three ready pods elsewhere", async () => (await elsewhere.count()) >= 3, {
    timeoutMs: 120_000,
  });
  expect(await readyOn(nodeName).count()).toBe(0);
  expect((await cluster.status()).speed).toBe(30);

  await button(`Start node/${nodeName}`).click();
  await page
    .getByRole("article", { name: `node ${nodeName}` })
    .getByText("✓ Ready")
    .waitFor();
});

test("a pod shows its probes, events and logs as text, and is hung and deleted", async () => {
  const chatty = deployment("chatty", { replicas: 1, podSpec: { terminationGracePeriodSeconds: 1 } });
  chatty.spec.template.spec.containers.push({
    name: "echo",
    image: "busybox:1.36",
    command: ["sh", "-c", "echo '<b>as text</b>'; sleep 600"],
  });
  await cluster.apply("pods", chatty);
  const [name] = (await readyPods(cluster, "pods", 1)).map(nameOf);
  await region("Nodes")
    .getByRole("button", { name: `pod ${name}` })
    .click();
  await shows(region("Probes"), /readiness: app.*× success/);
  await shows(region("Events"), "Scheduled");
  await shows(region("Containers"), "run by the stand-in");
  await region("Logs").getByRole("combobox").selectOption("echo");
  await shows(region("Logs"), "<b>as text</b>");
  await waitFor("its memory", async () => (await peakOf("Memory", "used")) > 0);

  await button("Hang").click();
  await shows(region("Details"), /not ready|Running, 1\/2 ready/);
  await shows(region("Probes"), /× success.*× failure/);
  await button("Delete").click();
  await shows(region("Details"), "This pod is gone");
});

test("stale status rises while the controllers are dead", async () => {
  await button("Kill controllers/1").click();
  await button("Kill controllers/2").click();
  await shows(page.getByRole("alert"), "No controller is at work");
  await cluster.kubectl("scale", "deploy/chatty", "-n", "pods", "--replicas=0");
  await waitFor("a status that is seconds old", async () => {
    const { panels } = await (await fetch(addressOf("/api/charts"))).json();
    return panels.find(({ title }) => title === "Stale status").series[0].points.at(-1)[1] > 2000;
  });
  await button("Start controllers/1").click();
  await page.getByText("No controller is at work").waitFor({ state: "detached" });
});

test.each([
  ["api-server", "The API server is killed"],
  ["etcd-store", "The store is killed"],
  ["nats", "The bus is killed"],
])("with %s dead it stays up, says what is stale, and brings it back", async (component, notice) => {
  await button(`Kill ${component}`).click();
  await shows(page.getByRole("alert"), notice);
  expect(
    await region("Nodes")
      .getByRole("button", { name: /^pod web-/ })
      .count(),
  ).toBeGreaterThanOrEqual(3);
  await button(`Start ${component}`).click();
  await button(`Kill ${component}`).waitFor();
  await shows(page.getByRole("banner"), "live");
  await waitFor("a write", () => cluster.apply("pods", service(`after-${component}`)));
  await shows(region("Load"), `pods/after-${component}:80`);
});

test("it asked nothing of any other address, and nothing went wrong in it", () => {
  expect(new Set(requests.map((address) => new URL(address).origin))).toEqual(new Set([url.origin]));
  expect(errors).toEqual([]);
});

test("a page outlives its process, and says so meanwhile", async () => {
  await cluster.kubedrill("kill", "dashboard");
  await shows(page.getByRole("alert"), "No contact with the cluster");
  await cluster.kubedrill("start", "dashboard");
  await shows(page.getByRole("banner"), "live");
});
