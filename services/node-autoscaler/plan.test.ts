import { describe, expect, test } from "vitest";
import { Moment } from "#base/time";
import { DEFAULT_SHAPE } from "#protocol/settings/cluster-config";
import { poolNode } from "#protocol/settings/node-pools";
import {
  awayFrom,
  container,
  HOST,
  pod,
  selecting,
  spread,
  stateOf,
  ZONE,
} from "#scheduling/cluster.fixtures";
import { CANDIDATE_TAINT, DELETION_TAINT, NO_HISTORY } from "./observation.ts";
import { plan } from "./plan.ts";
import { templateNode } from "./cluster-snapshot.ts";

const START_MS = Date.parse("2030-01-01T00:00:00Z");
const BEFORE = "2029-12-31T23:50:00Z";
const at = (seconds) => new Moment(START_MS + seconds * 1000);
const SETTINGS = {
  utilizationThreshold: 0.5,
  unneededMs: 600_000,
  delayAfterAddMs: 600_000,
  skipNodesWithLocalStorage: true,
  skipNodesWithSystemPods: true,
};

const pool = (name, { min = 0, max = 10, zones = ["a"], ...shape } = {}) => ({
  name,
  min,
  max,
  zones,
  shape: { ...DEFAULT_SHAPE, ...shape },
});

/** `ready: undefined` would be the default, so a machine with no Node is `registered: false`. */
function machine(
  name,
  of = pool("p"),
  { zone = "a", ready = "True", registered = true, taints, annotations } = {},
) {
  const config = poolNode(of, name, 1, zone);
  const { metadata, spec, status } = templateNode(config);
  const node = {
    metadata: { ...metadata, annotations, creationTimestamp: BEFORE },
    spec: taints ? { taints } : spec,
    status: { ...status, conditions: [{ type: "Ready", status: ready }] },
  };
  return { config, node: registered && node };
}

const owner = (kind) => ({ ownerReferences: [{ kind, name: "owner", uid: "owner", controller: true }] });
const annotated = (name, value) => ({ annotations: { [`cluster-autoscaler.kubernetes.io/${name}`]: value } });
const replica = (name, { metadata, ...options }) =>
  pod(name, { ...options, metadata: { ...owner("ReplicaSet"), creationTimestamp: BEFORE, ...metadata } });
const UNSCHEDULABLE = { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] };
const pending = (count, options) =>
  Array.from({ length: count }, (_, n) =>
    replica(`pending-${n}`, { app: "web", status: UNSCHEDULABLE, ...options }),
  );

const observe = ({ machines = [], budgets = [], ...rest }) => ({
  settings: SETTINGS,
  pools: [pool("p")],
  members: machines.map(({ config }) => ({ node: config })),
  nodes: machines.flatMap(({ node }) => node || []),
  pods: [],
  daemonSets: [],
  lookups: stateOf({ lookups: { budgets: () => budgets } }).lookups,
  leaving: new Map(),
  ...rest,
});

const words = (action) =>
  ({
    "scale-up": () => `add ${action.pool.name}: ${action.zones.join(" ")}`,
    "scale-down": () => `remove ${action.node.metadata.name}`,
    abandon: () => `abandon ${action.name}`,
    "delete-node": () => `delete ${action.node.metadata.name}`,
    taint: () => `${action.on ? "taint" : "untaint"} ${action.node.metadata.name} ${action.key}`,
    event: () => action.note.message,
  })[action.type]();

/** Runs a scan for each step, which is a time in seconds and the cluster at that time. Returns the last decision. */
function scans(...steps) {
  let decision = { history: NO_HISTORY };
  for (const [seconds, cluster] of steps) decision = plan(observe(cluster), decision.history, at(seconds));
  return { ...decision, said: decision.actions.map(words) };
}

describe("scale-up", () => {
  const refused = (why) => [`pod didn't trigger scale-up: ${why}`];
  const gpu = { key: "gpu", value: "yes", effect: "NoSchedule" };
  const daemonSet = {
    metadata: { uid: "ds", namespace: "default" },
    spec: { template: { spec: { containers: [container({ cpu: "500m" })] } } },
  };
  const zoned = [pool("p", { zones: ["a", "b", "c"] })];

  test.each([
    ["packs pods onto as few nodes as hold them", { pods: pending(5, { cpu: "1" }) }, ["add p: a a a"]],
    [
      "leaves room for DaemonSets",
      { pods: pending(2, { cpu: "1" }), daemonSets: [daemonSet] },
      ["add p: a a"],
    ],
    [
      "stops at the maximum",
      { pods: pending(9, { cpu: "2" }), pools: [pool("p", { max: 2 })] },
      ["add p: a a"],
    ],
    [
      "honours anti-affinity",
      { pods: pending(3, { affinity: awayFrom(selecting("web", HOST)) }) },
      ["add p: a a a"],
    ],
    ["balances zones", { pods: pending(4, { cpu: "2" }), pools: zoned }, ["add p: a b c a"]],
    [
      "picks the zone that a pod needs",
      { pods: pending(1, { nodeSelector: { [ZONE]: "c" } }), pools: zoned },
      ["add p: c"],
    ],
    [
      "picks the zone that a spread needs",
      {
        pools: zoned,
        machines: [
          machine("p-1"),
          machine("p-2", pool("p"), { zone: "b" }),
          machine("p-3", pool("p"), { zone: "c" }),
        ],
        pods: [
          replica("one", { on: "p-1", app: "web", cpu: "2" }),
          replica("two", { on: "p-2", app: "web", cpu: "2" }),
          replica("other", { on: "p-3", cpu: "2" }),
          ...pending(1, { cpu: "1", topologySpreadConstraints: [spread("web", ZONE)] }),
        ],
      },
      ["add p: c"],
    ],
    [
      "picks the pool that wastes least",
      { pods: pending(1, { cpu: "1" }), pools: [pool("big", { cpuMillis: 8000 }), pool("p")] },
      ["add p: a"],
    ],
    [
      "counts a node that is on its way",
      { pods: pending(2, { cpu: "1" }), machines: [machine("p-1", pool("p"), { registered: false })] },
      [],
    ],
    ["ignores expendable pods", { pods: pending(1, { priority: -11 }) }, []],
    ["serves pods at the cutoff", { pods: pending(1, { priority: -10 }) }, ["add p: a"]],
    ["ignores pods that the scheduler has not refused", { pods: pending(1, { status: {} }) }, []],
    [
      "ignores pods that wait for a preemption",
      { pods: pending(1, { status: { ...UNSCHEDULABLE, nominatedNodeName: "x" } }) },
      [],
    ],
    [
      "waits while all pods are new",
      { pods: pending(1, { metadata: { creationTimestamp: at(-1).timestamp } }) },
      [],
    ],
    [
      "honours a pod's own delay",
      { pods: pending(1, { metadata: annotated("pod-scale-up-delay", "11m") }) },
      [],
    ],
    ["says that a pod is too big", { pods: pending(1, { cpu: "3" }) }, refused("1 Insufficient cpu")],
    [
      "says that a pool is tainted",
      { pods: pending(1), pools: [pool("p", { taints: [gpu] })] },
      refused("1 node(s) had untolerated taint(s)"),
    ],
    [
      "says that a pool is full",
      {
        pools: [pool("p", { max: 1 })],
        machines: [machine("p-1")],
        pods: [replica("r", { on: "p-1", cpu: "2" }), ...pending(1, { cpu: "1" })],
      },
      refused("1 max node group size reached"),
    ],
    [
      "halts when most nodes are down",
      {
        pods: pending(1, { cpu: "3" }),
        machines: [1, 2, 3, 4].map((n) => machine(`p-${n}`, pool("p"), { ready: "Unknown" })),
      },
      ["Cluster is unhealthy"],
    ],
  ])("%s", (_, cluster, want) => expect(scans([0, cluster]).said).toEqual(want));

  test("gives up a node that never comes, and avoids its zone for five minutes", () => {
    const cluster = { pools: zoned, pods: pending(1, { cpu: "1" }) };
    const stuck = { ...cluster, machines: [machine("p-1", pool("p"), { registered: false })] };
    expect(scans([0, stuck], [899, stuck]).said).toEqual([]);
    expect(scans([0, stuck], [900, stuck]).said).toContain("abandon p-1");
    expect(scans([0, stuck], [900, stuck], [1199, cluster]).said).toEqual(["add p: b"]);
    expect(scans([0, stuck], [900, stuck], [1200, cluster]).said).toEqual(["add p: a"]);
  });
});

describe("scale-down", () => {
  const removals = ({ said }) => said.filter((line) => line.startsWith("remove"));
  const budget = (disruptionsAllowed) => ({
    metadata: { namespace: "default", name: "pdb" },
    spec: { selector: { matchLabels: { app: "web" } } },
    status: { disruptionsAllowed },
  });
  const anchor = replica("anchor", { on: "p-1", requests: { cpu: "1", memory: "3Gi" } });
  const withPod = (options, more = {}) => ({
    machines: [machine("p-1"), machine("p-2")],
    pods: [anchor, replica("r", { on: "p-2", app: "web", cpu: "100m", ...options })],
    ...more,
  });
  const scratch = { volumes: [{ name: "tmp", emptyDir: {} }] };
  const bare = { ownerReferences: [] };

  test.each([
    ["a pod that fits elsewhere", withPod({}), undefined],
    ["exactly half of it requested", withPod({ cpu: "1" }), undefined],
    ["more than half of it requested", withPod({ cpu: "1020m" }), "51% of it is requested"],
    ["memory requested", withPod({ requests: { memory: "3Gi" } }), "77% of it is requested"],
    ["a pod tied to it", withPod({ nodeSelector: { [HOST]: "p-2" } }), "pod default/r fits no other node"],
    [
      "a DaemonSet's pod",
      withPod({ nodeSelector: { [HOST]: "p-2" }, metadata: owner("DaemonSet") }),
      undefined,
    ],
    ["a bare pod", withPod({ metadata: bare }), "pod default/r is not replicated"],
    [
      "a bare pod that is safe",
      withPod({ metadata: { ...bare, ...annotated("safe-to-evict", "true") } }),
      undefined,
    ],
    ["an expendable pod", withPod({ metadata: bare, cpu: "2", priority: -11 }), undefined],
    [
      "a pod that is not safe",
      withPod({ metadata: annotated("safe-to-evict", "false") }),
      "pod default/r is annotated as not safe to evict",
    ],
    ["an emptyDir", withPod(scratch), "pod default/r has local storage"],
    [
      "an emptyDir in memory",
      withPod({ volumes: [{ name: "tmp", emptyDir: { medium: "Memory" } }] }),
      undefined,
    ],
    [
      "an emptyDir that is safe",
      withPod({ ...scratch, metadata: annotated("safe-to-evict-local-volumes", "x,tmp") }),
      undefined,
    ],
    [
      "a system pod",
      withPod({ metadata: { namespace: "kube-system" } }),
      "pod kube-system/r is a system pod with no disruption budget",
    ],
    [
      "a spent budget",
      withPod({}, { budgets: [budget(0)] }),
      "disruption budget default/pdb allows no disruption",
    ],
    ["a budget with room", withPod({}, { budgets: [budget(1)] }), undefined],
    [
      "a pool at its minimum",
      withPod({}, { pools: [pool("p", { min: 2 })] }),
      "its pool would be below its minimum",
    ],
    [
      "scale-down disabled",
      withPod(
        {},
        { machines: [machine("p-1"), machine("p-2", pool("p"), annotated("scale-down-disabled", "true"))] },
      ),
      "its scale-down is disabled",
    ],
  ])("a node with %s", (_, cluster, why) => {
    const decision = scans([0, cluster], [600, cluster]);
    expect(decision.kept.get("p-2")).toBe(why);
    expect(removals(decision)).toEqual(why ? [] : ["remove p-2"]);
  });

  test("marks a node at once, and removes it only after ten unbroken minutes", () => {
    const [idle, busy] = [withPod({}), withPod({ cpu: "1020m" })];
    expect(scans([0, idle], [599, idle]).said).toEqual([`taint p-2 ${CANDIDATE_TAINT}`]);
    expect(removals(scans([0, idle], [300, busy], [310, idle], [900, idle]))).toEqual([]);
  });

  test("waits ten minutes after a scale-up, and three after a failure", () => {
    const idle = withPod({});
    const spike = { ...idle, pods: [...idle.pods, ...pending(1, { cpu: "2" })] };
    expect(removals(scans([0, idle], [100, spike], [699, idle]))).toEqual([]);
    expect(removals(scans([0, idle], [100, spike], [700, idle]))).toEqual(["remove p-2"]);
    expect(removals(scans([0, idle], [600, { ...idle, lastFailedRemoval: at(421) }]))).toEqual([]);
  });

  test("never removes both of two nodes that are each other's spare", () => {
    const cluster = withPod({}, { pods: ["p-1", "p-2"].map((on) => replica(on, { on, cpu: "100m" })) });
    expect([...scans([0, cluster]).history.unneededSince.keys()]).toEqual(["p-1"]);
  });

  test("removes empty nodes together down to the minimum, and drains one at a time", () => {
    const machines = [1, 2, 3, 4].map((n) => machine(`p-${n}`));
    const empty = { machines, pools: [pool("p", { min: 1 })] };
    expect(removals(scans([0, empty], [600, empty]))).toHaveLength(3);
    const light = { machines, pods: [anchor, ...[2, 3, 4].map((n) => replica(`r${n}`, { on: `p-${n}` }))] };
    expect(removals(scans([0, light], [600, light]))).toEqual(["remove p-2"]);
    expect(removals(scans([0, light], [600, { ...light, leaving: new Map([["p-2", "draining"]]) }]))).toEqual(
      [],
    );
  });

  test("gives a node that is not Ready twenty minutes", () => {
    const cluster = { machines: [machine("p-1", pool("p"), { ready: "Unknown" })] };
    expect(removals(scans([0, cluster], [1199, cluster]))).toEqual([]);
    expect(removals(scans([0, cluster], [1200, cluster]))).toEqual(["remove p-1"]);
  });

  test("keeps a full node that is not Ready, until its pods have been terminating for long", () => {
    const machines = [machine("p-1"), machine("p-2", pool("p"), { ready: "Unknown" })];
    const full = withPod({ cpu: "1500m" }, { machines });
    expect(scans([0, full], [1200, full]).kept.get("p-2")).toBe("75% of it is requested");

    const evicted = withPod({ cpu: "1500m", metadata: { deletionTimestamp: at(0).timestamp } }, { machines });
    expect(scans([59, evicted]).kept.get("p-2")).toBe("75% of it is requested");
    expect(removals(scans([60, evicted], [1260, evicted]))).toEqual(["remove p-2"]);
  });

  test("after a restart, undoes or finishes a removal that was under way", () => {
    const marked = machine("p-1", pool("p"), { taints: [{ key: DELETION_TAINT, effect: "NoSchedule" }] });
    expect(scans([0, { machines: [marked] }]).said).toContain(`untaint p-1 ${DELETION_TAINT}`);
    expect(scans([0, { nodes: [marked.node] }]).said).toEqual(["delete p-1"]);
  });
});
