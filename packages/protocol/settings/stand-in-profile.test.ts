import { expect, test } from "vitest";
import { parseProfile, settingsIn } from "./stand-in-profile.ts";

const profileOf = (env) => parseProfile(settingsIn(env));

test("reads each kind of setting from variables", () => {
  const env = {
    KUBEDRILL_CPU_PER_REQUEST: "0.5ms",
    KUBEDRILL_HANG_AFTER: "1m30s",
    KUBEDRILL_MEMORY: "1.5Mi",
    KUBEDRILL_CONCURRENCY: "4",
    KUBEDRILL_LISTENS: "53, 53/udp,9090/grpc",
    KUBEDRILL_PATHS: "/, /api/*",
    KUBEDRILL_READY: "false",
    KUBEDRILL_ON_SIGTERM: "ignore",
    KUBEDRILL_REQUEST_NEEDS: "db:5432, auth.shop/healthz?full",
  };
  expect(profileOf(env)).toEqual({
    cpuPerRequest: 0.5,
    hangAfter: 90_000,
    memory: 1_572_864,
    concurrency: 4,
    listens: [
      { number: 53, protocol: "tcp" },
      { number: 53, protocol: "udp" },
      { number: 9090, protocol: "grpc" },
    ],
    paths: ["/", "/api/*"],
    ready: false,
    onSigterm: "ignore",
    requestNeeds: [
      { service: "db", port: 5432 },
      { service: "auth.shop", port: 80, path: "/healthz?full" },
    ],
  });
});

test("passes over other variables, and those of a Service named like us", () => {
  const env = {
    LATENCY: "x",
    KUBEDRILL_SERVICE_HOST: "x",
    KUBEDRILL_APP_PORT_80_TCP: "x",
    KUBEDRILL_PORT: "x",
  };
  expect(profileOf(env)).toEqual({});
});

test.each([
  [
    "KUBEDRILL_STARTUP",
    "5",
    'KUBEDRILL_STARTUP must be a duration of at most 24h, such as 5ms or 1m30s, not "5"',
  ],
  ["KUBEDRILL_LATENCY", "25h", "at most 24h"],
  ["KUBEDRILL_MEMORY", "64m", "must be a quantity"],
  ["KUBEDRILL_LEAK", "-1Mi", "must be a quantity"],
  ["KUBEDRILL_CONCURRENCY", "0", "from 1 to"],
  ["KUBEDRILL_EXIT_CODE", "256", "from 0 to 255"],
  ["KUBEDRILL_BURN", "yes", "true or false"],
  ["KUBEDRILL_ON_SIGTERM", "wait", "one of drain, exit, ignore"],
  ["KUBEDRILL_LIVENESS_NEEDS", "http://db", "SERVICE[:PORT][/PATH]"],
  ["KUBEDRILL_LIVENESS_NEEDS", "db:70000", "SERVICE[:PORT][/PATH]"],
  ...["0", "65536", "http", "80/sctp", "80,80/grpc", "80,"].map((text) => [
    "KUBEDRILL_LISTENS",
    text,
    "different ports",
  ]),
  ...["ready", "/a?b", "/*/b", "/a /b"].map((text) => ["KUBEDRILL_PATHS", text, "each starting with /"]),
  ["KUBEDRILL_LATENCEY", "1s", "KUBEDRILL_LATENCEY is not a setting"],
])("refuses %s=%s", (variable, value, message) => {
  expect(() => profileOf({ [variable]: value })).toThrow(message);
});
