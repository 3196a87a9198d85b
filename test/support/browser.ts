import { chromium } from "playwright-core";
import { provideTool } from "#toolbox/provide";

export const launchBrowser = async () =>
  chromium.launch({
    executablePath: await provideTool("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });

/** Gives the page, with what it has complained of and every address that it has asked for. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  // The test's own limit is the only one, as a busy host can outlast Playwright's.
  page.setDefaultTimeout(0);
  const [errors, requests] = [[], []];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url);
  return { page, errors, requests };
}
