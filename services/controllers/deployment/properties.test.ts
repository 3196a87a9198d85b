import fc from "fast-check";
import { expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { isPodReady } from "#kube/pods";
import { RUNNING, scripts, SETTINGS, step } from "../shared/simulation.fixtures.ts";
import { aDeployment, rolling, templateOf } from "./deployment.fixtures.ts";
import { Rollout } from "./simulation.fixtures.ts";

const ROLLING_OUT = [
  ...RUNNING,
  step(1, (world, choice) => world.edit({ template: templateOf(choice % 3) })),
];
const MEDDLING = [
  step(1, (world, choice) => world.edit({ replicas: choice % 9 })),
  step(1, (world, choice) => world.edit({ paused: choice % 2 === 0 })),
];
const limits = fc.tuple(fc.nat(3), fc.nat(3)).filter(([surge, unavailable]) => surge + unavailable > 0);
const sizes = fc.integer({ min: 1, max: 8 });
const imageOf = ({ spec }) => spec.containers[0].image;

function playAndConverge(world, script) {
  world.edit({ template: templateOf(2) });
  for (const run of script) run(world);
  world.edit({ paused: false });
  world.converge();
  const { spec, status, metadata } = world.workload;
  expect(world.pods.map(imageOf)).toEqual(Array(spec.replicas).fill(imageOf(spec.template)));
  expect(status.observedGeneration).toBe(metadata.generation);
  expect(findCondition(status.conditions, "Progressing").reason).toBe("NewReplicaSetAvailable");
}

test("a rolling update stays within its bounds after every write", () => {
  const property = fc.property(
    sizes,
    limits,
    scripts(ROLLING_OUT),
    (replicas, [surge, unavailable], script) => {
      const world = new Rollout(
        aDeployment({ replicas, strategy: rolling(surge, unavailable) }),
        (active) => {
          const ready = active.filter(isPodReady).length;
          if (active.length > replicas + surge) throw new Error(`${active.length} pods`);
          if (ready < replicas - unavailable) throw new Error(`only ${ready} pods are ready`);
        },
      );
      playAndConverge(world, script);
    },
  );
  fc.assert(property, SETTINGS);
});

test("Recreate never has pods of two versions, terminating ones included", () => {
  const property = fc.property(sizes, scripts(ROLLING_OUT), (replicas, script) => {
    const world = new Rollout(aDeployment({ replicas, strategy: { type: "Recreate" } }), (_active, all) => {
      if (new Set(all.map(imageOf)).size > 1) throw new Error("two versions at once");
    });
    playAndConverge(world, script);
  });
  fc.assert(property, SETTINGS);
});

test("a rollout converges after any scaling and pausing", () => {
  const strategies = fc.oneof(
    limits.map((pair) => rolling(...pair)),
    fc.constantFrom(rolling("25%", "25%"), { type: "Recreate" }),
  );
  const property = fc.property(
    sizes,
    strategies,
    scripts([...ROLLING_OUT, ...MEDDLING]),
    (replicas, strategy, script) =>
      playAndConverge(new Rollout(aDeployment({ replicas, strategy, revisionHistoryLimit: 1 })), script),
  );
  fc.assert(property, SETTINGS);
});
