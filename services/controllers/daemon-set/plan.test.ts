import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { aNode, storedObject } from "#kube/objects.fixtures";
import { isPodActive, isPodReady } from "#kube/pods";
import { daemonSets } from "#kube/resources";
import { rolling, templateOf } from "../deployment/deployment.fixtures.ts";
import { at, created, deleted, recordedEvents } from "../shared/plans.fixtures.ts";
import { pick, RUNNING, scripts, SETTINGS, Simulation, step } from "../shared/simulation.fixtures.ts";
import { withFailure } from "./finished-pods.ts";
import { targetOf } from "./placement.ts";
import { planDaemonSet } from "./plan.ts";

const NODES = ["a", "b", "c", "d"];

class World extends Simulation {
  constructor(spec = {}) {
    super(["DaemonSet"], ["Pod", "ControllerRevision", "Node"]);
    for (const name of NODES) this.put(aNode(name));
    const defaults = { template: templateOf(1), updateStrategy: rolling(0, 1) };
    this.put(
      storedObject(daemonSets, "agent", {
        spec: { selector: { matchLabels: { app: "web" } }, ...defaults, ...spec },
      }),
    );
    this.converge();
  }

  plan(set) {
    return planDaemonSet(
      { ...this.historyOf(set), nodes: this.seen("Node"), failuresOn: () => this.failures },
      this.now,
    );
  }

  next() {
    this.restart();
    return this.plan(this.workload);
  }

  podOn(nodeName) {
    return this.pods.find((pod) => targetOf(pod) === nodeName);
  }

  get covered() {
    return this.pods.map(targetOf).sort().join("");
  }
}

const tainted = (name, key, effect) => aNode(name, { spec: { taints: [{ key, effect }] } });

test.each([
  ["a new node gets a pod", aNode("e"), "abcde", 0],
  ["a cordoned one too", tainted("e", "node.kubernetes.io/unschedulable", "NoSchedule"), "abcde", 0],
  ["one with another NoSchedule taint gets none", tainted("e", "gpu", "NoSchedule"), "abcd", 0],
  ["but keeps the one it has", tainted("a", "gpu", "NoSchedule"), "abcd", 1],
  ["a NoExecute taint removes it", tainted("a", "gpu", "NoExecute"), "bcd", 0],
  [
    "unless the node is only unreachable",
    tainted("a", "node.kubernetes.io/unreachable", "NoExecute"),
    "abcd",
    0,
  ],
])("%s", (_name, node, covered, numberMisscheduled) => {
  const world = new World();
  world.put(node);
  world.converge();
  expect([world.covered, world.workload.status.numberMisscheduled]).toEqual([covered, numberMisscheduled]);
});

test("only nodes that the template selects are covered", () => {
  const template = templateOf(1);
  const spec = { ...template.spec, nodeSelector: { "kubernetes.io/hostname": "c" } };
  expect(new World({ template: { ...template, spec } }).covered).toBe("c");
});

test("a failed pod is cleared, more slowly each time", () => {
  const world = new World();
  const pod = world.put({ ...world.podOn("b"), status: { phase: "Failed" } });
  expect(recordedEvents(world.next())[0]).toBe(
    `FailedDaemonPod: Found failed daemon pod default/${pod.metadata.name} on node b, will try to kill it`,
  );
  world.failures = [0, 0, 0].reduce((before) => withFailure(before, at(0)), undefined);
  expect([deleted(world.next()), created(world.next()), world.next().wakeIn.ms]).toEqual([[], [], 4000]);
  expect(withFailure(world.failures, at(1800)).count).toBe(1);
});

test.each([
  ["maxUnavailable rounds up", rolling(0, "30%"), [], [0, 2]],
  ["maxSurge rounds up", rolling("30%", 0), [], [2, 0]],
  ["broken pods go at once, and use up the allowance", rolling(0, 1), ["c", "d"], [0, 2]],
  ["in a surge they are replaced on top of it", rolling(1, 0), ["c", "d"], [3, 0]],
  ["OnDelete does nothing", { type: "OnDelete" }, [], [0, 0]],
])("an update's first step: %s", (_name, updateStrategy, broken, counts) => {
  const world = new World({ updateStrategy });
  for (const nodeName of broken) world.put({ ...world.podOn(nodeName), status: { phase: "Running" } });
  world.edit({ template: templateOf(2) });
  Array.from(world.perform(world.next().actions));
  expect([created(world.next()).length, deleted(world.next()).length]).toEqual(counts);
});

describe("under any interleaving, stale caches and restarts", () => {
  const limits = fc.constantFrom([0, 1], [0, 2], [1, 0], [2, 0]);
  const settings = { ...SETTINGS, numRuns: 40 };

  function playAndConverge(world, script) {
    world.edit({ template: templateOf(2) });
    for (const run of script) run(world);
    world.converge();
    const { spec, status } = world.workload;
    const count = world.stored.Node.size;
    expect(world.covered).toBe([...world.stored.Node.keys()].sort().join(""));
    expect(world.pods.map((pod) => pod.spec.containers)).toEqual(
      Array(count).fill(spec.template.spec.containers),
    );
    expect(status).toMatchObject({ numberAvailable: count, updatedNumberScheduled: count });
  }

  test("a rolling update stays within its bounds after every write", () => {
    const property = fc.property(limits, scripts(RUNNING), ([surge, unavailable], script) => {
      const world = new World({ updateStrategy: rolling(surge, unavailable) });
      world.afterWrite = () => {
        const active = world.pods.filter(isPodActive);
        const served = new Set(active.filter(isPodReady).map(targetOf)).size;
        if ((surge > 0 ? active : world.pods).length > NODES.length + surge) throw new Error("too many pods");
        if (served < NODES.length - unavailable) throw new Error(`only ${served} nodes are served`);
      };
      playAndConverge(world, script);
    });
    fc.assert(property, settings);
  });

  test("it converges after any edits, deletions and changes of nodes", () => {
    const faults = [
      step(1, (world, choice) => world.edit({ template: templateOf(choice % 3) })),
      step(1, (world, choice) => world.put(aNode(pick([..."bcdef"], choice)))),
      step(1, (world, choice) => world.record("Node", pick([..."bcdef"], choice), undefined)),
      step(2, (world, choice) => world.pods.length > 0 && world.deletePod(pick(world.pods, choice))),
    ];
    const property = fc.property(limits, scripts([...RUNNING, ...faults]), (pair, script) =>
      playAndConverge(new World({ updateStrategy: rolling(...pair), revisionHistoryLimit: 0 }), script),
    );
    fc.assert(property, settings);
  });
});
