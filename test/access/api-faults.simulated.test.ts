// What the API server does with the faults that are aimed at a service account.
import { createInterface } from "node:readline";
import { beforeEach, expect, test } from "vitest";
import { outcomeOf } from "#base/deps.fixtures";
import { apiFaultOf } from "#faults/api-rules";
import { checkRequest } from "#faults/request";
import { pathOf } from "../support/api.ts";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { account, granting, headersOf, rule } from "./accounts.ts";

const cluster = useSimulatedCluster({}, { without: ["controllers", "scheduler", "hpa", "node-agent"] });
const MAPS = pathOf("configMaps", "default");
const configMap = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
const headers = {};

beforeEach(async () => {
  for (const name of ["app", "other"]) {
    await cluster.apply("default", account(name), ...granting("Role", "default", name, rule("*", "*")));
    headers[name] = await headersOf(cluster.api, "default", name);
  }
  await cluster.apply("default", configMap("a"));
});

const server = () => cluster.simulator.component("api-server");
const hits = () => server().handlerOf("takeApiFaultHits")();

function setFaults(...requests) {
  const rules = requests.map(([verb, amount, options], id) => ({
    id,
    ...checkRequest({ verb, target: "sa/app", amount, options }),
  }));
  server().impair({ apiFaultsJson: JSON.stringify(rules.map(apiFaultOf)) });
}

const send = (name, path, options) =>
  cluster.api.send(path, { ...options, headers: { ...headers[name], ...options?.headers } });
const patch = (name) =>
  send(name, `${MAPS}/a`, {
    method: "PATCH",
    body: '{"data":{"a":"1"}}',
    headers: { "content-type": "application/merge-patch+json" },
  });

/** Opens a watch. `seen` grows with each event, and ends with "end". */
async function watch(name, query = "") {
  const seen = [];
  const response = await cluster.api.open(`${MAPS}?watch=true${query}`, { headers: headers[name] });
  createInterface({ input: response })
    .on("error", () => {})
    .on("line", (line) => {
      const { type, object } = JSON.parse(line);
      seen.push(type === "ERROR" ? `${object.code} ${object.reason}` : object.metadata.name);
    })
    .on("close", () => seen.push("end"));
  await cluster.passSeconds(0.1);
  return seen;
}

test.each([
  [{}, 500, undefined],
  [{ status: 429 }, 429, "1"],
  [{ status: 503, retryAfter: 7000 }, 503, "7"],
  [{ status: 409 }, 409, undefined],
])("reject with %j refuses the account's write, and nobody else's", async (options, status, retryAfter) => {
  setFaults(["reject", 1, options]);
  const refused = await patch("app");
  expect([refused.status, refused.headers["retry-after"]]).toEqual([status, retryAfter]);
  expect((await cluster.api.get("configMaps", "a", "default")).data).toBeUndefined();
  expect((await patch("other")).status).toBe(200);
  expect(hits()).toEqual([{ id: 0, count: 1 }]);
  setFaults();
  expect((await patch("app")).status).toBe(200);
});

test("what a fault spares is no hit: a read for 409, and another resource", async () => {
  setFaults(["reject", 1, { status: 409 }], ["reject", 1, { resource: "secrets" }]);
  expect([(await send("app", MAPS)).status, (await send("app", "/version")).status]).toEqual([200, 200]);
  expect(hits()).toEqual([]);
  expect((await send("app", pathOf("secrets", "default"))).status).toBe(500);
});

test("a share of the requests is rejected, and each is counted", async () => {
  setFaults(["reject", 0.3]);
  let count = 0;
  for (let i = 0; i < 100; i++) if ((await send("app", "/version")).status === 500) count++;
  expect(Math.abs(count - 30)).toBeLessThan(15);
  expect(hits()).toEqual([{ id: 0, count }]);
});

test("delay holds a request for its time, or until it ends", async () => {
  setFaults(["delay", 5000]);
  const first = outcomeOf(send("app", MAPS));
  expect((await send("other", MAPS)).status).toBe(200);
  await cluster.passSeconds(4.5);
  const second = outcomeOf(send("app", MAPS));
  expect(first.state).toBe("pending");
  await cluster.passSeconds(1);
  expect([first.state, second.state]).toEqual(["resolved", "pending"]);
  setFaults();
  await cluster.passSeconds(0.1);
  expect(second.state).toBe("resolved");
});

test("delay --watches makes an open watch lag, in order, and loses nothing", async () => {
  const [own, others] = [await watch("app"), await watch("other")];
  setFaults(["delay", 10_000, { watches: true }]);
  await cluster.apply("default", configMap("b"), configMap("c"));
  await cluster.passSeconds(9);
  await cluster.apply("default", configMap("d"));
  expect((await send("app", `${MAPS}/d`)).status).toBe(200);
  expect([own, others]).toEqual([["a"], ["a", "b", "c", "d"]]);
  await cluster.passSeconds(2);
  expect(own).toEqual(["a", "b", "c"]);
  setFaults();
  await cluster.apply("default", configMap("e"));
  await cluster.passSeconds(0.1);
  expect(own).toEqual(["a", "b", "c", "d", "e"]);
});

test("a lag that holds only bookmarks has struck nothing", async () => {
  const seen = await watch("app", "&allowWatchBookmarks=true");
  setFaults(["delay", 1000, { watches: true }]);
  await cluster.passSeconds(25);
  expect([seen.length, hits()]).toEqual([2, []]);
});

test("expire ends a watch that is old at once, and a new one at that age", async () => {
  const [old, others] = [await watch("app"), await watch("other")];
  await cluster.passSeconds(10);
  setFaults(["expire", 5000]);
  const young = await watch("app");
  expect([old, young]).toEqual([["a", "410 Expired", "end"], ["a"]]);
  await cluster.passSeconds(5);
  expect([young, others]).toEqual([old, ["a"]]);
  expect(hits()).toEqual([{ id: 0, count: 2 }]);
});

test.each([
  [{ verb: "reject", target: "deploy/web", amount: 1 }, "only the API calls of a service account"],
  [{ verb: "reject", target: "sa/app", amount: 1, options: { status: 404 } }, "409, 429, 500 or 503"],
  [{ verb: "reject", target: "sa/app", amount: 1, options: { retryAfter: 1500 } }, "whole seconds"],
  [
    { verb: "expire", target: "sa/app", amount: 1, options: { resource: "Pods/log" } },
    "a plural in lower case",
  ],
  [{ verb: "kill", target: "sa/app" }, "not a target of kill"],
])("%j is refused", (request, message) => {
  expect(() => checkRequest(request)).toThrow(message);
});
