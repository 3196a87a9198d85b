import { describe, expect, test } from "vitest";
import { aRecordedPod, aTimeline } from "#record/timeline.fixtures";
import { planRoutes } from "./analysis/routes.ts";
import { aWorkloadSubject, aService, aWorkload } from "./check.fixtures.ts";
import { parsePathFlag } from "./model/path-flag.ts";
import { batchesOf, isPassive, nextRound } from "./runner/grouping.ts";
import { isOutOfTime } from "./runner/deadline.ts";
import { whyNotAtRest } from "./runner/settling.ts";

describe("where load goes", () => {
  function plan(ports, { container, spec, flag, all } = {}) {
    const services = ports ? [aService(ports, spec)] : [];
    const found = planRoutes(aWorkload({ container, services }), flag && parsePathFlag(flag));
    return (
      found.routes
        ?.filter(({ isLastResort }) => all || !isLastResort)
        .map(({ service = "(added)", port, path, request: { protocol, tls } }) =>
          [`${service}:${port}${path}`, protocol !== "http" && protocol, tls && "tls"]
            .filter(Boolean)
            .join(" "),
        ) ?? found.type
    );
  }
  const probed = { readinessProbe: { httpGet: { port: 80, path: "/ok" } } };
  const METRICS = { port: 9090, name: "metrics" };

  test.each([
    ["past a metrics port", [METRICS, { port: 80 }], { container: probed }, ["web:80/", "web:80/ok"]],
    ["never to a metrics port", [METRICS], {}, "none"],
    [
      "nor to one that only the container names so",
      [{ port: 80, targetPort: 9797 }],
      { container: { ports: [{ name: "http-metrics", containerPort: 9797 }] } },
      "none",
    ],
    ["nowhere for a worker", undefined, { container: probed }, "none"],
    [
      "nor for one with a port for its probes",
      undefined,
      { container: { ...probed, ports: [{ containerPort: 80 }] } },
      "none",
    ],
    [
      "not to a server that lost its Service",
      undefined,
      { container: { ...probed, ports: [{ name: "http", containerPort: 80 }] } },
      "unloaded",
    ],
    [
      "nor to a port that nothing probes",
      undefined,
      { container: { ports: [{ containerPort: 80 }] } },
      "unloaded",
    ],
    [
      "in gRPC, by its probe",
      [{ port: 80, name: "http" }],
      { container: { readinessProbe: { grpc: { port: 80 } } } },
      ["web:80 grpc"],
    ],
    [
      "in gRPC, by appProtocol",
      [{ port: 80, name: "http", appProtocol: "grpc" }],
      {},
      ["web:80 grpc", "web:80 grpc tls"],
    ],
    [
      "in HTTP/2, by appProtocol",
      [{ port: 80, appProtocol: "kubernetes.io/h2c" }],
      {},
      ["web:80/ h2", "web:80 grpc"],
    ],
    ["in HTTP/1.1 for gRPC-Web", [{ port: 80, name: "grpc-web" }], {}, ["web:80/"]],
    ["with TLS, by its name", [{ port: 80, name: "https" }], {}, ["web:80/ tls", "web:80 grpc tls"]],
    [
      "to a gRPC method",
      [{ port: 80, name: "grpc" }],
      { flag: "web=/shop.Cart/Get" },
      ["web:80/shop.Cart/Get grpc"],
    ],
    [
      "as connections, to a database",
      [{ port: 7000, name: "tcp-gossip" }, { port: 6379 }],
      {},
      ["web:6379 tcp", "web:7000 tcp"],
    ],
    [
      "never as connections beside a port for requests",
      [{ port: 6379 }, { port: 80, name: "http" }],
      { all: true },
      ["web:80/"],
    ],
    [
      "in each protocol in turn, if nothing tells",
      [{ port: 80 }],
      { all: true },
      ["web:80/", "web:80 grpc", "web:80 tcp"],
    ],
    [
      "in HTTP, though its appProtocol is tcp",
      [{ port: 80, name: "http", appProtocol: "tcp" }],
      {},
      ["web:80/"],
    ],
    [
      "at last in plain HTTP, to a port called https",
      [{ port: 80, name: "https" }],
      { all: true },
      ["web:80/ tls", "web:80 grpc tls", "web:80/"],
    ],
    ["not to UDP", [{ port: 80, protocol: "UDP" }], {}, "unloaded"],
    [
      "not to a hostPort",
      undefined,
      { container: { ports: [{ containerPort: 80, hostPort: 80 }] } },
      "unloaded",
    ],
    [
      "through an added Service, if its own is headless",
      [{ port: 80 }],
      { spec: { clusterIP: "None" } },
      ["(added):80/"],
    ],
    ["first to a path for all", [{ port: 80 }], { flag: "/cart" }, ["web:80/cart", "web:80/"]],
    ["only to a path of its own", [{ port: 80 }], { flag: "web=/cart" }, ["web:80/cart"]],
    [
      "to any port that is named",
      [{ port: 80 }, { port: 6379, targetPort: 7000 }],
      { flag: "web=:7000/x" },
      ["web:6379/x"],
    ],
    ["to a named port with no Service", undefined, { flag: "web=:8080/" }, ["(added):8080/"]],
  ])("%s", (_, ports, more, wanted) => expect(plan(ports, more)).toEqual(wanted));

  test.each(["cart", "web=", ":0/x", ":70000/x", "/a b", "http://web/cart"])(
    "--path %s is refused",
    (text) => {
      expect(() => parsePathFlag(text)).toThrow("[NAME=][:PORT]/PATH");
    },
  );

  test("a path may hold an equals sign", () => {
    expect(parsePathFlag("/find?q=tea")).toEqual({ path: "/find?q=tea" });
  });
});

const usage = [{ atMs: 0 }];
const container = (name, node, container, states = { 0: "ready" }) => ({
  ...aRecordedPod(name, node, states, { usage, ...container }),
  workload: `default/deployment/${name}`,
});

describe("which go together", () => {
  const subjects = ["a", "b", "calls", "far"].map((name) => aWorkloadSubject({ name }));
  const pods = [
    container("a", "n1"),
    container("b", "n2"),
    container("calls", "n2", { profile: { requestNeeds: "a" } }),
    container("far", "n2", { profile: { requestNeeds: "calls" } }),
  ];
  const timeline = aTimeline({ nodes: [{ name: "n1" }, { name: "n2" }], pods });
  const names = (list) => list.map(({ name }) => name).join();

  test("not one that calls another, even through a third", () => {
    expect(batchesOf(timeline, subjects, 8).map(names)).toEqual(["a,b", "calls", "far"]);
  });

  test("not a real program and its namespace, two that share a Service, or too many whose requests cost", () => {
    const [a, b] = subjects;
    const real = aTimeline({ pods: [container("a", "n1", { program: "own" }), container("b", "n2")] });
    const twin = aWorkloadSubject({ name: "b", services: a.workload.services });
    for (const batches of [
      batchesOf(real, [a, b], 8),
      batchesOf(timeline, [a, twin], 8),
      batchesOf(real, [a, { ...b, id: a.id, namespace: "other" }], 1),
    ])
      expect(batches.map(names)).toEqual(["a", "b"]);
    expect(batchesOf(timeline, [a, b], 1).map(names)).toEqual(["a,b"]);
    expect(batchesOf(real, [a, { ...b, namespace: "other" }], 8).map(names)).toEqual(["a,b"]);
  });

  test("a node is chosen for all that have most of their pods on it", () => {
    const { node, affected } = nextRound(timeline, subjects);
    expect([node, names(affected)]).toEqual(["n2", "b,calls,far"]);
  });
});

describe("how long a workload is waited for", () => {
  const starting = { 0: "starting" };
  const crashes = (count) =>
    Array.from({ length: count }, (_, at) => ({ atMs: 1000 * (at + 1), exitCode: 1 }));
  const host = [{ fromMs: 0, toMs: 15_000, delayMs: 12_000, stallMs: 0 }];

  test.each([
    ["a stand-in that should be up", 15, [container("web", "n1", {}, starting)], {}, true],
    ["the same on a busy host", 15, [container("web", "n1", {}, starting)], { host }, false],
    [
      "a stand-in that takes longer to start",
      15,
      [container("web", "n1", { profile: { startup: "20s" } }, starting)],
      {},
      false,
    ],
    ["a real program", 15, [container("web", "n1", { program: "own" }, starting)], {}, false],
    ["a real program, much later", 60, [container("web", "n1", { program: "own" }, starting)], {}, true],
    [
      "one that keeps crashing",
      15,
      [container("web", "n1", { program: "own", exits: crashes(3) }, starting)],
      {},
      true,
    ],
    [
      "the same, while another still starts",
      15,
      [
        container("web", "n1", { program: "own", exits: crashes(3) }, starting),
        container("db", "n1", {}, starting),
      ],
      {},
      false,
    ],
  ])("%s", (_, second, pods, more, wanted) => {
    expect(isOutOfTime(aTimeline({ pods, ...more }), aWorkload(), 0, second * 1000)).toBe(wanted);
  });

  test.each([
    ["another whose pods come and go", "Killing", "default/job/migrate", false],
    ["another whose pods keep being evicted", "Evicted", "default/deployment/db", true],
    ["a CronJob", "Killing", "default/job/report-29979540", true],
  ])("one that keeps crashing, beside %s", (_, reason, workload, wanted) => {
    const others = [4, 8, 12].map((second) => ({
      ...container("db", "n1", {}, { [second]: "ready", [second + 2]: "succeeded" }),
      id: `default/pod/db-${second}`,
      workload,
    }));
    const events = others.map(({ id, states }) => ({ about: id, reason, atMs: states[1].atMs }));
    const pods = [container("web", "n1", { program: "own", exits: crashes(3) }, starting), ...others];
    expect(isOutOfTime({ ...aTimeline({ pods }), events }, aWorkload(), 0, 15_000)).toBe(wanted);
  });
});

describe("when pods are at rest", () => {
  const LEAVING = { 0: "ready", 10: "terminating" };
  const BACK = { 0: "ready", 5: "unready", 10: "ready" };
  const passive = { isPassive: true };
  test.each([
    ["not while one terminates", LEAVING, 20, {}, false],
    ["nor while routes may lead to a passive one", LEAVING, 11, passive, false],
    ["but once they cannot", LEAVING, 11.3, passive, true],
    ["even if it has just ended", { ...LEAVING, 15: "gone" }, 15, passive, true],
    ["which another's siblings might notice", { ...LEAVING, 15: "gone" }, 15, {}, false],
    ["not while a new one may lack routes", BACK, 10.5, passive, false],
    ["unless the caller waits for those", BACK, 10.5, { ...passive, ignoresNewRoutes: true }, true],
    [
      "and no old route is left",
      { 0: "ready", 9.9: "starting", 10: "ready" },
      10.5,
      { ...passive, ignoresNewRoutes: true },
      false,
    ],
    ["and it cannot crash just then", BACK, 10.5, { ignoresNewRoutes: true }, false],
  ])("%s", (_, states, second, options, wanted) => {
    const pods = [container("web", "n1", {}, states)];
    expect(whyNotAtRest(aTimeline({ pods }), pods, second * 1000, options) === undefined).toBe(wanted);
  });

  test.each([
    [{ profile: { startup: "1s", latency: "2s" } }, true],
    [{ profile: { onSigterm: "ignore" } }, false],
    [{ profile: { leak: "1Mi" } }, false],
    [{ profile: { requestNeeds: "db" } }, false],
    [{ program: "own" }, false],
  ])("a workload that runs %j is passive: %s", (program, wanted) => {
    expect(isPassive(aTimeline({ pods: [container("web", "n1", program)] }), aWorkload())).toBe(wanted);
  });
});
