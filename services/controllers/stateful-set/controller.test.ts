import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isTerminating } from "#kube/meta";
import { aNode } from "#kube/objects.fixtures";
import { isPodActive, isPodFinished, isPodReady } from "#kube/pods";
import { controllerRevisions, nodes, persistentVolumeClaims, pods, statefulSets } from "#kube/resources";
import { checkProperty, PROPERTY, scripts, step } from "../../../simulator/stepped-cluster.fixtures.ts";
import { templateOf } from "../deployment/deployment.fixtures.ts";
import { startPodCollector } from "../garbage/pods.ts";
import { startTaintEviction } from "../nodes/taint-eviction.ts";
import { templateHash } from "../shared/template-hash.ts";
import { NAMESPACE, podStep, RUNNING, WorkloadCluster } from "../shared/workload.fixtures.ts";
import { startStatefulSets } from "./controller.ts";
import { aStatefulSet, partitioned, V2 } from "./stateful-set.fixtures.ts";

const volumeClaimTemplates = [
  {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  },
];
const UNREACHABLE = aNode("a", {
  spec: { taints: [{ key: "example.com/lost", effect: "NoExecute" }] },
  status: { conditions: [{ type: "Ready", status: "Unknown" }] },
});

/** A StatefulSet on one node, which can be cut off. Its pods then run on, even if they are forced out of the store. */
class StatefulSetCluster extends WorkloadCluster {
  /** The names of the pods whose processes run, by uid. */
  running = new Map();
  isCutOff = false;

  podAt(ordinal) {
    return this.pods.find(({ metadata }) => metadata.name === `db-${ordinal}`);
  }

  get claimNames() {
    return this.list(persistentVolumeClaims).map(({ metadata }) => metadata.name);
  }

  get images() {
    return Object.fromEntries(
      this.pods.map(({ metadata, spec }) => [metadata.name, spec.containers[0].image]),
    );
  }

  get movablePods() {
    return this.isCutOff ? [] : super.movablePods;
  }

  startPod(pod) {
    this.running.set(pod.metadata.uid, pod.metadata.name);
    return super.startPod(pod);
  }

  stopPod(pod) {
    this.running.delete(pod.metadata.uid);
    return super.stopPod(pod);
  }

  failPod(pod) {
    this.running.delete(pod.metadata.uid);
    return this.setStatus(pods, pod, { phase: "Failed", conditions: [] });
  }

  setCutOff(isCutOff) {
    this.isCutOff = isCutOff;
    return this.putNode(isCutOff ? UNREACHABLE : aNode("a"));
  }
}

const start = (spec) =>
  new StatefulSetCluster().create(statefulSets, aStatefulSet(spec), {
    controllers: [startStatefulSets, startTaintEviction, startPodCollector],
    watched: [controllerRevisions, persistentVolumeClaims, nodes],
    nodes: [aNode("a")],
  });

test("a pod has its ordinal's name, DNS name and claims", async () => {
  const cluster = await start({ volumeClaimTemplates });
  expect(cluster.podAt(1).spec).toMatchObject({
    hostname: "db-1",
    subdomain: "peers",
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data-db-1" } }, { projected: {} }],
  });
  expect(cluster.claimNames).toEqual(["data-db-0", "data-db-1", "data-db-2"]);
});

test("below the partition, even a replaced pod keeps the old revision", async () => {
  const cluster = await start();
  await cluster.edit({ ...V2, updateStrategy: partitioned(2) });
  await cluster.deletePod(cluster.podAt(0));
  await cluster.converge();
  expect(cluster.images).toEqual({ "db-0": "web:1", "db-1": "web:1", "db-2": "web:2" });
  expect(cluster.workload.status).toMatchObject({ currentReplicas: 2, updatedReplicas: 1 });
});

test("history is trimmed, and an undo renumbers the old revision", async () => {
  const cluster = await start({ revisionHistoryLimit: 1 });
  for (const version of [2, 3, 2]) {
    await cluster.edit({ template: templateOf(version) });
    await cluster.converge();
  }
  const kept = cluster
    .list(controllerRevisions)
    .map(({ revision, data }) => [revision, data.spec.template.spec.containers[0].image]);
  expect(kept.sort()).toEqual([
    [3, "web:3"],
    [4, "web:2"],
  ]);
});

describe("claims", () => {
  test.each([
    ["Retain", "Retain", [undefined, undefined]],
    ["Delete", "Retain", ["db", "db"]],
    ["Retain", "Delete", [undefined, "db-1"]],
    ["Delete", "Delete", ["db", "db-1"]],
  ])("whenDeleted %s and whenScaled %s give the owners %j", async (whenDeleted, whenScaled, owners) => {
    const cluster = await start({ replicas: 2, volumeClaimTemplates });
    await cluster.edit({ replicas: 1, persistentVolumeClaimRetentionPolicy: { whenDeleted, whenScaled } });
    await cluster.converge();
    expect(
      cluster.list(persistentVolumeClaims).map(({ metadata }) => metadata.ownerReferences?.[0]?.name),
    ).toEqual(owners);
  });
});

test("a revision whose name is taken gets another", async () => {
  const cluster = await start();
  const template = structuredClone(cluster.workload.spec.template);
  template.spec.containers[0].image = "web:2";
  const metadata = { namespace: NAMESPACE, name: `db-${templateHash(template)}` };
  await cluster.call("create", controllerRevisions, { metadata, data: {}, revision: 1 });
  await cluster.edit({ template });
  await cluster.converge();
  expect(cluster.workload.status).toMatchObject({ collisionCount: 1, updatedReplicas: 3 });
});

describe("under any interleaving, lagging caches and new leaders", PROPERTY, () => {
  const changeTemplate = step(2, (cluster, choice) => cluster.edit({ template: templateOf(choice % 3) }));

  test("two pods of one name never run, none starts without its claim, and the set converges", () => {
    const policies = fc.constantFrom("OrderedReady", "Parallel");
    const faults = [
      changeTemplate,
      step(2, (cluster) => cluster.setCutOff(true)),
      step(5, (cluster) => cluster.setCutOff(false)),
      step(3, (cluster, choice) => cluster.edit({ replicas: choice % 5 })),
      step(2, (cluster, choice) => cluster.edit({ updateStrategy: partitioned(choice % 4) })),
      podStep(3, isPodActive, (cluster, pod) => cluster.deletePod(pod)),
      podStep(
        2,
        (pod) => !isPodFinished(pod),
        (cluster, pod) => cluster.failPod(pod),
      ),
    ];
    return checkProperty(
      6,
      policies,
      scripts([...RUNNING, ...faults]),
      async (podManagementPolicy, script) => {
        const cluster = await start({ podManagementPolicy, volumeClaimTemplates });
        cluster.afterWrite = (created, before) => {
          if (before || created.kind !== "Pod") return;
          const { name } = created.metadata;
          if ([...cluster.running.values()].includes(name)) throw new Error(`${name} is still running`);
          if (!cluster.claimNames.includes(`data-${name}`)) throw new Error(`${name} has no claim`);
        };
        await cluster.play(script);
        await cluster.setCutOff(false);
        await cluster.edit({ updateStrategy: partitioned(0) });
        await cluster.converge(1000);

        const { spec, status } = cluster.workload;
        const { image } = spec.template.spec.containers[0];
        const wanted = Array.from({ length: spec.replicas }, (_, i) => [`db-${i}`, image]);
        expect(cluster.images).toEqual(Object.fromEntries(wanted));
        expect(status).toMatchObject({
          availableReplicas: spec.replicas,
          currentRevision: status.updateRevision,
        });
        cluster.stop();
      },
    );
  });

  test("an ordered rollout has at most one pod down", () =>
    checkProperty(3, scripts([...RUNNING, changeTemplate]), async (script) => {
      const cluster = await start({ replicas: 4 });
      cluster.afterWrite = () => {
        if (cluster.pods.filter(isPodActive).filter(isPodReady).length < 3)
          throw new Error("two pods are down");
      };
      await cluster.play([() => cluster.edit(V2), ...script]);
      await cluster.converge(1000);
      expect(cluster.pods.some(isTerminating)).toBe(false);
      cluster.stop();
    }));
});
