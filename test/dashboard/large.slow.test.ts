import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { systemClock } from "#base/system-clock";
import { UpdateStream } from "../../services/dashboard/http/update-stream.ts";
import { servePage } from "../../services/dashboard/http/page-socket.ts";
import { createPageServer } from "../../services/dashboard/http/server.ts";
import { aPageModel, webPod } from "../../services/dashboard/model/page-model.fixtures.ts";
import { Recorder } from "#record/recorder/recorder";
import { viewsOf } from "../../services/dashboard/views.ts";
import { launchBrowser, openPage } from "../support/browser.ts";
import { PROJECT } from "../support/programs.ts";

test("with 1,000 nodes and 100,000 made-up pods, the page gets summaries and is usable by keyboard", async () => {
  const deps = testDeps(systemClock());
  const model = aPageModel({ nodes: 1000, pods: 100_000 });
  const empty = { components: [], loads: [], rules: [], notices: [], otherProblems: [] };
  model.setOverview({ ...empty, name: "large", speed: 1, objects: "current", diagnosis: "skipped" });
  const stream = new UpdateStream(model, deps.clock);
  const sizes = [];
  stream.onUpdate = (update) => sizes.push(JSON.stringify(update).length);
  const actions = [];
  const views = viewsOf(model, undefined, new Recorder(deps), {
    ...deps,
    api: { listing: async () => ({ items: [] }) },
  });
  const perform = async (action) => String(actions.push(action));
  const server = createPageServer({
    ...deps,
    token: "secret",
    assetsDirectory: `${PROJECT}dist/browser`,
    onSocket: (socket) => servePage(socket, { ...deps, stream, views, actions: { admit() {}, perform } }),
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const browser = await launchBrowser();
  onTestFinished(() => browser.close().finally(() => server.close()));
  const { page, errors } = await openPage(browser, `http://127.0.0.1:${server.address().port}/?token=secret`);
  page.setDefaultTimeout(90_000);

  await page.getByText("1000 nodes, 997 hollow").waitFor();
  await page.getByText("100000 ready").first().waitFor();
  expect(await page.locator(".tile").count()).toBe(1000);
  expect(await page.locator("*").count()).toBeLessThan(5000);

  const crashing = {
    conditions: [],
    containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }],
  };
  model.setPod(model.pods.get("uid-web-3"), webPod("web-3", "node-3", crashing));
  await page.getByLabel("node node-3: hollow, Ready, 1 failing, 99 ready").waitFor();
  expect(sizes[0]).toBeLessThan(350_000);
  expect(sizes[1]).toBeLessThan(1000);

  await page.getByLabel("node node-0:").focus();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  const pods = page.getByLabel("its pods").getByRole("button");
  await pods.first().waitFor();
  expect(await pods.count()).toBe(100);
  expect(await pods.first().getAttribute("aria-label")).toContain("web-3 in default: failing");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByText("$ kubedrill --name large kill node/node-3").waitFor();
  await expect
    .poll(() => actions, { timeout: 60_000 })
    .toEqual([{ type: "fault", verb: "kill", target: "node/node-3" }]);

  await page.getByLabel("Find a node").fill("node-99");
  await expect.poll(() => page.locator(".tile").count(), { timeout: 60_000 }).toBe(11);
  expect(errors).toEqual([]);
});
