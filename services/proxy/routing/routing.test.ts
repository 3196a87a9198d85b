import { describe, expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { BackendPicker } from "#pod-network/backend-picker";
import { anEndpoint, aService, aSlice, cachesOf } from "../services.fixtures.ts";
import { routesOf } from "./routes.ts";
import { RoutingTable } from "./table.ts";

const web = aService("web");
const podsOf = (route) => route?.backends.map(({ pod }) => pod).join(" ");
const UNREADY = { ready: false, serving: false };
const DRAINING = { ready: false, serving: true, terminating: true };

describe("routes", () => {
  test.each([
    ["ready endpoints only", [{ ready: true }, UNREADY, DRAINING], "pod-0"],
    ["an endpoint that states no conditions", [{}, UNREADY], "pod-0"],
    ["serving, terminating ones when none is ready", [UNREADY, DRAINING], "pod-1"],
    ["none that has stopped serving", [UNREADY, { ...UNREADY, terminating: true }], ""],
  ])("use %s", (_, conditions, want) => {
    const endpoints = conditions.map((each, n) => anEndpoint(n, each));
    expect(podsOf(routesOf(web, [aSlice("web", endpoints)])[0])).toBe(want);
  });

  test("take each pod's own number for a named port, and count a repeated endpoint once", () => {
    const slice = (n, name, port) => aSlice("web", [anEndpoint(n)], { ports: [{ name, port }] });
    const slices = [
      slice(1, "http", 8080),
      slice(1, "http", 8080),
      slice(2, "http", 9090),
      slice(3, "admin", 1),
    ];
    expect([...routesOf(web, slices)[0].byAddress.keys()]).toEqual(["10.244.1.1:8080", "10.244.1.2:9090"]);
  });

  test("never lead to a ClusterIP, and do not exist without one", () => {
    expect(routesOf(web, [aSlice("web", [{ addresses: ["10.96.0.5"] }])])[0].backends).toEqual([]);
    expect(routesOf(aService("web", { clusterIP: "None" }), [])).toEqual([]);
  });
});

describe("the table", () => {
  function setUp(delayMs) {
    const deps = testDeps();
    const caches = cachesOf(web, aSlice("web", [anEndpoint(0)]));
    const table = new RoutingTable(caches, delayMs, deps);
    const after = async (ms) => {
      await deps.clock.advance(ms);
      return podsOf(table.route("default/web", 80, "TCP"));
    };
    const pointAt = (n) => caches.put(aSlice("web", [anEndpoint(n)]));
    return { after, pointAt, caches, clock: deps.clock };
  }

  test("starts with what the caches hold, and follows a change after the delay at any speed", async () => {
    const { after, pointAt, clock } = setUp(100);
    clock.setSpeed(30);
    expect(await after(0)).toBe("pod-0");
    pointAt(1);
    expect(await after(99)).toBe("pod-0");
    expect(await after(1)).toBe("pod-1");
  });

  test("changes at most once a second", async () => {
    const { after, pointAt } = setUp(100);
    pointAt(1);
    await after(100);
    pointAt(2);
    pointAt(3);
    expect(await after(999)).toBe("pod-1");
    expect(await after(1)).toBe("pod-3");
  });

  test("holds each change for the whole of a long delay", async () => {
    const { after, pointAt } = setUp(10_000);
    pointAt(1);
    await after(6000);
    pointAt(2);
    expect(await after(4000)).toBe("pod-1");
    expect(await after(5999)).toBe("pod-1");
    expect(await after(1)).toBe("pod-2");
  });

  test("spends no sync on an annotation, and drops a deleted Service", async () => {
    const { after, caches } = setUp(100);
    caches.put(aService("web", {}, { metadata: { annotations: { any: "thing" } } }));
    await after(200);
    caches.services.remove("default/web");
    expect(await after(100)).toBeUndefined();
  });
});

describe("the backend picker", () => {
  const routeTo = (pods, spec = {}) =>
    routesOf(aService("web", spec), [
      aSlice(
        "web",
        pods.map((n) => anEndpoint(n)),
      ),
    ])[0];
  const drawing = (...draws) => new BackendPicker(() => draws.shift());
  const sticky = { sessionAffinity: "ClientIP", sessionAffinityConfig: { clientIP: { timeoutSeconds: 10 } } };

  test("draws afresh for each connection", () => {
    const balancer = drawing(0, 0.99, 0.5);
    const picks = [0, 1, 2].map(() => balancer.pick(routeTo([1, 2, 3]), "client", 0).pod);
    expect(picks).toEqual(["pod-1", "pod-3", "pod-2"]);
  });

  test("keeps a client on its pod until it has been quiet for the time-out, or the pod is gone", () => {
    const balancer = drawing(0, 0.9, 0.9, 0.9, 0.9, 0);
    const pick = (client, nowMs, pods = [1, 2]) => balancer.pick(routeTo(pods, sticky), client, nowMs).pod;
    expect([pick("a", 0), pick("b", 0)]).toEqual(["pod-1", "pod-2"]);
    expect([pick("a", 9000), pick("a", 18_000), pick("a", 28_000)]).toEqual(["pod-1", "pod-1", "pod-2"]);
    expect(pick("a", 28_001, [3])).toBe("pod-3");
  });
});
