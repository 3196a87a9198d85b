import { expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { storedObject } from "#kube/objects.fixtures";
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import { BIND_COMPLETED } from "#kube/volumes";
import {
  awayFrom,
  HOST,
  near,
  node,
  pod,
  PREFERRED,
  selecting,
  spread,
  stateOf,
  ZONE,
} from "#scheduling/cluster.fixtures";
import { podInfoLike, podInfoOf } from "#scheduling/state/pod-info";
import { StateUpdater } from "../state-updater.ts";
import { explanationOf } from "./explanation.ts";
import { Placer } from "./placer.ts";

const APPS = ["a", "b"];
const NODES = ["n1", "n2", "n3", "n4", "n5", "n6"];
const FACTS = { at: "", attempt: 1, nodeCount: 0 };
const NO_QUEUE = { get() {}, put() {}, remove() {}, hasUnschedulable: () => false };
const STORAGE = {
  claim: () =>
    storedObject(persistentVolumeClaims, "data", {
      metadata: { annotations: { [BIND_COMPLETED]: "yes" } },
      spec: { volumeName: "v", accessModes: ["ReadWriteOncePod"] },
    }),
  volume: () => storedObject(persistentVolumes, "v", { metadata: { labels: { [ZONE]: "1__2" } }, spec: {} }),
};

/** Makes random nodes, and pods that differ from one of two templates in at most one thing. */
function generator(random) {
  const any = (...choices) => choices[random.below(choices.length)];
  const term = () =>
    selecting(
      any(...APPS),
      any(HOST, ZONE),
      any({}, {}, { namespaceSelector: { matchLabels: { team: "x" } } }),
    );
  const constraint = (topologyKey) =>
    spread(any(...APPS), topologyKey, {
      whenUnsatisfiable: any("DoNotSchedule", "ScheduleAnyway"),
      nodeTaintsPolicy: any("Honor", undefined),
    });
  const preferring = (side) => ({
    [side]: { [PREFERRED]: [{ weight: any(1, 50), podAffinityTerm: term() }] },
  });
  const onSsd = { matchExpressions: [{ key: "disk", operator: "Exists" }] };
  const FIELDS = {
    app: () => any(...APPS),
    metadata: () => ({ namespace: any("default", "other") }),
    requests: () => any(undefined, { cpu: "100m" }, { cpu: "700m", memory: "1Gi" }),
    overhead: () => any(undefined, { cpu: "50m" }),
    ports: () => any(undefined, undefined, undefined, [{ containerPort: 80, hostPort: 80 }]),
    priority: () => any(0, 0, 5),
    nodeSelector: () => any(undefined, undefined, { disk: "ssd" }),
    tolerations: () => any(undefined, [{ operator: "Exists" }]),
    topologySpreadConstraints: () => any(undefined, [constraint(ZONE)], [constraint(HOST), constraint(ZONE)]),
    volumes: () => any(...Array(6), [{ name: "v", persistentVolumeClaim: { claimName: "data" } }]),
    affinity: () =>
      any(
        undefined,
        undefined,
        near(term()),
        awayFrom(term()),
        preferring("podAffinity"),
        preferring("podAntiAffinity"),
        {
          nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onSsd] } },
        },
      ),
  };
  const templates = [1, 2].map(() =>
    Object.fromEntries(Object.entries(FIELDS).map(([key, make]) => [key, make()])),
  );
  return {
    any,
    node: (name) =>
      node(name, {
        zone: any("1", "2", "3", undefined),
        labels: any({}, { disk: "ssd" }),
        taints: any(undefined, undefined, [{ key: "k", effect: "NoSchedule" }]),
      }),
    pod(name) {
      const field = any(...Object.keys(FIELDS));
      const fields = { ...any(...templates), [field]: FIELDS[field]() };
      return pod(name, { ...fields, metadata: { ...fields.metadata, generation: 1 } });
    },
  };
}

/** Plays random changes, and compares each decision with one on a state that has just been built. */
function play(seed, outcomes) {
  const make = generator(seededRandom(seed));
  const { any } = make;
  const [nodes, pods, namespaceLabels] = [new Map(), new Map(), new Map()];
  const lookups = {
    namespaceLabels: (name) => namespaceLabels.get(name),
    siblingSelector: ({ metadata }) => ({ matchLabels: metadata.labels }),
    storage: STORAGE,
  };
  const state = stateOf({ lookups });
  const updater = new StateUpdater(state, NO_QUEUE);
  const setNode = (object) =>
    updater.setNode(nodes.set(object.metadata.name, object).get(object.metadata.name));
  const setPod = (object) => updater.setPod(pods.set(object.metadata.uid, object).get(object.metadata.uid));
  const editPod = (edit) => {
    const object = any(...pods.values());
    if (object) setPod({ ...object, metadata: { ...object.metadata, ...edit } });
  };
  let latest;
  const schedule = (step) => {
    const incoming = make.pod(`p${step}`);
    const all = [...pods.values()];
    const fresh = stateOf({
      lookups,
      nodes: [...nodes.values()],
      pods: all.filter(({ spec }) => spec.nodeName),
      nominatedPods: all.filter(({ spec }) => !spec.nodeName),
    });
    latest = podInfoLike(incoming, latest);
    const [got, want] = [
      new Placer(state, seededRandom(step)).decide(latest),
      new Placer(fresh, seededRandom(step)).decide(podInfoOf(incoming)),
    ].map((decision) => explanationOf(decision, FACTS));
    expect(JSON.stringify(got), `seed ${seed}, step ${step}`).toBe(JSON.stringify(want));
    outcomes[got.node ? "placed" : got.preemption ? "preempting" : "refused"]++;
    // Pods that have started at different times leave no tie among victims.
    const status = { startTime: new Date(step * 1000).toISOString() };
    if (got.node) setPod({ ...incoming, spec: { ...incoming.spec, nodeName: got.node }, status });
    else if (got.preemption) setPod({ ...incoming, status: { nominatedNodeName: got.preemption.node } });
  };
  const changes = [
    () => setNode(make.node(any(...NODES))),
    () => nodes.size > 0 && setNode({ ...any(...nodes.values()) }),
    (_, name = any(...NODES)) => nodes.delete(name) && updater.removeNode(name),
    (_, uid = any(...pods.keys())) => pods.delete(uid) && updater.removePod(uid),
    () => editPod({}),
    () => editPod({ labels: { app: any(...APPS) } }),
    () =>
      pods.size > 0 &&
      [...pods.values()].every(({ spec }) => spec.nodeName) &&
      editPod({ deletionTimestamp: "now" }),
    () => {
      namespaceLabels.set(any("default", "other"), any({}, { team: "x" }));
      updater.noteNamespaceLabels();
    },
  ];
  for (const name of NODES) setNode(make.node(name));
  for (let step = 0; step < 60; step++) any(schedule, schedule, any(...changes))(step);
}

test("what the scheduler remembers of earlier pods changes no placement, score or refusal", () => {
  const outcomes = { placed: 0, preempting: 0, refused: 0 };
  for (let seed = 1; seed <= (process.env.KUBEDRILL_FULL_TESTS ? 600 : 60); seed++) play(seed, outcomes);
  expect(Math.min(...Object.values(outcomes))).toBeGreaterThan(10);
});
