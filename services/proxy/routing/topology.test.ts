import { expect, test } from "vitest";
import { anEndpoint, aService, aSlice } from "../services.fixtures.ts";
import { routesOf } from "./routes.ts";
import { clusterBackends, localBackends } from "./topology.ts";

const READY = { ready: true };
const UNREADY = { ready: false, serving: false };
const DRAINING = { ready: false, serving: true, terminating: true };
const zone = (name) => ({ hints: { forZones: [{ name }] } });
const nodeAndZone = (node, name) => ({ hints: { forNodes: [{ name: node }], forZones: [{ name }] } });

const routeOf = (endpoints) =>
  routesOf(aService("web"), [
    aSlice(
      "web",
      endpoints.map(([conditions, rest], n) => anEndpoint(n + 1, conditions, rest)),
    ),
  ])[0];
const podsIn = (backends) => backends.map(({ pod }) => pod).join(" ");

test.each([
  [
    "its zone's pods",
    [
      [READY, zone("a")],
      [READY, zone("b")],
      [READY, zone("a")],
    ],
    "pod-1 pod-3",
  ],
  [
    "all pods if its zone has none",
    [
      [READY, zone("b")],
      [READY, zone("c")],
    ],
    "pod-1 pod-2",
  ],
  ["all pods if one has no hint", [[READY, zone("a")], [READY]], "pod-1 pod-2"],
  [
    "its zone's pods though an unready one has no hint",
    [[READY, zone("a")], [UNREADY], [READY, zone("b")]],
    "pod-1",
  ],
  [
    "another zone's ready pod before its own terminating one",
    [
      [DRAINING, zone("a")],
      [READY, zone("b")],
    ],
    "pod-2",
  ],
  [
    "terminating pods of any zone if none is ready",
    [
      [DRAINING, zone("a")],
      [DRAINING, zone("b")],
    ],
    "pod-1 pod-2",
  ],
  [
    "its own pod before its zone's",
    [
      [READY, nodeAndZone("node-1", "a")],
      [READY, nodeAndZone("node-2", "a")],
    ],
    "pod-1",
  ],
  [
    "its zone's pods if it has none",
    [
      [READY, nodeAndZone("x", "b")],
      [READY, nodeAndZone("y", "a")],
    ],
    "pod-2",
  ],
])("a node in zone a uses %s", (_, endpoints, want) => {
  expect(podsIn(clusterBackends(routeOf(endpoints), { name: "node-1", zone: "a" }))).toBe(want);
});

test("a node with no zone uses all pods", () => {
  const route = routeOf([
    [READY, zone("a")],
    [READY, zone("b")],
  ]);
  expect(podsIn(clusterBackends(route, { name: "node-1" }))).toBe("pod-1 pod-2");
});

test.each([
  ["ready pod only", [[READY], [DRAINING, { nodeName: "node-1" }], [READY]], "pod-1"],
  ["terminating pod, though another node has a ready one", [[DRAINING], [READY]], "pod-1"],
  ["nothing if its pod is unready", [[UNREADY], [READY]], ""],
])("under the Local policy a node uses its %s", (_, endpoints, want) => {
  expect(podsIn(localBackends(routeOf(endpoints), "node-1"))).toBe(want);
});
