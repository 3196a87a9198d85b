import { expect, test } from "vitest";
import { plannedExitOf } from "#protocol/messages/stand-in";
import { protocolOf, router } from "./decisions.ts";

const KUBELET = "kube-probe/1.34";

test.each([
  [{ readiness: "/ready", liveness: "/live" }, "/ready", "curl", ["readiness"]],
  [{ readiness: "/health", liveness: "/health" }, "/health", KUBELET, ["readiness", "liveness"]],
  [{ readiness: "/health?full", liveness: "/health" }, "/health?full", KUBELET, ["readiness"]],
  [{ liveness: "healthz" }, "/healthz", KUBELET, ["liveness"]],
  [{ readiness: "/" }, "/", KUBELET, ["readiness"]],
  [{ readiness: "/" }, "/", "curl", "request"],
  [{ readiness: "/" }, "/?page=2", "curl", "request"],
  [{ liveness: "/metrics" }, "/metrics", KUBELET, ["liveness"]],
  [{ liveness: "/metrics" }, "/metrics", "Prometheus", "metrics"],
  [{}, "/actuator/prometheus", "kubedrill-scraper", "metrics"],
  [{}, "/anything", KUBELET, "request"],
])("with probes %j, %s from %s is %j", (paths, url, userAgent, route) => {
  const probePaths = { startup: "", readiness: "", liveness: "", ...paths };
  expect(router({ probePaths, profile: {} })(url, userAgent)).toEqual(route);
});

test.each([
  ["/", "curl", "request"],
  ["/ready?full", KUBELET, ["readiness"]],
  ["/ready/", KUBELET, "not-found"],
  ["/live", KUBELET, "not-found"],
  ["/api/cart/1", "curl", "request"],
  ["/api", "curl", "not-found"],
  ["/metrics", "Prometheus", "not-found"],
  ["/metrics", "kubedrill-scraper", "metrics"],
])("with paths set, %s from %s is %j", (url, userAgent, route) => {
  const probePaths = { startup: "", readiness: "/ready", liveness: "/live" };
  expect(router({ probePaths, profile: { paths: ["/", "/ready", "/api/*"] } })(url, userAgent)).toEqual(
    route,
  );
});

test.each([
  ["GET / HTTP/1.1", "http"],
  ["PROPFIND /", "http"],
  ["PO", "http"],
  ["PR", undefined],
  ["PRI * HTTP/2.0", "grpc"],
  ["\x16", "https"],
])("a client that begins with %j speaks %s", (first, protocol) => {
  expect(protocolOf(Buffer.from(first))).toBe(protocol);
});

test.each([
  [{}, false, undefined],
  [{}, true, [0, 0]],
  [{ exitCode: 3 }, false, [0, 3]],
  [{ runTime: 50, exitCode: 42 }, true, [50, 42]],
  [{ crashAfter: 10 }, true, [10, 1]],
  [{ crashAfter: 10, exitCode: 139 }, false, [10, 139]],
  [{ crashAfter: 90, runTime: 50 }, true, [50, 0]],
  [{ hangAfter: 10 }, true, undefined],
])("profile %j, running to completion %s, ends %j", (profile, runsToCompletion, expected) => {
  const ending = plannedExitOf({ profile, runsToCompletion });
  expect(ending && [ending.afterMs, ending.exitCode]).toEqual(expected);
});
