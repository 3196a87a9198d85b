import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isTerminating } from "#kube/meta";
import { aNode } from "#kube/objects.fixtures";
import { isPodActive, isPodReady } from "#kube/pods";
import { controllerRevisions, daemonSets, nodes } from "#kube/resources";
import { checkProperty, pick, PROPERTY, scripts, step } from "../../../simulator/stepped-cluster.fixtures.ts";
import { rolling, templateOf } from "../deployment/deployment.fixtures.ts";
import { startPodCollector } from "../garbage/pods.ts";
import { podStep, RUNNING, WorkloadCluster } from "../shared/workload.fixtures.ts";
import { startDaemonSets } from "./controller.ts";
import { aDaemonSet, NODES } from "./daemon-set.fixtures.ts";
import { targetOf } from "./placement.ts";

class DaemonSetCluster extends WorkloadCluster {
  get nodeNames() {
    return this.list(nodes).map(({ metadata }) => metadata.name);
  }

  /** The names of the pods' nodes, sorted and joined. */
  get covered() {
    return this.pods.map(targetOf).sort().join("");
  }

  get movablePods() {
    return super.movablePods.filter((pod) => isTerminating(pod) || this.nodeNames.includes(targetOf(pod)));
  }

  nodeFor(pod) {
    return targetOf(pod);
  }

  async deleteNode(name) {
    if (this.nodeNames.includes(name)) await this.call("delete", nodes, { name });
  }
}

const start = (spec) =>
  new DaemonSetCluster().create(daemonSets, aDaemonSet(spec), {
    controllers: [startDaemonSets, startPodCollector],
    watched: [controllerRevisions, nodes],
    nodes: NODES,
    // The pod collector then waits 2 s for a deleted node to come back.
    speed: 20,
  });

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
])("%s", async (_name, node, covered, numberMisscheduled) => {
  const cluster = await start();
  await cluster.putNode(node);
  await cluster.converge();
  expect([cluster.covered, cluster.workload.status.numberMisscheduled]).toEqual([
    covered,
    numberMisscheduled,
  ]);
});

test("only nodes that the template selects are covered", async () => {
  const template = templateOf(1);
  const spec = { ...template.spec, nodeSelector: { "kubernetes.io/hostname": "c" } };
  expect((await start({ template: { ...template, spec } })).covered).toBe("c");
});

describe("under any interleaving, lagging caches and new leaders", PROPERTY, () => {
  const limits = fc.constantFrom([0, 1], [0, 2], [1, 0], [2, 0]);
  const imageOf = ({ spec }) => spec.containers[0].image;

  async function playAndConverge(cluster, script) {
    await cluster.play([() => cluster.edit({ template: templateOf(2) }), ...script]);
    await cluster.converge(2500);
    const { spec, status } = cluster.workload;
    const count = cluster.nodeNames.length;
    expect(cluster.covered).toBe(cluster.nodeNames.sort().join(""));
    expect(cluster.pods.map(imageOf)).toEqual(Array(count).fill(imageOf(spec.template)));
    expect(status).toMatchObject({ numberAvailable: count, updatedNumberScheduled: count });
    cluster.stop();
  }

  test("a rolling update stays within its bounds after every write", () =>
    checkProperty(6, limits, scripts(RUNNING), async ([surge, unavailable], script) => {
      const cluster = await start({ updateStrategy: rolling(surge, unavailable) });
      cluster.afterWrite = () => {
        const active = cluster.pods.filter(isPodActive);
        const served = new Set(active.filter(isPodReady).map(targetOf)).size;
        if ((surge > 0 ? active : cluster.pods).length > NODES.length + surge)
          throw new Error("too many pods");
        if (served < NODES.length - unavailable) throw new Error(`only ${served} nodes are served`);
      };
      await playAndConverge(cluster, script);
    }));

  test("it converges after any edits, deletions and changes of nodes", () => {
    const faults = [
      step(2, (cluster, choice) => cluster.edit({ template: templateOf(choice % 3) })),
      step(2, (cluster, choice) => cluster.putNode(aNode(pick([..."bcdef"], choice)))),
      step(2, (cluster, choice) => cluster.deleteNode(pick([..."bcdef"], choice))),
      podStep(4, isPodActive, (cluster, pod) => cluster.deletePod(pod)),
    ];
    return checkProperty(4, limits, scripts([...RUNNING, ...faults]), async (pair, script) =>
      playAndConverge(await start({ updateStrategy: rolling(...pair), revisionHistoryLimit: 0 }), script),
    );
  });
});
