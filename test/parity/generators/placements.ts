// Generates random clusters and pods. For each pod it finds every node that fits, and why the others do not.
import { pathOf } from "../../support/api.ts";
import { nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { inNamespace } from "../harness/run-scenario.ts";
import { HOST, object, REQUIRED } from "../scenarios/objects.ts";
import { seededChoices } from "./seeded-choices.ts";

const CLUSTERS = 50;
const PODS_EACH = 10;
const MAX_ATTEMPTS = 3;
const LABELS = { zone: ["a", "b", "c"], disk: ["ssd", "hdd"], cores: ["2", "8", "16"] };
const APPS = ["web", "db", "cache"];
const EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const TOLERATE_ALL = [{ operator: "Exists" }];
/** Every pod under test wants this port, so a blocker pod that holds it rules out a node and changes nothing else. */
const BLOCKED_PORT = { containerPort: 1, hostPort: 9999 };

function nodeFrom({ pick, maybe }, name) {
  const labels = Object.entries(LABELS).map(([key, values]) => [key, maybe(85, () => pick(values))]);
  const capacity = {
    cpu: pick(["1", "2", "4"]),
    memory: pick(["1Gi", "4Gi"]),
    pods: pick(["2", "9", "9", "9"]),
  };
  const allocatable = { ...capacity, "example.com/gpu": maybe(40, () => "1") };
  const spec = {
    unschedulable: maybe(8, () => true),
    taints: maybe(25, () => [
      { key: pick(["team", "spot"]), value: pick(["x", "y"]), effect: pick(EFFECTS) },
    ]),
  };
  const status = { capacity: allocatable, allocatable, conditions: [{ type: "Ready", status: "True" }] };
  return object("nodes", name, { spec, status }, { labels: { [HOST]: name, ...Object.fromEntries(labels) } });
}

function containerFrom({ pick, maybe }, name, ports = []) {
  const requests = {
    cpu: maybe(60, () => pick(["250m", "500m", "1", "1500m"])),
    memory: maybe(40, () => pick(["256Mi", "1Gi", "2Gi"])),
  };
  return {
    name,
    image: "busybox:1.36",
    ports,
    resources: { requests, limits: maybe(6, () => ({ "example.com/gpu": "1" })) },
  };
}

const portsFrom = ({ pick, maybe }) =>
  maybe(25, () => [
    {
      containerPort: 80,
      hostPort: 80,
      protocol: pick(["TCP", "TCP", "UDP"]),
      hostIP: pick(["", "127.0.0.1", "127.0.0.2"]),
    },
  ]) ?? [];

const termFrom = ({ pick }) => ({
  topologyKey: pick([HOST, "zone", "disk"]),
  labelSelector: {
    matchExpressions: [{ key: "app", operator: pick(["In", "In", "NotIn"]), values: [pick(APPS)] }],
  },
});

function requirementFrom({ pick }) {
  const operator = pick(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
  const key = ["Gt", "Lt"].includes(operator) ? "cores" : pick(Object.keys(LABELS));
  return { key, operator, values: operator.includes("Exist") ? undefined : [pick(LABELS[key])] };
}

function spreadFrom(choices, topologyKey) {
  const { pick, maybe } = choices;
  return {
    ...termFrom(choices),
    topologyKey,
    maxSkew: pick([1, 1, 2]),
    whenUnsatisfiable: "DoNotSchedule",
    minDomains: maybe(20, () => pick([2, 4])),
    nodeAffinityPolicy: maybe(30, () => "Ignore"),
    nodeTaintsPolicy: maybe(30, () => "Honor"),
  };
}

function boundPodFrom(choices, name, nodeName) {
  const affinity = choices.maybe(12, () => ({ podAntiAffinity: { [REQUIRED]: [termFrom(choices)] } }));
  const spec = {
    nodeName,
    affinity,
    tolerations: TOLERATE_ALL,
    containers: [containerFrom(choices, "app", portsFrom(choices))],
  };
  return object("pods", name, { spec }, { labels: { app: choices.pick(APPS) } });
}

function candidateFrom(choices, nodeNames) {
  const { pick, maybe, some } = choices;
  const nodeTerm = () =>
    maybe(15, () => ({
      matchFields: [{ key: "metadata.name", operator: pick(["In", "NotIn"]), values: [pick(nodeNames)] }],
    })) ?? { matchExpressions: some(1, 2, () => requirementFrom(choices)) };
  const toleration = () => ({
    key: pick(["team", "spot", "node.kubernetes.io/unschedulable"]),
    effect: maybe(40, () => pick(EFFECTS)),
    ...pick([{ operator: "Exists" }, { value: "x" }]),
  });
  const spec = {
    containers: [containerFrom(choices, "app", [BLOCKED_PORT, ...portsFrom(choices)])],
    initContainers: maybe(25, () =>
      some(1, 2, (at) => ({
        ...containerFrom(choices, `init-${at}`),
        restartPolicy: maybe(50, () => "Always"),
      })),
    ),
    nodeSelector: maybe(12, () => ({ disk: pick(LABELS.disk) })),
    tolerations: some(0, 2, toleration),
    topologySpreadConstraints: maybe(40, () =>
      pick([["zone"], [HOST], ["disk", HOST]]).map((key) => spreadFrom(choices, key)),
    ),
    affinity: {
      nodeAffinity: maybe(30, () => ({ [REQUIRED]: { nodeSelectorTerms: some(1, 2, nodeTerm) } })),
      podAffinity: maybe(20, () => ({ [REQUIRED]: some(1, 2, () => termFrom(choices)) })),
      podAntiAffinity: maybe(20, () => ({ [REQUIRED]: [termFrom(choices)] })),
    },
  };
  return { spec, labels: { app: pick(APPS) } };
}

/** The recordings depend on the word "world", in the seed and in the names of the cases. */
function clusterFrom(seed) {
  const choices = seededChoices(`world ${seed}`);
  const nodes = choices.some(2, 5, (at) => nodeFrom(choices, `w${seed}-n${at}`));
  const names = nodes.map(nameOf);
  return {
    nodes,
    boundPods: choices.some(0, 6, (at) => boundPodFrom(choices, `bound-${at}`, choices.pick(names))),
    candidates: choices.some(PODS_EACH, PODS_EACH, () => candidateFrom(choices, names)),
  };
}

/** Tries pods on a cluster's scheduler, which learns of all pods through one watch, and so in order of creation. */
class SchedulerTester {
  decisions = new Map();
  made = 0;

  constructor(client, namespace) {
    Object.assign(this, { client, namespace, pods: pathOf("pods", namespace) });
  }

  onPodChange({ metadata, spec, status }) {
    const refusal = status.conditions?.find(
      ({ type, status }) => type === "PodScheduled" && status === "False",
    );
    const earlier = this.decisions.get(metadata.name);
    this.decisions.set(metadata.name, { node: spec.nodeName, message: earlier?.message ?? refusal?.message });
  }

  /** Creates a pod, waits until the scheduler's decision passes `isFinal`, removes the pod and returns the decision. */
  async trySchedule({ spec, labels }, isFinal = ({ node, message }) => node ?? message) {
    const name = `candidate-${++this.made}`;
    await this.client.sendOrThrow("POST", this.pods, object("pods", name, { spec }, { labels }));
    await waitFor(`a decision on ${name}`, () => isFinal(this.decisions.get(name) ?? {}), { intervalMs: 5 });
    await this.remove(name);
    return this.decisions.get(name);
  }

  remove(name) {
    return this.client.sendOrThrow("DELETE", `${this.pods}/${name}?gracePeriodSeconds=0`);
  }

  async build({ nodes, boundPods }) {
    for (const node of nodes) await this.client.sendOrThrow("POST", pathOf("nodes"), node);
    // The controllers lift the not-ready taint of a new node, and taint a cordoned one.
    const isSettled = ({ spec: { taints = [], unschedulable = false } }) =>
      !taints.some(({ key }) => key.endsWith("not-ready")) &&
      unschedulable === taints.some(({ key }) => key.endsWith("unschedulable"));
    await waitFor("the nodes' taints", async () =>
      (await this.client.sendOrThrow("GET", pathOf("nodes"))).items.every(isSettled),
    );
    // Once the scheduler has acted on this last change, it has seen all the others.
    const labels = { built: "yes" };
    await this.client.sendOrThrow("PATCH", pathOf("nodes", "", nameOf(nodes[0])), { metadata: { labels } });
    await this.trySchedule({ spec: plain({ nodeSelector: labels }) }, ({ node }) => node);
    for (const pod of boundPods) await this.client.sendOrThrow("POST", this.pods, pod);
  }

  /** Blocks each node that the scheduler chooses, until it refuses the pod. */
  async findFittingNodes(candidate, attempts = 1) {
    const fitting = [];
    let decision = await this.trySchedule(candidate);
    while (decision.node && !fitting.includes(decision.node)) {
      fitting.push(decision.node);
      const blocker = object(
        "pods",
        `blocker-${decision.node}`,
        { spec: plain({ nodeName: decision.node }, [BLOCKED_PORT]) },
        { labels: {} },
      );
      await this.client.sendOrThrow("POST", pathOf("pods", "default"), blocker);
      decision = await this.trySchedule(candidate);
    }
    for (const node of fitting)
      await this.client.sendOrThrow(
        "DELETE",
        `${pathOf("pods", "default", `blocker-${node}`)}?gracePeriodSeconds=0`,
      );
    // About once in 500, kube-scheduler overlooks a blocker that came just as a candidate left.
    if (decision.node && attempts < MAX_ATTEMPTS) return this.findFittingNodes(candidate, attempts + 1);
    return [`fits [${fitting.sort().join(", ")}]`, `then ${decision.message}`];
  }

  async clear({ nodes }) {
    await this.client.sendOrThrow("DELETE", `${this.pods}?gracePeriodSeconds=0`);
    for (const node of nodes) await this.client.send("DELETE", pathOf("nodes", "", nameOf(node)));
  }
}

const plain = (spec, ports) => ({
  containers: [{ name: "app", image: "busybox:1.36", ports }],
  tolerations: TOLERATE_ALL,
  ...spec,
});

/** Blocker pods are in the `default` namespace, out of reach of the selectors of the pods under test. */
export function randomPlacements({ client }) {
  return inNamespace(client, async (namespace) => {
    const tester = new SchedulerTester(client, namespace);
    const transcripts = new Map();
    const stop = await client.watch("pods", namespace, (_, pod) => tester.onPodChange(pod));
    for (let seed = 1; seed <= CLUSTERS; seed++) {
      const generated = clusterFrom(seed);
      try {
        await tester.build(generated);
        for (const [at, candidate] of generated.candidates.entries()) {
          transcripts.set(`world ${seed} pod ${at}`, await tester.findFittingNodes(candidate));
        }
      } finally {
        await tester.clear(generated);
      }
    }
    stop();
    return transcripts;
  });
}
