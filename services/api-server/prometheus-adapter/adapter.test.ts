import { describe, expect, test } from "vitest";
import { outcomeOf, testDeps } from "#base/deps.fixtures";
import { runToEnd, TimeSlicer } from "#base/time-slicer";
import { keyOf } from "#kube/meta";
import { aPod } from "#kube/objects.fixtures";
import { entryKeyOf, SET_METRICS_CONFIG_MAP } from "#protocol/messages/external-metrics";
import { CustomMetrics } from "./custom-metrics.ts";
import { ExternalMetrics } from "./external-metrics.ts";
import { parseScrape } from "./parse-scrape.ts";
import { resultsOf } from "./prometheus.ts";
import { Scraper } from "./scraper.ts";

const objectsOf = (byId) => ({
  get: ({ id }, key) => byId[id]?.find((object) => keyOf(object) === key),
  list: ({ id }) => byId[id] ?? [],
});
const named = (name, rest) => ({ metadata: { namespace: "default", name }, ...rest });
const scrapedPod = (name, app, annotations) =>
  aPod(name, {
    metadata: { labels: { app }, annotations: { "prometheus.io/scrape": "true", ...annotations } },
    status: { phase: "Running", podIP: "10.244.1.2" },
  });

const parse = (page, maxSamples) => runToEnd(parseScrape(page, maxSamples));

test("reads the text format", () => {
  const page = String.raw`# HELP a Anything.
# TYPE hits counter
hits{path="/a}\"b",code="200",} 3 1700000000000
# TYPE wait histogram
wait_bucket{le="+Inf"} 2
wait_count 2
# TYPE free_total gauge
free_total 1e3
untyped_total 4
unknown NaN
`;
  expect(
    parse(page, 4).map(({ name, labels, isCounter, value }) => [name, labels, isCounter, value]),
  ).toEqual([
    ["hits", { path: '/a}"b', code: "200" }, true, 3],
    ["wait_count", {}, true, 2],
    ["free_total", {}, false, 1000],
    ["untyped_total", {}, true, 4],
  ]);
  expect(() => parse(page, 3)).toThrow("more than 3 series");
  for (const bad of ["<html>", "up1", "a b", 'a{b="c} 1'])
    expect(() => parse(`a 1\n${bad}`, 9)).toThrow("line 2");
});

describe("custom metrics", () => {
  /** Serves custom metrics from pods whose pages are functions of the seconds gone by. */
  function serving(pages) {
    const deps = testDeps();
    const { clock } = deps;
    const startMs = clock.now().epochMs;
    const pods = Object.keys(pages).map((name) => scrapedPod(name, name.split("-")[0]));
    const world = { scrapes: 0 };
    const readPage = async ({ metadata }) => {
      world.scrapes += 1;
      return pages[metadata.name]((clock.now().epochMs - startMs) / 1000);
    };
    const cluster = { metricsResolutionMs: 15_000, rateWindowMs: 60_000 };
    const objects = objectsOf({
      pods,
      namespaces: [{ metadata: { name: "default" } }],
      services: ["web", "asleep"].map((app) => named(app, { spec: { selector: { app } } })),
      "ingresses.networking.k8s.io": [
        named("front", { spec: { defaultBackend: { service: { name: "web" } } } }),
      ],
    });
    const slicer = new TimeSlicer(clock);
    const scraper = new Scraper({ cluster, readPage, podsIn: () => pods, slicer }, deps);
    const api = new CustomMetrics(objects, scraper, slicer);
    const read = (path, parameters) =>
      api
        .read("v1beta2", ["namespaces", "default", ...path.split("/")], new URLSearchParams(parameters))
        .then(
          ({ items }) => items.map(({ value }) => value),
          ({ message }) => message,
        );
    return { clock, read, world };
  }

  test("a counter becomes a rate over the window, across a restart", async () => {
    const total = (t) => (t <= 60 ? 1000 + 10 * t : t <= 120 ? 1600 + 2 * (t - 60) : 2 * (t - 120));
    const { clock, read } = serving({ web: (t) => `hits_total ${total(t)}` });
    expect(await read("pods/*/hits_per_second")).toMatch(/needs two scrapes/);
    const rates = [];
    for (const seconds of [15, 45, 30, 30, 30]) {
      await clock.advance(seconds * 1000);
      rates.push(...(await read("pods/*/hits")));
    }
    expect(rates).toEqual(["10", "10", "6", "2", "2"]);
  });

  test.each([
    ["pods/*/busy", { labelSelector: "app=web" }, ["3500m", "4"]],
    ["pods/*/busy", { labelSelector: "app=web", metricLabelSelector: "kind=read" }, ["1"]],
    ["pods/*/busy", { labelSelector: "app=none" }, []],
    ["services/web/busy", {}, ["7500m"]],
    ["ingresses.networking.k8s.io/front/busy", {}, ["7500m"]],
    ["services/asleep/busy", {}, ["100"]],
    ["metrics/busy", {}, ["107500m"]],
    [
      "services/web/bussy",
      {},
      "the server could not find the metric bussy for services web: the pods offer busy",
    ],
    ["services/web/busy", { metricLabelSelector: "kind=x" }, expect.stringMatching(/matches the selector$/)],
    ["services/asleep/other", {}, expect.stringMatching(/has the annotation prometheus.io\/scrape/)],
    ["pods/broken/busy", {}, expect.stringMatching(/pod broken: its scrape failed: line 1 is not/)],
    ["services/gone/busy", {}, 'services "gone" not found'],
  ])("%s with %j", async (path, parameters, want) => {
    const { read } = serving({
      "web-1": () => 'busy{kind="read"} 1\nbusy{kind="write"} 2.5',
      "web-2": () => "busy 4",
      exporter: () => 'busy{service="asleep"} 100',
      broken: () => "<html>",
    });
    expect(await read(path, parameters)).toEqual(want);
  });

  test("a large page is parsed over several turns of the event loop", async () => {
    const page = "# a comment\n".repeat(20_000) + "busy 7";
    const { read } = serving({ web: () => page });
    const values = outcomeOf(read("pods/*/busy"));
    let turns = 0;
    for (; values.state === "pending"; turns++) await new Promise(setImmediate);
    expect(values.value).toEqual(["7"]);
    expect(turns).toBeGreaterThanOrEqual(10);
  });

  test("scrapes only while someone asks", async () => {
    const { clock, read, world } = serving({ web: () => "busy 1" });
    await clock.advance(600_000);
    expect(world.scrapes).toBe(0);
    await read("pods/*/busy");
    await clock.advance(3_600_000);
    expect(world.scrapes).toBe(20);
    expect(await read("pods/*/busy")).toEqual(["1"]);
  });

  test("a pod that hangs has one scrape open, and holds up no other", async () => {
    const { clock, read, world } = serving({ hung: () => new Promise(() => {}), web: (t) => `busy ${t}` });
    const first = read("pods/*/busy");
    await clock.advance(45_000);
    expect([await first, await read("pods/*/busy"), world.scrapes]).toEqual([["0"], ["45"], 5]);
  });
});

test("a namespace's own value goes before a shared one, and both before a query", async () => {
  const set = [
    { name: "jobs", labels: {}, value: "1" },
    { name: "jobs", labels: {}, namespace: "a", value: "2" },
    { name: "lag", labels: {}, namespace: "a", value: "3" },
  ];
  const data = {
    ...Object.fromEntries(set.map((each) => [entryKeyOf(each), JSON.stringify(each)])),
    spoiled: "{",
  };
  const objects = objectsOf({
    namespaces: ["a", "bbbb"].map((name) => ({ metadata: { name } })),
    configmaps: [{ metadata: SET_METRICS_CONFIG_MAP, data }],
  });
  const queries = {
    byName: new Map([["lag", "$namespace"]]),
    run: async (query) => [{ labels: {}, value: query.length }],
  };
  const api = new ExternalMetrics(objects, queries, testDeps().clock);
  const read = async (...path) =>
    (await api.read("v1beta1", ["namespaces", ...path], new URLSearchParams())).items.map(
      ({ value }) => value,
    );
  expect([
    await read("a", "jobs"),
    await read("bbbb", "jobs"),
    await read("a", "lag"),
    await read("bbbb", "lag"),
  ]).toEqual([["2"], ["1"], ["3"], ["4"]]);
  await expect(read('a"}', "lag")).rejects.toThrow("not found");
});

test("takes numbers and instant vectors from Prometheus, and nothing else", () => {
  const results = (resultType, result) =>
    resultsOf({ status: 200, text: JSON.stringify({ data: { resultType, result } }) });
  expect(results("scalar", [0, "2"])).toEqual([{ labels: {}, value: 2 }]);
  expect(results("vector", [{ metric: {}, value: [0, "NaN"] }])).toEqual([]);
  expect(() => results("matrix", [])).toThrow("gives a matrix");
  expect(() => resultsOf({ status: 502, text: "<html>" })).toThrow("it answered 502");
});
