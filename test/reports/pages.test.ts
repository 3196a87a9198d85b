import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { aFault, aRecordedLoad, aRecordedPod, speeds } from "#record/timeline.fixtures";
import { aCheck, aRecord, usage } from "#report/record.fixtures";
import { ReportFolder } from "#report/report-folder";
import { launchBrowser, openPage } from "../support/browser.ts";
import { suiteFolder } from "../support/folders.ts";
import { attempt, KUBEDRILL, PROJECT } from "../support/programs.ts";

const TYPED = `</script><b id="typed">"&amp;' ]]> <!--`;
const ODD = `${TYPED}\x1b[2J\u202e\0\ud800`;
const out = suiteFolder();
const built = (name) => readFileSync(`${PROJECT}dist/browser/report.${name}`, "utf8");

const lostNode = aRecord(
  { name: "node-loss", verdict: "fail", checks: [aCheck("fail")], variables: { n: 1 }, matrix: { n: 1 } },
  {
    loads: [aRecordedLoad(20, { 9: 40, 10: 40 })],
    faults: [aFault(9, "kill", "n1")],
    speeds: speeds({ 0: 1, 14: 8, 18: 1 }),
    decisions: [{ atMs: 12_000, namespace: "default", name: "web", current: 2, desired: 3 }],
  },
);

const odd = aRecord(
  {
    name: ODD,
    about: ODD,
    file: ODD,
    variables: { [ODD]: ODD },
    matrix: { [ODD]: ODD },
    warnings: [ODD],
    verdict: "error",
    error: ODD,
    checks: [aCheck("fail", { phase: ODD, expected: ODD, observed: ODD, source: ODD })],
  },
  {
    loads: [{ ...aRecordedLoad(20, { 5: 1 }), name: ODD }],
    phases: [{ atMs: 0, name: ODD }],
    steps: [{ atMs: 0, type: "patch", text: ODD }],
    events: [
      { atMs: 5000, about: "default/pod/a", type: "Warning", reason: "Unhealthy", message: ODD, count: 1 },
    ],
    pods: [
      aRecordedPod("a", ODD, { 0: "ready" }, { image: ODD, profile: { latency: ODD }, usage: usage(20) }),
      aRecordedPod(ODD, "n1", { 0: "ready" }, { name: ODD, program: "own", usage: usage(20) }),
    ],
  },
);

let browser, folder, files, oddFiles;
const open = (path, options) => openPage(browser, pathToFileURL(path).href, options);

beforeAll(async () => {
  folder = new ReportFolder(out, { script: built("js"), style: built("css") });
  [files, oddFiles] = [lostNode, odd].map((record) => folder.write(record).files);
  browser = await launchBrowser();
});

afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));

afterAll(() => browser?.close());

/** How many pixels of a chart have exactly that colour. */
const pixelsOf = (chart, [red, green, blue]) =>
  chart
    .locator("canvas")
    .evaluate(
      (canvas, wanted) =>
        new Uint32Array(
          canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
        ).filter((pixel) => pixel === wanted).length,
      0xff000000 + blue * 0x10000 + green * 0x100 + red,
    );

test("a run's page draws its charts in either theme, reads them at one cursor, zooms, and fetches nothing", async () => {
  const { page, errors, requests } = await open(files.page, { viewport: { width: 1280, height: 2000 } });
  const [failures, replicas] = ["Failures: svc/web", "Replicas: deployment/web"].map((name) =>
    page.getByRole("region", { name }),
  );
  const eventually = (read) => expect.poll(read, { timeout: 60_000 });
  await eventually(() => pixelsOf(failures, [0xc6, 0x2a, 0x2f])).toBeGreaterThan(100);
  await page.emulateMedia({ colorScheme: "dark" });
  await eventually(() => pixelsOf(failures, [0xff, 0x7b, 0x7b])).toBeGreaterThan(100);
  expect(await page.getByRole("region", { name: "Drill" }).innerText()).toMatch(/kill node\/n1[^]*2 → 3/);
  expect(await page.locator(".tc-axis").innerText()).toContain("8× fast-forward");

  const { x, y, width } = await failures.locator(".tc-track").boundingBox();
  const pointAt = (second) => page.mouse.move(x + (width * second) / 20, y + 20);
  const readings = async () => [
    ...(await failures.locator("output").allInnerTexts()),
    ...(await replicas.locator("output").allInnerTexts()),
  ];
  await pointAt(9.5);
  await eventually(readings).toEqual(["40/s", "1", "2", "2"]);
  await pointAt(2.5);
  await eventually(readings).toEqual(["0/s", "2", "2", "2"]);

  await page.mouse.down();
  await pointAt(6.5);
  await eventually(() => page.locator(".tc-now").innerText()).toMatch(/^0:06/);
  await page.mouse.up();
  await page.mouse.move(0, 0);
  await eventually(() => failures.locator("output").innerText()).toBe("max 0/s");
  await page.getByRole("button", { name: "Show all" }).click();
  await eventually(() => failures.locator("output").innerText()).toBe("max 40/s");

  await page.getByText("80 requests to svc/web failed").hover();
  const marked = await page.locator(".tc-selected").boundingBox();
  expect([marked.x - x, marked.width].map((pixels) => Math.round((20 * pixels) / width))).toEqual([9, 2]);
  expect({ errors, requests }).toEqual({ errors: [], requests: [pathToFileURL(files.page).href] });
});

test("the index leads to a page that explains the run even without scripts", async () => {
  const { page } = await open(folder.index, { javaScriptEnabled: false });
  await page.getByRole("link", { name: "report" }).first().click();
  await page.waitForURL(/report\.html$/);
  expect(await page.locator("main").innerText()).toMatch(/FAIL node-loss \(n=1\)[^]*n1 was killed at 0:09/);
});

test("users' text stays text in every page, in JUnit and in the terminal", async () => {
  const comparison = join(out, "comparison.html");
  const { code, stdout } = await attempt(KUBEDRILL, [
    "compare",
    join(files.record, ".."),
    oddFiles.record,
    "--out",
    comparison,
  ]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/error rate +4% +0\.05% +-3\.95 points/);
  expect(stdout).toContain(`${TYPED}\\u001b[2J\\u202e\\u0000`);
  expect(stdout).not.toContain("\x1b");

  for (const [path, stacks] of [
    [oddFiles.page, 1],
    [folder.index, 0],
    [comparison, 2],
  ]) {
    const { page, errors } = await open(path);
    expect(await page.locator(".tc").count()).toBe(stacks);
    expect(await page.locator("#typed").count()).toBe(0);
    const text = await page.locator("main").textContent();
    expect(text).toContain(TYPED);
    expect(text).not.toContain("\u202e");
    expect(errors).toEqual([]);
    await page.close();
  }

  const { page } = await openPage(browser, "about:blank");
  const parsed = await page.evaluate(
    (xml) => {
      const document = new DOMParser().parseFromString(xml, "application/xml");
      return {
        error: document.querySelector("parsererror")?.textContent,
        message: document.querySelector("error")?.getAttribute("message"),
      };
    },
    readFileSync(oddFiles.junit, "utf8"),
  );
  expect(parsed).toEqual({ error: undefined, message: `${TYPED}\\u001b[2J\\u202e\\u0000\ufffd` });
});

test("compare refuses a record of a newer format", async () => {
  const newer = join(out, "newer.json");
  writeFileSync(newer, JSON.stringify({ ...lostNode, format: 99 }));
  const { code, stderr } = await attempt(KUBEDRILL, ["compare", files.record, newer]);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(`${newer} has format 99`) });
});
