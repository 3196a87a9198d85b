// The page in each browser, on simulated clusters. With KUBEDRILL_SCREENSHOTS set to a folder, it leaves pictures there.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { inject } from "#driver/inject";
import { pods, services } from "#kube/resources";
import { ingress, networkPolicy } from "../ingress/objects.ts";
import { BROWSERS, launchBrowser, openPage, VIEWPORTS } from "../support/browser.ts";
import { deployment, envOf, isReady, scriptedContainer, service, webContainer } from "../support/objects.ts";
import { waitFor } from "../support/wait.ts";
import { locatorsOf, shows } from "./locators.ts";
import { simulatedPage } from "./simulated-page.ts";

const { KUBEDRILL_SCREENSHOTS: SCREENSHOTS } = process.env;
/** Playwright adds the style `body {}` for a screenshot, and Firefox reports that the page refuses it. */
const SCREENSHOT_STYLE = "sha256-YjaKGiklmzC6wjXA513HAMmzus8VE61XCOT+SmwNZWA=";
const RAW_ERROR = /ECONN|Failed to fetch|NetworkError|socket hang up|undefined|NaN/;

/** A Deployment and its Service. Its variables name the Services that it calls. */
function app(name, { calls = [], replicas = 1, container = {} } = {}) {
  const env = envOf(Object.fromEntries(calls.map((callee, index) => [`URL_${index}`, `http://${callee}/`])));
  return [deployment(name, { replicas, container: webContainer({ env, ...container }) }), service(name)];
}

const job = (name, EXIT_CODE) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name },
  spec: {
    backoffLimit: 0,
    template: {
      spec: { restartPolicy: "Never", containers: [scriptedContainer({ RUN_TIME: "100ms", EXIT_CODE })] },
    },
  },
});

async function shop(...objects) {
  const cluster = await simulatedPage();
  await cluster.apply("shop", ...app("web", { replicas: 3 }), ...objects);
  return cluster;
}

const readyPodOf = ({ api }, app) =>
  waitFor(`a ready pod of ${app}`, async () =>
    (await api.list(pods, "shop")).find((pod) => pod.metadata.labels.app === app && isReady(pod)),
  );

/** Has the proxy report connections from a workload to a Service. */
async function reportCalls(cluster, from, to, count) {
  const [caller, callee] = [await readyPodOf(cluster, from), await readyPodOf(cluster, to)];
  const { spec } = await cluster.api.get(services, { namespace: "shop", name: to });
  const call = { from: caller.status.podIP, to: spec.clusterIP, podIp: callee.status.podIP, count };
  cluster.calls.proxy = [...(cluster.calls.proxy ?? []), call];
}

/** The second click of a double click. */
const clickAgain = (locator) =>
  locator.evaluate((button) =>
    button.dispatchEvent(new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true })),
  );

describe.each(BROWSERS)("in %s", (browserName) => {
  let browser;
  beforeAll(async () => (browser = await launchBrowser(browserName)));
  afterAll(() => browser?.close());

  async function open(url, options = {}) {
    const { page, errors } = await openPage(browser, url, { viewport: VIEWPORTS.at(-1), ...options });
    page.setDefaultTimeout(60_000);
    onTestFinished(async () => {
      const text = await page.locator("body").innerText();
      await page.close();
      expect(text).not.toMatch(RAW_ERROR);
      expect(errors.filter((error) => !(SCREENSHOTS && error.includes(SCREENSHOT_STYLE)))).toEqual([]);
    });
    return { page, ...locatorsOf(page) };
  }

  const visit = async (cluster, options) => open((await cluster.serve()).url, options);

  /** Checks at each width that nothing sticks out of the page, and that no name in a legend is cut. */
  async function checkLayouts(page, name) {
    for (const viewport of VIEWPORTS) {
      await page.setViewportSize(viewport);
      const faults = () =>
        page.evaluate(() =>
          [...document.querySelectorAll("body, main, .cluster, .card, .problems > ul, .tc-key > span")]
            .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1)
            .map(({ tagName, className }) => `${tagName}.${className}`),
        );
      await expect.poll(faults, { timeout: 20_000 }).toEqual([]);
      if (SCREENSHOTS)
        await page.screenshot({ path: `${SCREENSHOTS}/${name}-${browserName}-${viewport.width}.png` });
    }
  }

  const focused = (page) =>
    page.evaluate(() => document.activeElement.getAttribute("aria-label") ?? document.activeElement.tagName);

  test("a load says its rate and namespace, starts once on a double click, and a selector typo shows as its cause", async () => {
    const cluster = await shop();
    const { page, region, button, onMap, headline } = await visit(cluster);
    await shows(headline(), "No problems found");
    // The clicks of one double click may come before the load has started, or the second after it.
    await button("Send").evaluate((send) => [send.click(), send.click()]);
    const load = page.getByRole("listitem", { name: "load on svc/web:80/ in shop" });
    await shows(load, /in shop 60\/s, \d+ s left.*none fails/);
    await clickAgain(button("Send"));
    await checkLayouts(page, "healthy");
    const chart = await region("Requests and errors").boundingBox();
    expect(chart.y + chart.height).toBeLessThan(VIEWPORTS.at(-1).height - 32);

    await cluster.apply("shop", service("web", { selector: { app: "wbe" } }));
    await shows(region("Problems"), "Its selector app=wbe matches no pod");
    await shows(load, "100% of requests fail. The Service has no endpoint");
    await shows(region("Requests and errors"), "failed: the Service has no endpoint");
    await onMap(/^svc\/web in shop: No endpoints/).click();
    await shows(region("Settings"), "app=wbe");
    await shows(region("Why"), "selects no pod");
    await checkLayouts(page, "typo");

    expect((await cluster.control.loadsAfter(0)).running).toHaveLength(1);
    await button("Stop load on svc/web:80/").click();
    await shows(load, "of its requests failed. The Service has no endpoint");
    expect(await focused(page)).toBe("load on svc/web:80/ in shop");
  });

  test("a dead node, a hung pod, Jobs, a stuck rollout and a pod that fits nowhere each say what they are", async () => {
    const huge = app("huge", { container: { resources: { requests: { cpu: "64" } } } });
    const cluster = await shop(job("import", 0), job("migrate", 1), ...huge, ...app("cart"));
    const { page, region, workload, nodeCard, onMap } = await visit(cluster, { colorScheme: "dark" });
    await shows(workload("import"), "Completed, 1 of 1 done");
    await shows(workload("migrate"), "Failed (BackoffLimitExceeded), 0 of 1 done");
    await shows(workload("huge"), "0 of 1 ready, 1 unschedulable");

    await shows(workload("web"), "3 of 3 ready");
    await cluster.apply(
      "shop",
      ...app("web", { replicas: 3, container: { env: envOf({ KUBEDRILL_CRASH_AFTER: "1ms" }) } }),
    );
    await shows(workload("web"), "Rollout stuck, 3 old pods left. 3 of 3 ready, 1 failing");

    const { spec } = await readyPodOf(cluster, "cart");
    await inject(
      { namespace: "shop", target: "deploy/cart", fault: { type: "hang" } },
      cluster.api,
      cluster.control,
    );
    await shows(nodeCard(spec.nodeName).getByRole("button", { name: /^pod cart-/ }), "hung");
    await shows(workload("cart"), "0 of 1 ready, 1 hung");
    await onMap(/^svc\/cart in shop: (1 of 1 endpoint cannot answer|0 of 1 endpoint ready)/).waitFor();

    const other = ["node-1", "node-2"].find((name) => name !== spec.nodeName);
    await nodeCard(other).getByRole("button", { name: /^Kill/ }).click();
    await clickAgain(nodeCard(other).getByRole("button", { name: /^Start/ }));
    await shows(page.getByRole("group", { name: "Nodes by state" }), "2 of 3 ready");
    await shows(page.getByRole("group", { name: "Pods by state" }), /\d on a lost node/);
    await shows(region("Problems"), `node/${other}: Killed, still Ready to Kubernetes`);
    await checkLayouts(page, "broken");
    expect((await cluster.control.status()).faults.map(({ verb }) => verb)).toEqual(["inject hang", "kill"]);
  });

  test("the map shows who calls whom, and a link is broken and healed on it by keyboard", async () => {
    const front = app("front", { calls: ["web", "cache"] });
    const cluster = await shop(
      ...front,
      ...app("cache"),
      ...app("db"),
      ingress("shop", ["shop.test/ Prefix front", "shop.test/old Prefix legacy"]),
    );
    await reportCalls(cluster, "front", "web", 12);
    await reportCalls(cluster, "web", "db", 3);
    const { page, region, button, onMap, terminal } = await visit(cluster);
    await onMap(/^link deploy\/web → svc\/db: 3 new connections a second/).waitFor();
    await onMap(/^link deploy\/front → svc\/cache: No traffic seen/).waitFor();
    await onMap(/^svc\/legacy in shop: Does not exist/).waitFor();

    await onMap(/^deploy\/web in shop/).focus();
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await shows(region("Details"), /deploy\/web → svc\/db.*connection tracking/);
    await button("Apply").press("Enter");
    await shows(terminal(), "kubedrill partition shop/svc/db --from shop/deploy/web → done");
    await onMap(/^link deploy\/web → svc\/db: Partitioned/).waitFor();
    await onMap(/^link deploy\/front → svc\/web: 12 new connections/).waitFor();
    await checkLayouts(page, "link");

    await region("Details").getByRole("button", { name: /^Heal/ }).press("Enter");
    await onMap(/^link deploy\/web → svc\/db: 3 new connections/).waitFor();
    await expect.poll(() => focused(page), { timeout: 20_000 }).toBe("Details");

    await cluster.apply("shop", networkPolicy("closed", { podSelector: { matchLabels: { app: "db" } } }));
    await onMap(/^svc\/db in shop: .*NetworkPolicy closed blocks/).waitFor();
  });

  test("a first visit while the API server is down knows no health, and later what is stale is not shown as fine", async () => {
    const cluster = await shop();
    await readyPodOf(cluster, "web");
    await cluster.control.fault({ verb: "kill", target: "api-server" });
    const { page, region, button, nodeCard, headline, workload } = await visit(cluster);
    await shows(page.getByRole("alert"), "The API server is killed");
    await shows(region("Workloads"), "not known until the API server has answered");
    await shows(page.getByRole("banner"), "Nodes and pods are not known");
    expect(await nodeCard("node-1").getAttribute("class")).toContain("unknown");
    await button("node-1").click();
    await shows(region("Why"), "Not known, as");
    await checkLayouts(page, "api-down");

    await button("Start api-server", region("Problems")).click();
    await shows(headline(), "No problems found");
    await button("Kill api-server").click();
    await shows(workload("web"), "Last known: 3 of 3 ready");
    expect(await page.locator(":is(.workloads, .pods, .map-box, .totals) .tc-good").count()).toBe(0);
  });

  test("eight tabs work, and an action that the cluster did not get in time is never done", async () => {
    const cluster = await shop();
    const { url, setFrozen } = await cluster.serve();
    // Tabs share their connections only within one context.
    const context = await browser.newContext({ viewport: VIEWPORTS.at(-1) });
    onTestFinished(() => context.close());
    context.setDefaultTimeout(60_000);
    let page;
    for (let tab = 0; tab < 8; tab++) {
      page = await context.newPage();
      await page.goto(url);
      await shows(locatorsOf(page).workload("web"), "ready");
    }
    const { button, terminal, headline } = locatorsOf(page);
    await button("Pause hpa/2").click();
    await button("Resume hpa/2").first().click();
    await shows(terminal(), "resume hpa/2 → done");

    setFrozen(true);
    await button("Kill node/node-1").click();
    await shows(terminal(), "it will not be done later");
    await shows(headline(), "No contact");
    await shows(page.getByRole("banner"), "not live");
    await button("Kill node/node-2").click();
    await shows(terminal(), "Not done, as the page has no contact");
    expect(await page.locator("body").innerText()).not.toMatch(RAW_ERROR);
    setFrozen(false);
    await shows(headline(), "No problems found");
    await button("Pause hpa/2").click();
    await shows(terminal(), "pause hpa/2 → done");
    expect((await cluster.control.status()).faults.map(({ verb }) => verb)).toEqual([
      "pause",
      "resume",
      "pause",
    ]);
  });

  test("Reload and Back keep the view, panels close, focus stays, and a deleted Service stays chosen", async () => {
    const cluster = await shop(...app("api"));
    const { page, region, button, workload } = await visit(cluster);
    await shows(workload("web"), "3 of 3 ready");
    await button("15 min").click();
    await workload("web").click();
    await region("Details")
      .getByRole("button", { name: /^pod web-/ })
      .first()
      .click();
    await shows(region("Details"), "Logs");
    await page.reload();
    await shows(region("Details"), /Pod web-.*Logs/);
    expect(await button("15 min").getAttribute("aria-pressed")).toBe("true");
    await checkLayouts(page, "pod");
    await page.evaluate(() => history.back());
    await shows(region("Details"), "Deployment web");
    await page.evaluate(() => history.forward());

    await button("Delete").press("Enter");
    await shows(region("Details"), "This pod is gone");
    expect(await focused(page)).toBe("Details");
    await button("Close").click();
    await region("Details").waitFor({ state: "detached" });
    await button("node-1").press("Enter");
    await shows(region("Details"), "Node node-1");
    await page.keyboard.press("Escape");
    await region("Details").waitFor({ state: "detached" });
    expect(await page.evaluate(() => document.activeElement.textContent)).toBe("node-1");

    const target = page.getByLabel("Send load to");
    expect(await target.inputValue()).toBe("shop/svc/api:80");
    await cluster.api.delete(services, { namespace: "shop", name: "api" });
    await shows(target, "shop/svc/api:80 (deleted)");
    expect([await target.inputValue(), await button("Send").isEnabled()]).toEqual(["shop/svc/api:80", false]);
  });

  test("with 60 workloads the list has a total and the broken ones first, and list and map can be searched", async () => {
    const cluster = await simulatedPage({ nodes: 6 });
    const nameOf = (index) =>
      `${["orders", "payments", "search", "inventory-reservations"][index % 4]}-${index}`;
    const callsOf = (index) =>
      [2 * index + 1, 2 * index + 2, index + 7].filter((callee) => index < 14 && callee < 30).map(nameOf);
    const apps = Array.from({ length: 59 }, (_, index) => app(nameOf(index), { calls: callsOf(index) }));
    await cluster.apply("shop", ...apps.flat(), job("zz-migrate", 1));
    await reportCalls(cluster, nameOf(0), nameOf(1), 40);
    const { page, region, button, onMap, headline } = await visit(cluster);
    await shows(headline(), /^\W*1 problem$/);
    await shows(region("Workloads"), /^60 workloads 1 with a problem.*Showing 8 of 60/);
    const rows = region("Workloads").getByRole("toolbar").getByRole("button");
    await shows(rows.first(), "zz-migrate");
    await shows(region("Traffic"), "31 not shown");
    await checkLayouts(page, "sixty");
    const overlaps = await page.locator(".map-box, .map-label > button").evaluateAll((elements) => {
      const boxes = elements.map((element) => element.getBoundingClientRect());
      const meet = (a, b) =>
        a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      return boxes.filter((a) => boxes.some((b) => meet(a, b))).length;
    });
    expect(overlaps).toBe(0);
    await button("Enlarge").click();
    await checkLayouts(page, "sixty-large");
    await onMap(/^deploy\/payments-5 /).click();
    await checkLayouts(page, "sixty-open");
    await button("Close").click();
    await button("Enlarge").click();

    await button("Show all", region("Workloads")).click();
    await shows(region("Workloads"), "Showing 60 of 60");
    await page.getByLabel("Find a workload").fill("shop  Orders-4");
    await shows(region("Workloads"), "Showing 4 of 4 found");
    await page.getByLabel("Find on the map").fill("deploy orders-20");
    await expect.poll(() => page.locator(".map-box").count(), { timeout: 20_000 }).toBe(3);
  });
});
