import { chromium, firefox } from "playwright-core";
import { provideTool } from "#toolbox/provide";

/** `make test` needs only Chromium, so Firefox belongs in slow tests. */
export const BROWSERS = ["chromium", "firefox"];

/** A phone, half of a desktop's screen, and a laptop. */
export const VIEWPORTS = [
  { width: 390, height: 844 },
  { width: 960, height: 900 },
  { width: 1280, height: 800 },
];

/** Keeps Firefox from contacting any host but the one that a test opens. */
const FIREFOX_OFFLINE = {
  "app.normandy.enabled": false,
  "app.update.auto": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.safebrowsing.blockedURIs.enabled": false,
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.safebrowsing.update.enabled": false,
  "browser.topsites.contile.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.server": "",
  // A feature that this list misses finds no proxy, and can resolve no name.
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "network.dns.disabled": true,
};

const LAUNCHERS = {
  chromium: (executablePath) =>
    chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] }),
  firefox: (executablePath) =>
    firefox.launch({
      executablePath,
      // This channel drives an unpatched Firefox, over WebDriver BiDi. From 1.65, Playwright opens each page with
      // `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks, so package.json stays below that.
      channel: "moz-firefox",
      firefoxUserPrefs: FIREFOX_OFFLINE,
      // Firefox heeds `services.settings.server` only with this, and exits rather than connect to a public address.
      env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" },
    }),
};

export const launchBrowser = async (name = "chromium") => LAUNCHERS[name](await provideTool(name));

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
