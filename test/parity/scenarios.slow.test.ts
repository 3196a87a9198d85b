import { describe } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { SCENARIOS } from "./scenarios/all.ts";
import { testScenarios } from "./suite.ts";

describe("at speed 1", () => testScenarios(useCluster(), SCENARIOS));

// The same recordings: speed may change how long things take, and nothing else.
describe("at speed 20", () => {
  const timerDriven = SCENARIOS.filter(({ timers }) => timers === "cluster");
  testScenarios(useCluster({ speed: 20 }), timerDriven, { speed: 20 });
});
