import { expect, test } from "vitest";
import {
  awayFrom,
  container,
  HOST,
  near,
  node,
  pod,
  REQUIRED,
  selecting,
  spread,
  stateOf,
  ZONE,
} from "../cluster.fixtures.ts";
import { PodFilters } from "../pod-filters.ts";
import { nodeInfoOf } from "../state/node-info.ts";
import { podInfoOf } from "../state/pod-info.ts";

const FITS = "fits";
const CPU = "Insufficient cpu";
const SELECTOR = "node(s) didn't match Pod's node affinity/selector";
const PORTS = "node(s) didn't have free ports for the requested pod ports";
const SKEW = "node(s) didn't match pod topology spread constraints";
const AFFINITY = "node(s) didn't match pod affinity rules";
const ANTI = "node(s) didn't match pod anti-affinity rules";
const TAINT = "node(s) had untolerated taint(s)";

const one = [node("a")];
const zoned = [node("a", { zone: "1" }), node("b", { zone: "1" }), node("c", { zone: "2" })];
const taints = (effect) => [{ key: "team", value: "x", effect }];
const hostPort = (more = {}) => [{ containerPort: 80, hostPort: 80, ...more }];
const sidecar = (cpu) => container({ cpu }, { restartPolicy: "Always" });
const web = (name, on, more = {}) => pod(name, { on, app: "web", ...more });
const spreadByZone = (more = {}) => ({ app: "web", topologySpreadConstraints: [spread("web", ZONE, more)] });
const resizing = (reason) =>
  pod("p", {
    on: "a",
    cpu: reason ? "64" : "100m",
    metadata: { generation: 2 },
    status: {
      containerStatuses: [{ name: "app", resources: { requests: { cpu: "1" } } }],
      conditions: reason && [{ type: "PodResizePending", status: "True", reason }],
    },
  });

// prettier-ignore
const cases = [
  ["a cordon", {}, { nodes: [node("a", { unschedulable: true })] }, ["node(s) were unschedulable"]],
  ["a tolerated cordon", { tolerations: [{ operator: "Exists" }] }, { nodes: [node("a", { unschedulable: true })] }, [FITS]],
  ["a node name", { on: "b" }, { nodes: [node("a"), node("b")] }, ["node(s) didn't match the requested node name", FITS]],
  ["taints", {}, { nodes: ["NoSchedule", "NoExecute", "PreferNoSchedule"].map((effect, i) => node(`n${i}`, { taints: taints(effect) })) }, [TAINT, TAINT, FITS]],
  ["a tolerated taint", { tolerations: [{ key: "team", value: "x" }] }, { nodes: [node("a", { taints: taints("NoSchedule") })] }, [FITS]],
  ["a node selector", { nodeSelector: { [ZONE]: "2" } }, { nodes: zoned }, [SELECTOR, SELECTOR, FITS]],
  ["node affinity", { affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: "Lt", values: ["2"] }] }] } } } }, { nodes: zoned }, [FITS, FITS, SELECTOR]],

  ["a host port in use", { ports: hostPort({ hostIP: "10.0.0.1" }) }, { nodes: one, pods: [pod("p", { on: "a", ports: hostPort() })] }, [PORTS]],
  ["a host port on another protocol", { ports: hostPort({ protocol: "UDP" }) }, { nodes: one, pods: [pod("p", { on: "a", ports: hostPort() })] }, [FITS]],
  ["a host port on another address", { ports: hostPort({ hostIP: "10.0.0.1" }) }, { nodes: one, pods: [pod("p", { on: "a", ports: hostPort({ hostIP: "10.0.0.2" }) })] }, [FITS]],

  ["an exact fit", { cpu: "500m" }, { nodes: one, pods: [pod("p", { on: "a", cpu: "1500m" })] }, [FITS]],
  ["one millicore short", { cpu: "501m" }, { nodes: one, pods: [pod("p", { on: "a", cpu: "1500m" })] }, [CPU]],
  ["no request on an overcommitted node", {}, { nodes: one, pods: [pod("p", { on: "a", cpu: "3" })] }, [FITS]],
  ["the pod count", {}, { nodes: [node("a", { room: { pods: "1" } })], pods: [pod("p", { on: "a" })] }, ["Too many pods"]],
  ["an init container, which runs alone", { cpu: "1", initContainers: [container({ cpu: "2" })] }, { nodes: one }, [FITS]],
  ["an init container after a sidecar", { initContainers: [sidecar("1m"), container({ cpu: "2" })] }, { nodes: one }, [CPU]],
  ["a sidecar", { cpu: "2", initContainers: [sidecar("1m")] }, { nodes: one }, [CPU]],
  ["overhead", { cpu: "2", overhead: { cpu: "1m" } }, { nodes: one }, [CPU]],
  ["a pod-level request", { cpu: "1", resources: { requests: { cpu: "3" } } }, { nodes: one }, [CPU]],
  ["an extended resource", { requests: { "x.io/gpu": "1" } }, { nodes: [node("a"), node("b", { room: { "x.io/gpu": "1" } })] }, ["Insufficient x.io/gpu", FITS]],
  ["a pod still shrinking", { cpu: "1500m" }, { nodes: one, pods: [resizing()] }, [CPU]],
  ["a pod whose growth is infeasible", { cpu: "1" }, { nodes: one, pods: [resizing("Infeasible")] }, [FITS]],
  ["a pod whose growth is deferred", { cpu: "1" }, { nodes: one, pods: [resizing("Deferred")] }, [CPU]],

  ["spread over zones", spreadByZone(), { nodes: zoned, pods: [web("p", "a")] }, [SKEW, SKEW, FITS]],
  ["a larger maxSkew", spreadByZone({ maxSkew: 2 }), { nodes: zoned, pods: [web("p", "a")] }, [FITS, FITS, FITS]],
  ["spread that does not select its own pod", { ...spreadByZone(), app: "db" }, { nodes: zoned, pods: [web("p", "a")] }, [FITS, FITS, FITS]],
  ["spread past other namespaces and leaving pods", spreadByZone(), { nodes: zoned, pods: [web("p", "a", { metadata: { namespace: "x" } }), web("q", "a", { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } })] }, [FITS, FITS, FITS]],
  ["spread within the nodes that the pod selects", { ...spreadByZone(), nodeSelector: { [ZONE]: "1" } }, { nodes: zoned, pods: [web("p", "a")] }, [FITS, FITS, SELECTOR]],
  ["spread that counts a tainted zone", spreadByZone(), { nodes: [zoned[0], node("c", { zone: "2", taints: taints("NoSchedule") })], pods: [web("p", "a")] }, [SKEW, TAINT]],
  ["spread that honours taints", spreadByZone({ nodeTaintsPolicy: "Honor" }), { nodes: [zoned[0], node("c", { zone: "2", taints: taints("NoSchedule") })], pods: [web("p", "a")] }, [FITS, TAINT]],
  ["spread within one revision", { ...spreadByZone({ matchLabelKeys: ["rev"] }), metadata: { labels: { app: "web", rev: "2" } } }, { nodes: zoned, pods: [web("p", "a"), pod("q", { on: "c", metadata: { labels: { app: "web", rev: "2" } } })] }, [FITS, FITS, SKEW]],

  ["affinity to a zone's pod", { affinity: near(selecting("web", ZONE)) }, { nodes: zoned, pods: [web("p", "a")] }, [FITS, FITS, AFFINITY]],
  ["affinity to nobody", { affinity: near(selecting("web", ZONE)) }, { nodes: zoned }, [AFFINITY, AFFINITY, AFFINITY]],
  ["the first of a group drawn to itself", { app: "web", affinity: near(selecting("web", ZONE)) }, { nodes: [zoned[0], node("d")] }, [FITS, AFFINITY]],
  ["two affinity terms met by different pods", { affinity: near(selecting("web", HOST), selecting("db", HOST)) }, { nodes: one, pods: [web("p", "a"), pod("q", { on: "a", app: "db" })] }, [AFFINITY]],
  ["anti-affinity", { affinity: awayFrom(selecting("web", HOST)) }, { nodes: zoned, pods: [web("p", "a"), web("q", "b", { metadata: { namespace: "x" } })] }, [ANTI, FITS, FITS]],
  ["anti-affinity by namespace label", { affinity: awayFrom(selecting("web", HOST, { namespaceSelector: { matchLabels: { name: "x" } } })) }, { nodes: zoned, pods: [web("p", "a"), web("q", "b", { metadata: { namespace: "x" } })], lookups: { namespaceLabels: (name) => ({ name }) } }, [FITS, ANTI, FITS]],
  ["a placed pod's anti-affinity", { app: "web" }, { nodes: zoned, pods: [pod("p", { on: "c", affinity: awayFrom(selecting("web", ZONE)) })] }, [FITS, FITS, "node(s) didn't satisfy existing pods anti-affinity rules"]],

  ["room promised to an equal", { cpu: "1" }, { nodes: one, nominatedPods: [pod("p", { cpu: "2", status: { nominatedNodeName: "a" } })] }, [CPU]],
  ["room promised to a lesser pod", { cpu: "1", priority: 1 }, { nodes: one, nominatedPods: [pod("p", { cpu: "2", status: { nominatedNodeName: "a" } })] }, [FITS]],
  ["affinity to a mere nominee", { affinity: near(selecting("web", HOST)) }, { nodes: one, nominatedPods: [pod("p", { app: "web", status: { nominatedNodeName: "a" } })] }, [AFFINITY]],
];

test.each(cases)("filters by %s", (_, incoming, cluster, want) => {
  const state = stateOf(cluster);
  const filters = new PodFilters(podInfoOf(pod("new", incoming)), state);
  const refusals = cluster.nodes.map(({ metadata }) => filters.check(state.node(metadata.name)));
  expect(refusals.map((refusal) => refusal?.reasons.join(", ") ?? FITS)).toEqual(want);
});

test("tells whether a node that does not exist yet would do", () => {
  const state = stateOf({ nodes: zoned, pods: [web("p", "a")] });
  const filters = new PodFilters(podInfoOf(pod("new", { cpu: "3", ...spreadByZone() })), state);
  const verdictOn = (options) => filters.check(nodeInfoOf(node("fresh", options)))?.reasons[0];
  expect(verdictOn({ zone: "2" })).toBe(CPU);
  expect(verdictOn({ zone: "1", room: { cpu: "4" } })).toBe(SKEW);
  expect(verdictOn({ zone: "2", room: { cpu: "4" } })).toBeUndefined();
});

test("a nominated pod's anti-affinity counts even where no other pod has any", () => {
  const nominated = pod("n", {
    affinity: awayFrom(selecting("web", HOST)),
    status: { nominatedNodeName: "a" },
  });
  const state = stateOf({ nodes: [node("a")], nominatedPods: [nominated] });
  const refusal = new PodFilters(podInfoOf(pod("new", { app: "web" })), state).check(state.node("a"));
  expect(refusal?.plugin).toBe("InterPodAffinity");
});
