// The tests share one cluster and one open page. Each makes the objects that it needs, and undoes its faults, so that
// they pass alone and in any order.
import { createHmac } from "node:crypto";
import { request } from "node:http";
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { launchBrowser, openPage } from "../support/browser.ts";
import { useCluster } from "../support/cluster.ts";
import {
  deployment,
  httpProbe,
  nameOf,
  service,
  shellContainer,
  webContainer,
  IDLE,
} from "../support/objects.ts";
import { readyPods, waitFor } from "../support/wait.ts";
import { locatorsOf, shows } from "./locators.ts";
import { connectAsPage } from "./page-client.ts";

const SPEED = 10;

const cluster = useCluster({ speed: SPEED }, "--sample");
let browser, page, errors, requests, url, client, button, region, nodeCard, onMap, terminal;
/** A cluster's dashboard has only one first visit, so it is made before any test, and described here. */
const firstVisit = {};

beforeAll(async () => {
  const launching = launchBrowser();
  await Promise.all([
    cluster.load("demo", "svc/web", { rate: "10", duration: "2s" }),
    cluster.kubedrill("pause", "hpa/2", "--for", "100ms"),
  ]);
  const { urls, components } = await cluster.status();
  url = new URL(urls.dashboard);
  firstVisit.componentBefore = components.find(({ name }) => name === "dashboard");
  firstVisit.atMs = Date.now();
  firstVisit.response = await fetch(url);
  browser = await launching;
  ({ page, errors, requests } = await openPage(browser, url.href));
  page.setDefaultTimeout(90_000);
  ({ button, region, nodeCard, onMap, terminal } = locatorsOf(page));
});
beforeEach(() => isLive());
afterEach(() => {
  // The page has asked nothing of any other address, and has logged no error.
  expect(new Set(requests.map((address) => new URL(address).origin))).toEqual(new Set([url.origin]));
  expect(errors.splice(0)).toEqual([]);
});
afterAll(() => {
  client?.socket.close();
  return browser?.close();
});

const isLive = () => page.getByRole("banner").getByText("live", { exact: true }).waitFor();

/** A second client of the page's process. It connects again if a test has killed that. */
async function otherPage() {
  if (client?.socket.readyState !== 1) client = await connectAsPage(url);
  return client;
}

/** Performs an action without the page, to undo what a test did even if it failed half-way. */
const undoAfterTest = (action) =>
  onTestFinished(async () => void (await (await otherPage()).perform(action)));

const startAfterTest = (target) => undoAfterTest({ type: "fault", verb: "start", target });

/** The points of a chart's first series, over the last 15 minutes. */
async function pointsOf(chart) {
  const { panels } = await (await otherPage()).view("charts", { minutes: "15" });
  return panels.find(({ title }) => title === chart).series[0].points;
}

/** The largest value of a series, by its chart's legend. */
async function peakOf(chart, series) {
  const text = await region(chart).locator(".tc-key", { hasText: series }).locator("output").innerText();
  return parseFloat(text.replace("max ", ""));
}

test("it runs only from the first visit, and then shows the load and faults that came before", async () => {
  expect(firstVisit.componentBefore).toMatchObject({ state: "idle", pid: null });
  expect(firstVisit.response.headers.get("content-security-policy")).toContain("default-src 'none'");
  expect(await cluster.component("dashboard")).toMatchObject({ state: "running", pid: expect.any(Number) });
  expect(await cluster.kubedrill("up")).toContain(url.href);

  await button("15 min").click();
  await waitFor("the load in the chart", async () => (await peakOf("Requests and errors", "sent")) >= 9);
  const earlier = (await pointsOf("Requests and errors")).filter(([atMs]) => atMs < firstVisit.atMs);
  expect(Math.max(...earlier.map(([, sent]) => sent))).toBeGreaterThanOrEqual(9);
  await region("Faults")
    .getByTitle(/pause hpa\/2/)
    .first()
    .waitFor({ state: "attached" });
  await shows(region("Charts"), "before the page was opened");
  await shows(region("Control plane").getByRole("article", { name: /^controllers/ }), "leader");
  await shows(region("Control plane").getByRole("article", { name: /^controllers/ }), "standby");
});

test("it refuses a wrong token, another host, another origin and a bad action", async () => {
  const codeOf = (address, options = {}) =>
    new Promise((resolve, reject) =>
      request(address, options, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end(),
    );
  for (const path of ["/", "/dashboard.js", "/?token=wrong"])
    expect(await codeOf(new URL(path, url))).toBe(401);
  expect(await codeOf(url, { headers: { host: "example.invalid" } })).toBe(403);
  await expect(connectAsPage(new URL("/?token=wrong", url))).rejects.toThrow("401");
  await expect(connectAsPage(url, { origin: "http://127.0.0.1:1" })).rejects.toThrow("403");
  const proof = Buffer.from(await (await fetch(new URL("/proof?of=a", url))).arrayBuffer());
  expect(proof).toEqual(createHmac("sha256", url.searchParams.get("token")).update("a").digest());

  const { perform } = await otherPage();
  await expect(perform({ type: "speed", speed: 0 })).rejects.toThrow("the speed must be from 1");
  await expect(perform({ type: "speed", speed: 2 }, 0)).rejects.toThrow("too late");
  expect(await perform({ type: "speed", speed: SPEED })).toBe("done");
});

test("load is started, steered and stopped, and the workload explains itself", async () => {
  await page.getByLabel("Send load to").selectOption("demo/svc/web:80");
  await page.getByLabel("Per second").fill("2");
  await button("Send").click();
  await shows(terminal(), "kubedrill load svc/web:80/ -n demo --rate 2 --duration 120s");
  await page.getByLabel("New rate").fill("20");
  await button("Change load on svc/web:80/").click();

  await region("Workloads").getByRole("button", { name: /^web / }).click();
  await shows(region("Pods"), /ReplicaSet web-/);
  await shows(region("Rollout bounds"), "at least 3 available and at most 4");
  await shows(region("Why"), "deployment/web");
  await shows(region("HPA web, from 3 to 10"), "÷ target 50%");
  await waitFor(
    "the HPA's target",
    async () => (await peakOf("CPU of web, of its requests", "target")) === 50,
  );

  await waitFor("the new rate", async () => (await peakOf("Requests and errors", "sent")) >= 19);
  await shows(region("Traffic"), /in demo 20\/s/);
  await button("Stop load on svc/web:80/").click();
  await button("Stop load on svc/web:80/").waitFor({ state: "detached" });
});

test("a node is killed from the page by keyboard, and its pod reappears elsewhere", async () => {
  // By default a pod stays on a lost node for five minutes.
  const tolerations = [
    { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute", tolerationSeconds: 0 },
  ];
  const mover = deployment("mover", {
    replicas: 1,
    container: shellContainer(IDLE),
    podSpec: { tolerations },
  });
  await cluster.apply("moving", mover);
  const [
    {
      spec: { nodeName },
    },
  ] = await readyPods(cluster, "moving", 1);
  const readyIn = (locator) => locator.getByRole("button", { name: /in moving: ready/ });
  await readyIn(nodeCard(nodeName)).waitFor();
  undoAfterTest({ type: "speed", speed: SPEED });
  await button("30×").click();
  startAfterTest(`node/${nodeName}`);
  await button(`Kill node/${nodeName}`).focus();
  await shows(terminal(), `kubedrill kill node/${nodeName}`);
  await page.keyboard.press("Enter");
  await waitFor("the new speed", async () => (await button("30×").getAttribute("aria-pressed")) === "true");
  expect((await cluster.status()).speed).toBe(30);

  await shows(nodeCard(nodeName), "Killed, NotReady");
  await readyIn(page.getByRole("article", { name: /^node / }).filter({ hasNotText: "Killed" })).waitFor();
  expect(
    await nodeCard(nodeName)
      .getByRole("button", { name: /: ready/ })
      .count(),
  ).toBe(0);

  await button(`Start node/${nodeName}`, region("Problems")).click();
  await nodeCard(nodeName).getByText("Ready", { exact: true }).waitFor();
});

test("a pod shows its probes, events and logs as text, and is hung and deleted", async () => {
  const container = webContainer({ readinessProbe: httpProbe("/ready", { failureThreshold: 1 }) });
  const chatty = deployment("chatty", {
    replicas: 1,
    container,
    podSpec: { terminationGracePeriodSeconds: 0 },
  });
  chatty.spec.template.spec.containers.push(
    shellContainer("echo '<b>as text</b>'; sleep 600", { name: "echo" }),
  );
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
  await shows(region("Details"), /Hung.*Running, 1\/2 ready/);
  await shows(region("Probes"), /× success.*× failure/);
  await button("Delete").click();
  await shows(region("Details"), "This pod is gone");
});

test.each([
  ["api-server", "The API server is killed"],
  ["etcd-store", "The store is killed"],
  ["nats", "The bus is killed"],
])("with %s dead it stays up, says what is stale, and brings it back", async (component, notice) => {
  const webPods = region("Nodes").getByRole("button", { name: /^pod web-/ });
  await webPods.nth(2).waitFor();
  startAfterTest(component);
  await button(`Kill ${component}`).click();
  await shows(page.getByRole("alert"), notice);
  expect(await webPods.count()).toBeGreaterThanOrEqual(3);
  await button(`Start ${component}`, region("Control plane")).click();
  await button(`Kill ${component}`).waitFor();
  await isLive();
  await waitFor("a write", () => cluster.apply("writes", service(`after-${component}`)));
  await shows(page.getByLabel("Send load to"), `writes/svc/after-${component}:80`);
});

test("a page outlives its process, and says so meanwhile", async () => {
  await cluster.kubedrill("kill", "dashboard");
  try {
    await shows(page.getByRole("alert"), "No contact with the cluster");
  } finally {
    await cluster.kubedrill("start", "dashboard");
  }
  await isLive();
  // The browser logs each request that failed meanwhile.
  errors.splice(
    0,
    Infinity,
    ...errors.filter((error) => !/^(Failed to load resource|WebSocket)/.test(error)),
  );
});

test("it gives a fault on traffic, shows what that struck, and heals it", async () => {
  undoAfterTest({ type: "fault", verb: "heal", target: "demo/svc/web" });
  await button("Other faults…").click();
  const card = region("Details");
  await button("Delay", card).click();
  await card.getByRole("combobox", { name: /^To/ }).selectOption("demo/svc/web");
  await card.getByRole("textbox", { name: "Time" }).fill("soon");
  await card.getByRole("button", { name: "Apply" }).click();
  await shows(terminal(), "the time must be a duration");

  await card.getByRole("textbox", { name: "Time" }).fill("20ms");
  await card.getByRole("textbox", { name: "Jitter" }).fill("5ms");
  await card.getByRole("button", { name: "Apply" }).click();
  await shows(terminal(), "kubedrill delay demo/svc/web 20ms --jitter 5ms → done");
  await shows(region("Traffic"), /Has struck [1-9]\d* packets/);
  await onMap(/^deploy\/web in demo: .*with a fault. In force: delay/).waitFor();
  const heal = button("Heal delay demo/svc/web by 20ms with 5ms of jitter", region("Traffic"));
  await heal.click();
  await heal.waitFor({ state: "detached" });
});
