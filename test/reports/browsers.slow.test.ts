// The reports' pages in each browser and at each width.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, speeds } from "#record/timeline.fixtures";
import { aCheck, aRecord, usage } from "#report/record.fixtures";
import { ReportFolder } from "#report/report-folder";
import { BROWSERS, launchBrowser, openPage, VIEWPORTS } from "../support/browser.ts";
import { suiteFolder } from "../support/folders.ts";
import { KUBEDRILL, PROJECT, run } from "../support/programs.ts";

const PREFIX = "paymentsplatformproductioneuwestcheckoutandbilling";
const NAMES = Array.from({ length: 10 }, (_, at) => `${PREFIX}-${at}`);
const LENGTH = 4000;
const out = suiteFolder();
const built = (name) => readFileSync(`${PROJECT}dist/browser/report.${name}`, "utf8");

/** Over an hour of ten workloads with long names, in which requests fail for two seconds. */
const longRun = (failed) =>
  aRecord(
    {
      name: "checkout",
      toMs: LENGTH * 1000,
      verdict: "fail",
      checks: [aCheck("fail", { source: `${PREFIX}.drill.yaml:9` })],
    },
    {
      loads: [aRecordedLoad(LENGTH, { 3000: failed, 3001: failed })],
      faults: [aFault(3000, "kill", "n1")],
      speeds: speeds({ 0: 1, 3000: 30, 3002: 1 }),
      workloads: NAMES.map((name) => ({
        id: `default/deployment/${name}`,
        desired: [{ atMs: 0, replicas: 1 }],
      })),
      pods: [
        aRecordedPod("a", "n1", { 0: "ready" }),
        ...NAMES.map((name) => ({
          ...aRecordedPod(`${name}-0`, "n2", { 0: "ready" }, { usage: usage(5) }),
          workload: `default/deployment/${name}`,
        })),
      ],
    },
  );

const pages = {};

beforeAll(async () => {
  const [before, after] = Object.entries({ before: 40, after: 10 }).map(([name, failed]) => {
    const folder = new ReportFolder(join(out, name), { script: built("js"), style: built("css") });
    return { ...folder.write(longRun(failed)).files, index: folder.index };
  });
  Object.assign(pages, { run: before.page, index: before.index, comparison: join(out, "comparison.html") });
  await run(KUBEDRILL, ["compare", before.record, after.record, "--out", pages.comparison]);
});

const eventually = (read) => expect.poll(read, { timeout: 30_000 });

const near = (wanted) => (value) => Math.abs(value / wanted - 1) < 0.1;

/** The text of each element that is too narrow for it. */
const cutTexts = (locator) =>
  locator.evaluateAll((all) =>
    all.filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.textContent),
  );

const isInView = (locator) =>
  locator.evaluate((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  });

describe.each(BROWSERS)("in %s", (name) => {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser(name);
  });
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
  afterAll(() => browser?.close());

  describe.each(VIEWPORTS)("at $width pixels", (viewport) => {
    const open = (path) => openPage(browser, pathToFileURL(path).href, { viewport });

    test("no page is wider than the window, no name is cut, and no two times overlap", async () => {
      for (const [kind, path] of Object.entries(pages)) {
        const { page, errors } = await open(path);
        expect(
          await page.evaluate(() => document.documentElement.scrollWidth - innerWidth),
          kind,
        ).toBeLessThanOrEqual(0);
        expect(
          await cutTexts(page.locator(".tc-name > span, .tc-key > span, .tc h3, .stacked")),
          kind,
        ).toEqual([]);
        expect(await page.locator(".tc-name", { hasText: PREFIX }).count()).toBe(
          { run: 10, index: 0, comparison: 20 }[kind],
        );
        for (const axis of await page.locator(".tc-axis > .tc-track").all()) {
          const edges = await axis.evaluate((track) =>
            [...track.querySelectorAll("time")]
              .map((time) => time.getBoundingClientRect())
              .flatMap(({ left, right }) => [left, right])
              .concat(track.getBoundingClientRect().right),
          );
          expect(edges.length).toBeGreaterThan(4);
          expect(edges).toEqual(edges.toSorted((a, b) => a - b));
        }
        expect(errors).toEqual([]);
        await page.close();
      }
    });

    test("a click on a burst shows its chart, zoomed, and the keys then zoom and move it", async () => {
      const { page } = await open(pages.run);
      const chart = page.getByRole("region", { name: "Failures: svc/web" });
      const widthOf = (locator) => locator.evaluate((element) => element.clientWidth);
      /** The seconds that the axis shows, going by the width of the burst's two. */
      const shownSeconds = async () =>
        (2 * (await widthOf(chart.locator(".tc-track")))) / (await widthOf(page.locator(".tc-selected")));
      expect(await isInView(chart)).toBe(false);
      await page
        .getByText("80 requests to svc/web failed (80 timeout) over about 1m of cluster time")
        .click();
      await eventually(() => isInView(chart)).toBe(true);
      // The pointer would set the cursor, on which the keys zoom.
      await page.mouse.move(0, 0);
      await eventually(shownSeconds).toSatisfy(near(30));

      await page.keyboard.press("+");
      await eventually(shownSeconds).toSatisfy(near(15));
      await page.keyboard.press("Home");
      await eventually(() => chart.locator("output").innerText()).toBe("0/s");
      expect(await page.locator(".tc-now").innerText()).toBe("0:00.0");
      expect(await isInView(chart)).toBe(true);
      await page.keyboard.press("Escape");
      await eventually(shownSeconds).toBeGreaterThan(500);

      await page.getByRole("button", { name: "Show in the timeline" }).press("Enter");
      await eventually(shownSeconds).toSatisfy(near(30));
      expect(await isInView(chart)).toBe(true);
    });

    test("the comparison names its runs and leads to each, and from there to the index", async () => {
      const { page } = await open(pages.comparison);
      expect(await page.locator("h2").allInnerTexts()).toEqual(
        expect.arrayContaining([
          "A (before)",
          "B (after)",
          "Timeline of A (before)",
          "What happened in B (after)",
        ]),
      );
      await page.getByRole("link", { name: "after" }).click();
      await page.waitForURL(/after\/checkout\/report\.html$/);
      await page.getByRole("link", { name: "Index of runs" }).click();
      await page.waitForURL(/after\/index\.html$/);
      expect(await page.locator("h1").innerText()).toBe("1 run: 1 failed");
    });
  });
});
