// Random clusters and pods. For each pod: every node that the scheduler would use, and why not the others.
import { pathOf } from "../../support/api.ts";
import { nameOf } from "../../support/objects.ts";
import { waitFor } from "../../support/wait.ts";
import { inNamespace } from "../harness/play.ts";
import { HOST, object, REQUIRED } from "../scenarios/objects.ts";
import { diceFor } from "./dice.ts";

const [WORLDS, PODS_EACH] = [50, 10];
const MAX_JUDGEMENTS = 3;
const LABELS = { zone: ["a", "b", "c"], disk: ["ssd", "hdd"], cores: ["2", "8", "16"] };
const APPS = ["web", "db", "cache"];
const EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const ANYWHERE = [{ operator: "Exists" }];
/** Every pod under test wants this port, so a pod that holds it closes a node and changes nothing else. */
const LATCH = { containerPort: 1, hostPort: 9999 };

function nodeFrom({ pick, maybe }, name) {
  const labels = Object.entries(LABELS).map(([key, values]) => [key, maybe(85, () => pick(values))]);
  const room = { cpu: pick(["1", "2", "4"]), memory: pick(["1Gi", "4Gi"]), pods: pick(["2", "9", "9", "9"]) };
  const allocatable = { ...room, "example.com/gpu": maybe(40, () => "1") };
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

function spreadFrom(dice, topologyKey) {
  const { pick, maybe } = dice;
  return {
    ...termFrom(dice),
    topologyKey,
    maxSkew: pick([1, 1, 2]),
    whenUnsatisfiable: "DoNotSchedule",
    minDomains: maybe(20, () => pick([2, 4])),
    nodeAffinityPolicy: maybe(30, () => "Ignore"),
    nodeTaintsPolicy: maybe(30, () => "Honor"),
  };
}

function residentFrom(dice, name, nodeName) {
  const affinity = dice.maybe(12, () => ({ podAntiAffinity: { [REQUIRED]: [termFrom(dice)] } }));
  const spec = {
    nodeName,
    affinity,
    tolerations: ANYWHERE,
    containers: [containerFrom(dice, "app", portsFrom(dice))],
  };
  return object("pods", name, { spec }, { labels: { app: dice.pick(APPS) } });
}

function candidateFrom(dice, nodeNames) {
  const { pick, maybe, some } = dice;
  const nodeTerm = () =>
    maybe(15, () => ({
      matchFields: [{ key: "metadata.name", operator: pick(["In", "NotIn"]), values: [pick(nodeNames)] }],
    })) ?? { matchExpressions: some(1, 2, () => requirementFrom(dice)) };
  const toleration = () => ({
    key: pick(["team", "spot", "node.kubernetes.io/unschedulable"]),
    effect: maybe(40, () => pick(EFFECTS)),
    ...pick([{ operator: "Exists" }, { value: "x" }]),
  });
  const spec = {
    containers: [containerFrom(dice, "app", [LATCH, ...portsFrom(dice)])],
    initContainers: maybe(25, () =>
      some(1, 2, (at) => ({
        ...containerFrom(dice, `init-${at}`),
        restartPolicy: maybe(50, () => "Always"),
      })),
    ),
    nodeSelector: maybe(12, () => ({ disk: pick(LABELS.disk) })),
    tolerations: some(0, 2, toleration),
    topologySpreadConstraints: maybe(40, () =>
      pick([["zone"], [HOST], ["disk", HOST]]).map((key) => spreadFrom(dice, key)),
    ),
    affinity: {
      nodeAffinity: maybe(30, () => ({ [REQUIRED]: { nodeSelectorTerms: some(1, 2, nodeTerm) } })),
      podAffinity: maybe(20, () => ({ [REQUIRED]: some(1, 2, () => termFrom(dice)) })),
      podAntiAffinity: maybe(20, () => ({ [REQUIRED]: [termFrom(dice)] })),
    },
  };
  return { spec, labels: { app: pick(APPS) } };
}

function worldFrom(seed) {
  const dice = diceFor(`world ${seed}`);
  const nodes = dice.some(2, 5, (at) => nodeFrom(dice, `w${seed}-n${at}`));
  const names = nodes.map(nameOf);
  return {
    nodes,
    residents: dice.some(0, 6, (at) => residentFrom(dice, `resident-${at}`, dice.pick(names))),
    candidates: dice.some(PODS_EACH, PODS_EACH, () => candidateFrom(dice, names)),
  };
}

/** Puts pods before one cluster's scheduler. It learns of all pods through one watch, so in the order made. */
class Bench {
  verdicts = new Map();
  made = 0;

  constructor(client, namespace) {
    Object.assign(this, { client, namespace, pods: pathOf("pods", namespace) });
  }

  hear({ metadata, spec, status }) {
    const refusal = status.conditions?.find(
      ({ type, status }) => type === "PodScheduled" && status === "False",
    );
    const earlier = this.verdicts.get(metadata.name);
    this.verdicts.set(metadata.name, { node: spec.nodeName, message: earlier?.message ?? refusal?.message });
  }

  /** Gives the verdict, once it passes `isFinal`, and removes the pod. */
  async offer({ spec, labels }, isFinal = ({ node, message }) => node ?? message) {
    const name = `candidate-${++this.made}`;
    await this.client.must("POST", this.pods, object("pods", name, { spec }, { labels }));
    await waitFor(`a verdict on ${name}`, () => isFinal(this.verdicts.get(name) ?? {}), { intervalMs: 5 });
    await this.remove(name);
    return this.verdicts.get(name);
  }

  remove(name) {
    return this.client.must("DELETE", `${this.pods}/${name}?gracePeriodSeconds=0`);
  }

  async build({ nodes, residents }) {
    for (const node of nodes) await this.client.must("POST", pathOf("nodes"), node);
    // The controllers lift the not-ready taint of a new node, and taint a cordoned one.
    const isSettled = ({ spec: { taints = [], unschedulable = false } }) =>
      !taints.some(({ key }) => key.endsWith("not-ready")) &&
      unschedulable === taints.some(({ key }) => key.endsWith("unschedulable"));
    await waitFor("the nodes' taints", async () =>
      (await this.client.must("GET", pathOf("nodes"))).items.every(isSettled),
    );
    // Once the scheduler has acted on this last change, it has seen all the others.
    const labels = { built: "yes" };
    await this.client.must("PATCH", pathOf("nodes", "", nameOf(nodes[0])), { metadata: { labels } });
    await this.offer({ spec: plain({ nodeSelector: labels }) }, ({ node }) => node);
    for (const resident of residents) await this.client.must("POST", this.pods, resident);
  }

  /** Closes each node that is chosen, until none is left. */
  async judge(candidate, judgements = 1) {
    const fitting = [];
    let verdict = await this.offer(candidate);
    while (verdict.node && !fitting.includes(verdict.node)) {
      fitting.push(verdict.node);
      const latch = object(
        "pods",
        `latch-${verdict.node}`,
        { spec: plain({ nodeName: verdict.node }, [LATCH]) },
        { labels: {} },
      );
      await this.client.must("POST", pathOf("pods", "default"), latch);
      verdict = await this.offer(candidate);
    }
    for (const node of fitting)
      await this.client.must("DELETE", `${pathOf("pods", "default", `latch-${node}`)}?gracePeriodSeconds=0`);
    // About once in 500, kube-scheduler overlooks a latch that came just as a candidate left.
    if (verdict.node && judgements < MAX_JUDGEMENTS) return this.judge(candidate, judgements + 1);
    return [`fits [${fitting.sort().join(", ")}]`, `then ${verdict.message}`];
  }

  async clear({ nodes }) {
    await this.client.must("DELETE", `${this.pods}?gracePeriodSeconds=0`);
    for (const node of nodes) await this.client.send("DELETE", pathOf("nodes", "", nameOf(node)));
  }
}

const plain = (spec, ports) => ({
  containers: [{ name: "app", image: "busybox:1.36", ports }],
  tolerations: ANYWHERE,
  ...spec,
});

/** The latches live in `default`, out of reach of the selectors of the pods under test. */
export function randomPlacements({ client }) {
  return inNamespace(client, async (namespace) => {
    const [bench, transcripts] = [new Bench(client, namespace), new Map()];
    const stop = await client.watch("pods", namespace, (_, pod) => bench.hear(pod));
    for (let seed = 1; seed <= WORLDS; seed++) {
      const world = worldFrom(seed);
      try {
        await bench.build(world);
        for (const [at, candidate] of world.candidates.entries()) {
          transcripts.set(`world ${seed} pod ${at}`, await bench.judge(candidate));
        }
      } finally {
        await bench.clear(world);
      }
    }
    stop();
    return transcripts;
  });
}
