// The Deployment and ReplicaSet controllers under any interleaving of writes, lagging caches and new leaders.
import fc from "fast-check";
import { expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { isPodActive, isPodReady } from "#kube/pods";
import { deployments, replicaSets } from "#kube/resources";
import { checkProperty, PROPERTY, scripts, step } from "../../../simulator/stepped-cluster.fixtures.ts";
import { startReplicaSets } from "../replica-set/controller.ts";
import { RUNNING, WorkloadCluster } from "../shared/workload.fixtures.ts";
import { startDeployments } from "./controller.ts";
import { aDeployment, rolling, templateOf } from "./deployment.fixtures.ts";

const ROLLING_OUT = [
  ...RUNNING,
  step(2, (cluster, choice) => cluster.edit({ template: templateOf(choice % 3) })),
];
const SCALING_AND_PAUSING = [
  step(3, (cluster, choice) => cluster.edit({ replicas: choice % 7 })),
  step(2, (cluster, choice) => cluster.edit({ paused: choice % 2 === 0 })),
];

const limits = fc.tuple(fc.nat(2), fc.nat(2)).filter(([surge, unavailable]) => surge + unavailable > 0);
const sizes = fc.integer({ min: 2, max: 5 });
const imageOf = ({ spec }) => spec.containers[0].image;

/** Rolls a Deployment out during a script, with `check` called on its pods after every write. */
async function playAndConverge(spec, script, check = () => {}) {
  const cluster = await new WorkloadCluster().create(deployments, aDeployment(spec), {
    controllers: [startDeployments, startReplicaSets],
    watched: [replicaSets],
  });
  cluster.afterWrite = () => check(cluster.pods);
  await cluster.play([() => cluster.edit({ template: templateOf(2) }), ...script]);
  await cluster.edit({ paused: false });
  await cluster.converge(1000);

  const {
    spec: { replicas, template },
    status,
    metadata,
  } = cluster.workload;
  expect(cluster.pods.map(imageOf)).toEqual(Array(replicas).fill(imageOf(template)));
  expect(status.observedGeneration).toBe(metadata.generation);
  expect(findCondition(status.conditions, "Progressing").reason).toBe("NewReplicaSetAvailable");
  cluster.stop();
}

test("a rolling update stays within its bounds after every write", PROPERTY, () =>
  checkProperty(8, sizes, limits, scripts(ROLLING_OUT), (replicas, [surge, unavailable], script) =>
    playAndConverge({ replicas, strategy: rolling(surge, unavailable) }, script, (pods) => {
      const active = pods.filter(isPodActive);
      const ready = active.filter(isPodReady).length;
      if (active.length > replicas + surge) throw new Error(`${active.length} pods`);
      if (ready < replicas - unavailable) throw new Error(`only ${ready} pods are ready`);
    }),
  ),
);

test("Recreate never has pods of two versions, terminating ones included", PROPERTY, () =>
  checkProperty(4, sizes, scripts(ROLLING_OUT), (replicas, script) =>
    playAndConverge({ replicas, strategy: { type: "Recreate" } }, script, (pods) => {
      if (new Set(pods.map(imageOf)).size > 1) throw new Error("two versions at once");
    }),
  ),
);

test("a rollout converges after any scaling and pausing", PROPERTY, () => {
  const strategies = fc.oneof(
    limits.map((pair) => rolling(...pair)),
    fc.constantFrom(rolling("25%", "25%"), { type: "Recreate" }),
  );
  return checkProperty(
    5,
    sizes,
    strategies,
    scripts([...ROLLING_OUT, ...SCALING_AND_PAUSING]),
    (replicas, strategy, script) => playAndConverge({ replicas, strategy, revisionHistoryLimit: 1 }, script),
  );
});
