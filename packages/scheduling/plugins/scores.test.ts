import { expect, test } from "vitest";
import { HOST, near, node, pod, PREFERRED, selecting, spread, stateOf, ZONE } from "../cluster.fixtures.ts";
import { podInfoOf } from "../state/pod-info.ts";
import { SCORERS } from "./profile.ts";

const two = [node("a"), node("b")];
const zoned = [node("a", { zone: "1" }), node("b", { zone: "1" }), node("c", { zone: "2" })];
const web = (name, on) => pod(name, { on, app: "web" });
const soft = (...keys) => keys.map((key) => ({ key, effect: "PreferNoSchedule" }));
const prefer = (weight, key, value) => ({
  weight,
  preference: { matchExpressions: [{ key, operator: "In", values: [value] }] },
});
const siblings = { siblingSelector: () => ({ matchLabels: { app: "web" } }) };
const anyway = (key) => ({
  topologySpreadConstraints: [spread("web", key, { whenUnsatisfiable: "ScheduleAnyway" })],
});

// prettier-ignore
const cases = [
  // a: CPU 25% free and memory 50%; b: 75% and 75%.
  ["NodeResourcesFit", "the share left", { requests: { cpu: "500m", memory: "1Gi" } }, { nodes: two, pods: [pod("p", { on: "a", requests: { cpu: "1", memory: "1Gi" } })] }, [37, 75]],
  ["NodeResourcesFit", "100m and 200Mi for a pod without requests", {}, { nodes: two, pods: [pod("p", { on: "a" })] }, [90, 95]],
  ["NodeResourcesBalancedAllocation", "even use", { cpu: "1" }, { nodes: two, pods: [pod("p", { on: "a", requests: { memory: "2Gi" } })] }, [100, 75]],
  ["NodeResourcesBalancedAllocation", "nothing for a pod without requests", {}, { nodes: two }, undefined],
  ["TaintToleration", "untolerated soft taints", { tolerations: [{ key: "z", operator: "Exists" }] }, { nodes: [node("a", { taints: soft("x", "y") }), node("b", { taints: soft("x") }), node("c", { taints: soft("z") })] }, [0, 50, 100]],
  ["NodeAffinity", "summed weights", { affinity: { nodeAffinity: { [PREFERRED]: [prefer(10, ZONE, "1"), prefer(30, HOST, "a")] } } }, { nodes: zoned }, [100, 25, 0]],
  ["InterPodAffinity", "a liked zone and a disliked node", { affinity: { podAffinity: { [PREFERRED]: [{ weight: 10, podAffinityTerm: selecting("web", ZONE) }] }, podAntiAffinity: { [PREFERRED]: [{ weight: 5, podAffinityTerm: selecting("web", HOST) }] } } }, { nodes: zoned, pods: [web("p", "a")] }, [50, 100, 0]],
  ["InterPodAffinity", "what a placed pod requires", { app: "web" }, { nodes: two, pods: [pod("p", { on: "b", affinity: near(selecting("web", HOST)) })] }, [0, 100]],
  // Crowding: a = ln 5 + 2 + ln 4 + 4 = 9, b = 7 and c = 6; each scores (9 + 6 - own) / 9.
  ["PodTopologySpread", "its built-in defaults", { app: "web" }, { nodes: zoned, pods: [web("p", "a")], lookups: siblings }, [66, 88, 100]],
  ["PodTopologySpread", "its defaults without zones", { app: "web" }, { nodes: two, pods: [web("p", "a")], lookups: siblings }, [66, 100]],
  ["PodTopologySpread", "nothing for a pod without siblings", { app: "web" }, { nodes: two, pods: [web("p", "a")] }, undefined],
  ["PodTopologySpread", "a stated rule, with 0 for a node that lacks its label", anyway(ZONE), { nodes: [...zoned, node("d")], pods: [web("p", "a"), web("q", "b"), web("r", "c")] }, [33, 33, 100, 0]],
  // Half of the nodes hold it, so 500 MiB count: (500 - 23) / (1000 - 23).
  ["ImageLocality", "size and rarity", {}, { nodes: [node("a", { images: [{ names: ["app:1"], sizeBytes: 1000 * 2 ** 20 }] }), node("b")] }, [48, 0]],
];

test.each(cases)("%s scores by %s", (plugin, _, incoming, cluster, want) => {
  const state = stateOf(cluster);
  const nodes = cluster.nodes.map(({ metadata }) => state.node(metadata.name));
  const { score } = SCORERS.find(({ name }) => name === plugin);
  expect(score(podInfoOf(pod("new", incoming)), nodes, state)).toEqual(want);
});
